import Checks
import Foundation
import SealwickCrypto

@testable import SealwickClient

/// Real time, with offsets that a test sets. It notes each sleep and does not wait.
final class TestTime: TimeSource {
  let wallOffset: Locked<TimeInterval> = Locked(0)
  let sleeps: Locked<[TimeInterval]> = Locked([])
  private let passed: Locked<TimeInterval> = Locked(0)
  private let system: SystemTime = SystemTime()

  var wall: TimeInterval { system.wall + passed.current + wallOffset.current }
  var monotonic: TimeInterval { system.monotonic + passed.current }
  /// What a correct clock shows.
  var now: Int { Int(system.wall + passed.current) }

  func advance(_ seconds: TimeInterval) { passed.update { $0 += seconds } }
  func sleep(_ seconds: TimeInterval) { sleeps.update { $0.append(seconds) } }
}

final class MemoryStorage: SecretStorage {
  let items: Locked<[String: (data: Data, access: StorageAccess)]> = Locked([:])
  let isLocked: Locked<Bool> = Locked(false)

  func read(_ name: String) throws -> Data? { try use { $0[name]?.data } }
  func write(_ data: Data, to name: String, access: StorageAccess) throws { try use { $0[name] = (data, access) } }
  func remove(_ name: String) throws { try use { $0[name] = nil } }

  private func use<Output>(_ body: (inout [String: (data: Data, access: StorageAccess)]) -> Output) throws -> Output {
    guard !isLocked.current else { throw POSIXError(.EPERM) }
    return items.update(body)
  }
}

/// As on a phone, a key attests once, and asserts only after that.
final class SimulatedAppAttest: AttestationProvider {
  struct State {
    var keys: [String: SimulatedDevice] = [:]
    var attested: Set<String> = []
    var calls: [(keyID: String, hash: Data)] = []
    /// The `DCError` codes that the next calls give.
    var attestFailures: [Int] = []
    var assertFailures: [Int] = []
  }

  static let appID: String = "TEAMID1234.com.example.app"

  let isSupported: Bool = true
  let state: Locked<State> = Locked(State())
  private let root: TestRoot
  private let time: TestTime

  init(root: TestRoot, time: TestTime) {
    self.root = root
    self.time = time
  }

  var attestations: Int { state.current.attested.count }

  func generateKey() throws -> String {
    let device = try SimulatedDevice(appID: Self.appID)
    let id = Data(device.keyID.array).base64EncodedString()
    state.update { $0.keys[id] = device }
    return id
  }

  func attestKey(_ keyID: String, clientDataHash: Data) throws -> Data {
    try state.update { state in
      state.calls.append((keyID, clientDataHash))
      if !state.attestFailures.isEmpty { throw Self.error(state.attestFailures.removeFirst()) }
      guard let key = state.keys[keyID], state.attested.insert(keyID).inserted else { throw Self.error(3) }
      return Data(try key.attest(clientDataHash: Self.digest(clientDataHash), root: root, now: time.now))
    }
  }

  func generateAssertion(_ keyID: String, clientDataHash: Data) throws -> Data {
    try state.update { state in
      if !state.assertFailures.isEmpty { throw Self.error(state.assertFailures.removeFirst()) }
      guard state.attested.contains(keyID),
        let assertion = try state.keys[keyID]?.assertion(clientDataHash: Self.digest(clientDataHash))
      else { throw Self.error(3) }
      return Data(assertion)
    }
  }

  private static func digest(_ data: Data) -> Digest256 { Array(data).withBytes { Digest256($0)! } }
  private static func error(_ code: Int) -> NSError { NSError(domain: "com.apple.devicecheck.error", code: code) }
}

struct FakeProbe: IntegrityProbe {
  var isMobileDevice: Bool = true
  var isTraced: Bool = false
  var loadedLibraries: [String] = ["/usr/lib/libSystem.B.dylib"]
  var files: Set<String> = []
  var ports: Set<UInt16> = []
  var isSandboxBroken: Bool = false

  func fileExists(at path: String) -> Bool { files.contains(path) }
  func canCreateFile(at path: String) -> Bool { isSandboxBroken }
  func isListening(port: UInt16) -> Bool { ports.contains(port) }
}
