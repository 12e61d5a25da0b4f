import CLinux
import Checks
import Config
import Glibc
import SealwickCrypto
import Store

/// A simulated device that lasts from one command to the next.
struct DeviceFolder {
  /// What a new device claims to be, and the file of what vouches for it.
  enum Attester {
    case apple(rootFile: String, appID: String, environment: AttestEnvironment)
    case android(rootFile: String, SimulatedAndroid)
    case debug(tokenFile: String)
  }

  let path: String
  /// Nil enrols without attestation.
  let attester: Attester?

  private var keyFile: String { path + "/key.pem" }
  private var appAttestFile: String { path + "/app-attest.pem" }
  /// Written once the gateway has accepted the device.
  private var idFile: String { path + "/device-id" }

  /// Signs `request`, after enrolling if the device is new or `isUnknown` to the gateway.
  func signed(_ request: ClientRequest, client: Client, isUnknown: Bool = false) throws -> ClientRequest {
    try PrivateFile.makeFolder(path)
    // Commands that share the folder must not use one counter value twice.
    let folder = try LockedFolder(path)

    if !PrivateFile.exists(keyFile) { try PrivateFile.create(keyFile, PrivateKey.generate(.ecdsaP256).pem) }
    var device = Device(key: try PrivateFile.read(keyFile) { try PrivateKey(pem: $0) })
    if isUnknown || !PrivateFile.exists(idFile) {
      try enrol(&device, at: request, client: client, in: folder)
    } else if PrivateFile.exists(appAttestFile) {
      device.appAttest = try PrivateFile.read(appAttestFile) { try SimulatedDevice(pem: $0) }
    }
    let signed = try device.signed(request)
    try save(device, in: folder)
    return signed
  }

  private func enrol(
    _ device: inout Device, at request: ClientRequest, client: Client, in folder: borrowing LockedFolder
  ) throws {
    var proof: Device.Proof?
    switch attester {
    case nil: break
    case .apple(let file, let appID, let environment):
      proof = .apple(try Self.root(in: file))
      device.appAttest = try SimulatedDevice(appID: appID, environment: environment)
    case .android(let file, let phone): proof = .android(phone, try Self.root(in: file))
    case .debug(let file): proof = .debug(token: try PrivateFile.read(file) { $0.stripped })
    }
    let id = try device.enrol(at: request, proof: proof, client: client)
    try save(device, in: folder)
    try folder.replace([(idFile, Array((id + "\n").utf8))])
    Console.error("Enrolled as device \(id)")
  }

  private static func root(in file: String) throws -> TestRoot {
    guard PrivateFile.exists(file) else {
      throw Failure("\(file) does not exist; give --test-root the one that `sealwick init` wrote")
    }
    return try PrivateFile.read(file) { try TestRoot(certificatePEM: $0, keyPEM: $0) }
  }

  private func save(_ device: Device, in folder: borrowing LockedFolder) throws {
    if let appAttest = device.appAttest {
      try folder.replace([(appAttestFile, Array(appAttest.pem.utf8))])
    } else {
      unlink(appAttestFile)
    }
  }
}
