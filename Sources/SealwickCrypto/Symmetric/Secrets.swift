import CCrypto
import SealwickWire

package enum ConstantTime {
  /// The time depends on the lengths alone.
  package static func equal(_ left: Bytes, _ right: Bytes) -> Bool {
    guard left.count == right.count else { return false }
    // CRYPTO_memcmp goes byte by byte, which is slow for a long token. So whole blocks are first folded into one.
    var difference = SIMD16<UInt8>.zero
    var offset = 0
    while left.count - offset >= 16 {
      difference |= left.load(at: offset, as: SIMD16<UInt8>.self) ^ right.load(at: offset, as: SIMD16<UInt8>.self)
      offset += 16
    }
    var zero = SIMD16<UInt8>.zero
    return CRYPTO_memcmp(&difference, &zero, 16)
      | CRYPTO_memcmp(left.start + offset, right.start + offset, left.count - offset) == 0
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
