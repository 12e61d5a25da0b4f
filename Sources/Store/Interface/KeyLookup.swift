import Model
import SealwickWire

enum KeyNamespace: UInt8, Sendable { case id, shortID, user, stepUp }

/// A `KeyName` that can outlive its call.
struct KeyLookup: Sendable {
  let namespace: KeyNamespace
  let name: String
  let takesBrief: Bool

  /// Nil for a name that no key can have.
  init?(_ namespace: KeyNamespace, _ name: Bytes, takesBrief: Bool) {
    let text: String = name.string
    guard text.withBytes({ $0 == name }) else { return nil }
    self.namespace = namespace
    self.name = text
    self.takesBrief = takesBrief
  }
}

extension KeyName {
  var takesBrief: Bool { if case .briefID = self { true } else { false } }

  /// Answers `unknown` itself for a name that no key can have.
  @inline(__always) func withCacheName(_ find: (KeyNamespace, Bytes) -> KeyAnswer?) -> KeyAnswer? {
    switch self {
    case .id(let id), .briefID(let id): return id.count > ImportRules.longestID ? .unknown : find(.id, id)
    case .user(let user): return user.count > ImportRules.longestIndexName ? .unknown : find(.user, user)
    case .stepUp(let name): return find(.stepUp, name)
    case .shortID(let digits):
      guard digits.count == 16, digits.allSatisfy({ $0.hexDigitValue != nil }) else { return .unknown }
      let lowerCase = digits.load(at: 0, as: SIMD16<UInt8>.self) | 0x20
      return withUnsafeBytes(of: lowerCase) { find(.shortID, Bytes($0)) }
    }
  }
}

extension KeyRecord {
  /// `counter` is asked only for a record that gets an App Attest key.
  init(
    opening stored: StoredKey, device: StoredDevice?, with secret: MasterSecret, brief: Bool,
    counter: (Fingerprint) throws -> AssertionCounter? = { _ in nil }
  ) throws {
    let attestation: StoredAttestation? = device?.attestation
    try self.init(
      stored, key: secret.verifyingKey(of: stored), device: device,
      attestedKey: brief ? nil : attestation?.attestedKey(), attestedApp: brief ? attestation?.attestedApp() : nil,
      counter: brief ? nil : attestation?.counterID.flatMap(counter))
  }
}
