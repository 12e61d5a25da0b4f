import SealwickCrypto
import SealwickWire

@testable import Checks

/// CBOR, DER, attestations, assertions, and the stored form of an attested key.
struct AttestationTarget: FuzzTarget {
  private let root: TestRoot
  private let device: SimulatedDevice
  private let settings: AppAttestSettings
  private let hash: Digest256 = SHA256.hash("request")

  init() throws {
    root = try TestRoot(now: now)
    device = try SimulatedDevice(
      appID: "TEAM.app", extensions: AppExtensions(category: 4, build: BuildNumber(text: "1.20.3"), isFlagged: true))
    settings = AppAttestSettings(appIDs: [device.appID], environment: .any, testRoot: root.certificate)
  }

  var seeds: [[UInt8]] {
    get throws {
      var phone = device
      let system = DER.element(.sequence, DER.element(.explicit(AppleExtension.platformTag), DER.element(.octetString)))
      let key = AttestedKey(
        publicKey: phone.publicKey, appID: phone.appID, environment: phone.environment, extensions: phone.extensions)
      return [
        try phone.attestation(
          of: phone.attestationData, clientDataHash: hash, root: root, now: now,
          leafExtensions: [AppleExtension.system: system]),
        try phone.assertion(clientDataHash: hash), phone.attestationData, key.encoded, system, root.certificate.der,
        [0x84, 0x38, 0x80, 0xF6, 0xA1, 1, 0x80, 0x1B, 1, 0, 0, 0, 0, 0, 0, 0],
      ]
    }
  }

  func run(_ input: Bytes) throws -> Bool {
    var reader = CBOR.Reader(input)
    var isAccepted = (try? reader.skip()) != nil
    if isAccepted {
      // No item is the start of another.
      var shorter = CBOR.Reader(input.slice(upTo: input.count - reader.rest.count - 1))
      try require((try? shorter.skip()) == nil, "a CBOR item that is cut short is accepted")
    }
    walk(der: input, depth: 0)
    // A signature guards these in an attestation, so changed bytes would never reach them there.
    for hasCredential in [false, true] {
      guard let data = try? AuthenticatorData(input, hasCredential: hasCredential) else { continue }
      try? AppRules(categories: [], minBuild: BuildNumber(text: "2"), requireExtensions: true).judge(data.extensions)
      isAccepted = true
    }
    if let stored = AttestedKey.decode(input)?.encoded {
      try require(stored.isolated { AttestedKey.decode($0) }?.encoded == stored, "a stored key does not read the same")
    }
    let appIDHash = SHA256.hash(text: device.appID)
    if let assertion = hash.withBytes({
      try? Assertion.verify(input, clientDataHash: $0, key: device.publicKey, appIDHash: appIDHash)
    }) {
      try require(assertion == Assertion(counter: 1, extensions: device.extensions), "a changed assertion verifies")
    }
    guard let attestation = try? input.isolated({ try Attestation($0) }) else { return isAccepted }
    _ = (attestation.platform, attestation.systemVersion)
    let key = try? attestation.verify(
      keyID: device.keyID.array, clientDataHash: hash.array, settings: settings, now: now)
    try require(
      key == nil || (key?.publicKey == device.publicKey && key?.extensions == device.extensions),
      "a changed attestation verifies")
    return true
  }

  private func walk(der: Bytes, depth: Int) {
    var reader = DER.Reader(der)
    while depth < 8, let element = reader.next() { walk(der: element.content, depth: depth + 1) }
  }
}
