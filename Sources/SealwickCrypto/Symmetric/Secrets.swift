import CCrypto
import SealwickWire

package enum ConstantTime {
  /// The time depends on the lengths alone.
  package static func equal(_ left: Bytes, _ right: Bytes) -> Bool {
    left.count == right.count && CRYPTO_memcmp(left.start, right.start, left.count) == 0
  }
}

package enum SecureRandom {
  package static func bytes(_ count: Int) -> [UInt8] {
    var output = [UInt8](repeating: 0, count: count)
    // Without randomness no key or nonce is safe, so there is nothing to fall back to.
    guard RAND_bytes_ex(nil, &output, count, 0) == 1 else { fatalError("the system's random generator failed") }
    return output
  }
}
