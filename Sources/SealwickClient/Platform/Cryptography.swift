import SealwickWire

/// The primitives that need no device key: CryptoKit's on Apple's systems, OpenSSL's on Linux.
protocol Cryptography: Sendable {
  /// Hashes the pieces that `next` gives, until it gives nil.
  func sha256(pieces next: () throws -> [UInt8]?) rethrows -> [UInt8]
  func hmacSHA256(_ message: [UInt8], key: [UInt8]) -> [UInt8]
  /// False also for an algorithm that the system lacks. A P-256 key is the 65-byte point, and its signature 64 bytes.
  func verify(_ signature: [UInt8], of message: [UInt8], algorithm: SignatureAlgorithm, publicKey: [UInt8]) -> Bool
  /// One message in HPKE's base mode with X-Wing, HKDF-SHA256 and AES-256-GCM, and 32 bytes exported from the same
  /// context. Nil if the system lacks X-Wing.
  func seal(_ plaintext: [UInt8], to publicKey: [UInt8], info: [UInt8], aad: [UInt8], exporting context: [UInt8]) throws
    -> SealedMessage?
  /// Opens a 12-byte nonce, the ciphertext and a 16-byte tag with AES-256-GCM. Nil if anything was changed.
  func open(_ combined: [UInt8], key: [UInt8], aad: [UInt8]) -> [UInt8]?
}

struct SealedMessage: Sendable {
  let encapsulation: [UInt8]
  let ciphertext: [UInt8]
  let exportedSecret: [UInt8]
}

extension Cryptography {
  func sha256(_ bytes: [UInt8]) -> [UInt8] {
    var rest: [UInt8]? = bytes
    return sha256 {
      defer { rest = nil }
      return rest
    }
  }
}

/// Random text for nonces and verifiers. The standard library's generator is the system's cryptographic one.
func randomText(bytes count: Int) -> String {
  Base64.encode((0..<count).map { _ in UInt8.random(in: .min ... .max) }, .url)
}
