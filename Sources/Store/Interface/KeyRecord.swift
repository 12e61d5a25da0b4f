import Checks
import SealwickCrypto
import SealwickWire

/// A key that is ready to verify, with all that a request needs to know of its device. It never changes; after a
/// revocation or a rotation, the next lookup gives a new record.
package final class KeyRecord: Sendable {
  /// The names are stored.
  package enum Kind: String, Codable, Sendable {
    case device, issued, imported
    /// From the configuration.
    case fixed
  }

  // What every request reads comes first; see `prefetch`.
  package let key: VerifyingKey
  package let kind: Kind
  /// The key or its device has been revoked.
  package let isRevoked: Bool
  /// The first second in which the key no longer signs. For a replaced key, the end of the overlap.
  package let expiresAt: Int?
  /// `id` and `deviceID` as UTF-8, for headers. The second is empty where there is no device.
  package let idBytes: [UInt8]
  package let deviceIDBytes: [UInt8]
  package let flags: [String]
  /// Names the key's material, under which nonces are claimed: two IDs for one secret share it.
  let fingerprint: Fingerprint
  /// Names the device, or else the key, for rate limits and token bindings.
  let owner: Fingerprint
  package let attestedKey: AttestedKey?

  package let id: String
  package let deviceID: String?
  package let replacedBy: String?
  /// The RFC 7638 thumbprint for `cnf.jkt`: of this key, or for an issued key of its device's current key.
  package let thumbprint: Digest256?
  package let user: String?
  /// The embedded store's counters for `attestedKey`.
  let counter: AssertionCounter?
  /// In Redis: the name of those counters, and where they, the key's nonces and its rate limits are.
  let counterID: Fingerprint?
  let partition: Int

  /// A key of the configuration.
  package convenience init(fixedID id: String, key: VerifyingKey) {
    self.init(StoredKey(id: id, kind: .fixed, alg: key.algorithm.name.string, createdAt: 0), key: key)
  }

  /// The first key of a device that is not stored yet.
  package convenience init(enrolling key: PublicKey) {
    let stored = StoredKey(
      id: key.keyID, kind: .device, alg: key.algorithm.name.string, deviceID: key.keyID, createdAt: 0)
    self.init(stored, key: .publicKey(key))
  }

  init(
    _ stored: StoredKey, key: VerifyingKey, device: StoredDevice? = nil, attestedKey: AttestedKey? = nil,
    counter: AssertionCounter? = nil
  ) {
    (id, deviceID, kind, self.key) = (stored.id, stored.deviceID, stored.kind, key)
    (idBytes, deviceIDBytes) = (Array(stored.id.utf8), Array((stored.deviceID ?? "").utf8))
    isRevoked = stored.revokedAt != nil || device?.revokedAt != nil
    (expiresAt, replacedBy) = (stored.expiresAt, stored.replacedBy)
    (self.attestedKey, self.counter) = (attestedKey, counter)
    (user, flags) = (stored.user ?? device?.user, device?.flags ?? [])
    fingerprint = key.materialFingerprint
    owner = stored.deviceID.map { Fingerprint("device:", text: $0) } ?? Fingerprint("key:", text: stored.id)
    counterID = device?.attestation?.counterID
    partition = stored.deviceID.map(KeySpace.partition(ofDevice:)) ?? fingerprint.partition
    switch key {
    case .publicKey(let publicKey): thumbprint = publicKey.thumbprint
    case .hmac: thumbprint = device.flatMap { Array($0.keyThumbprint).withBytes { Digest256($0) } }
    }
  }

  package func checkState(now: Int) throws(Refusal) {
    if isRevoked { throw .keyRevoked }
    if let expiresAt, now >= expiresAt { throw .keyExpired }
  }
}

package enum KeyName {
  case id(Bytes)
  /// The `X-Signature` scheme's 16 hexadecimal digits, in either case.
  case shortID(Bytes)
  /// The key imported for this user: the newest that is not revoked, or else the newest.
  case user(Bytes)

  /// Answers `unknown` itself for a name that no key can have.
  @inline(__always) func withCacheName(_ find: (KeyCache.Namespace, Bytes) -> KeyAnswer?) -> KeyAnswer? {
    switch self {
    case .id(let id): return id.count > ImportRules.longestID ? .unknown : find(.id, id)
    case .user(let user): return user.count > ImportRules.longestUser ? .unknown : find(.user, user)
    case .shortID(let digits):
      guard digits.count == 16, digits.allSatisfy({ $0.hexDigitValue != nil }) else { return .unknown }
      let lowerCase = digits.load(at: 0, as: SIMD16<UInt8>.self) | 0x20
      return withUnsafeBytes(of: lowerCase) { find(.shortID, Bytes($0)) }
    }
  }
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
  static var keyRevoked: Refusal { Refusal(.keyRevoked, "This key has been revoked.") }
  static var keyExpired: Refusal { Refusal(.keyExpired, "This key has expired or been replaced. Get a new one.") }
}

extension VerifyingKey {
  /// A MAC, not a hash of the secret, because HMAC treats some different secrets as one (RFC 2104 section 2).
  var materialFingerprint: Fingerprint {
    switch self {
    case .hmac(let key): Fingerprint(key.mac("sealwick-key-fingerprint-v1"))
    case .publicKey(let key): Fingerprint(key.fingerprint)
    }
  }
}
