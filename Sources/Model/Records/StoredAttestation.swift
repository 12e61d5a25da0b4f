import Checks
import FoundationEssentials
import SealwickCrypto
import SealwickWire

/// What a platform has said of a device. The stores keep it without reading the facts.
package struct StoredAttestation: Equatable, Sendable {
  package let platform: Platform
  /// Names a proof that only one device may ever use; nil where many may. For Apple it is the key ID in base64, and
  /// for the others it starts with the platform's name and a colon.
  package let proofID: String?
  /// In the platform's own form, which starts with its version. For Apple, `AttestedKey.encoded`.
  package let facts: Data

  package init(platform: Platform, proofID: String?, facts: Data) {
    self.platform = platform
    self.proofID = proofID
    self.facts = facts
  }

  package init(_ attested: AttestedKey) {
    self.init(platform: .apple, proofID: Base64.encode(attested.keyID.array), facts: Data(attested.encoded))
  }

  /// Counters belong to the App Attest key, so a new key starts afresh and a repeated enrolment resets nothing.
  package var counterID: Fingerprint? {
    platform == .apple ? proofID.map { Fingerprint("app-attest:", text: $0) } : nil
  }

  /// Nil for another platform.
  package func attestedKey(wasValidated: Bool = true) throws -> AttestedKey? {
    try readApple { AttestedKey.decode($0, wasValidated: wasValidated) }
  }

  /// Nil for another platform.
  package func attestedApp() throws -> AttestedApp? { try readApple(AttestedKey.decodeApp) }

  private func readApple<Value>(_ decode: (Bytes) -> Value?) throws -> Value? {
    guard platform == .apple else { return nil }
    guard let value = facts.withUnsafeBytes({ decode(Bytes($0)) }) else {
      throw StoreError(.fault, "the stored App Attest key \(proofID ?? "") cannot be read")
    }
    return value
  }
}

/// Version 0.1.0 knows only Apple, and drops `platform` from a record that it rewrites. So Apple's record keeps the
/// members that it reads, and the others have different ones, which it cannot take for Apple's.
extension StoredAttestation: Codable {
  private enum CodingKeys: String, CodingKey {
    case platform, facts
    case proofID = "proof_id"
    case appleKeyID = "key_id"
    case appleKey = "key"
  }

  package init(from decoder: any Decoder) throws {
    let members = try decoder.container(keyedBy: CodingKeys.self)
    platform = try members.decodeIfPresent(Platform.self, forKey: .platform) ?? .apple
    if platform == .apple {
      proofID = try members.decode(String.self, forKey: .appleKeyID)
      facts = try members.decode(Data.self, forKey: .appleKey)
    } else {
      proofID = try members.decodeIfPresent(String.self, forKey: .proofID)
      facts = try members.decode(Data.self, forKey: .facts)
    }
  }

  package func encode(to encoder: any Encoder) throws {
    var members = encoder.container(keyedBy: CodingKeys.self)
    try members.encode(platform, forKey: .platform)
    try members.encodeIfPresent(proofID, forKey: platform == .apple ? .appleKeyID : .proofID)
    try members.encode(facts, forKey: platform == .apple ? .appleKey : .facts)
  }
}
