import CCrypto
import SealwickWire
import Synchronization

/// Verifies under any P-256 point. An `EVP_PKEY` carries its own copy of the curve, which for thousands of devices is
/// slow to make and seldom in the processor's cache; here a few keys are reused, with the point set each time.
final class P256Verifier: @unchecked Sendable {
  /// As many as threads have verified at once.
  private static let spares: Mutex<[P256Verifier]> = Mutex([])

  private let key: OpaquePointer

  private init?() {
    guard let key = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1) else { return nil }
    self.key = key
  }

  deinit { EC_KEY_free(key) }

  static func isOnCurve(_ point: [UInt8]) -> Bool { with(point) { _ in true } }

  static func verify(der: Bytes, message: Bytes, point: [UInt8]) -> Bool {
    guard der.count <= 72 else { return false }
    return SHA256.hash(message).withBytes { digest in
      with(point) { ECDSA_verify(0, digest.start, Int32(digest.count), der.start, Int32(der.count), $0) == 1 }
    }
  }

  /// False if the point is refused, since the key may then still hold the one before.
  private static func with(_ point: [UInt8], _ body: (OpaquePointer) -> Bool) -> Bool {
    guard let verifier = spares.withLock({ $0.popLast() }) ?? P256Verifier() else { return false }
    defer { spares.withLock { $0.append(verifier) } }
    let isValid = EC_KEY_oct2key(verifier.key, point, point.count, nil) == 1 && body(verifier.key)
    if !isValid { ERR_clear_error() }
    return isValid
  }
}
