import SealwickWire

package enum KeyName {
  case id(Bytes)
  /// The same, for a caller that will check no assertion. The record may be brief, which takes far less memory.
  case briefID(Bytes)
  /// The `X-Signature` scheme's 16 hexadecimal digits, in either case.
  case shortID(Bytes)
  /// The key imported for the user with this `indexName`: the newest that is not revoked, or else the newest.
  case user(Bytes)
  /// The step-up key with this `UserName.stepUpName`, even if it is revoked.
  case stepUp(Bytes)
}

package enum KeyAnswer: Sendable {
  case found(KeyRecord)
  /// The store is down, and this is how the key last stood. It can show that a signature is wrong, but no more.
  case unconfirmed(KeyRecord)
  case unknown
  /// The store failed, or too many lookups are waiting.
  case unavailable
}

extension Refusal {
  package static var keyUnknown: Refusal { Refusal(.keyUnknown, "No key has this ID. Enrol again, or get a new key.") }
  package static var keyRevoked: Refusal { Refusal(.keyRevoked, "This key has been revoked.") }
  package static var keyExpired: Refusal {
    Refusal(.keyExpired, "This key has expired or been replaced. Get a new one.")
  }
}
