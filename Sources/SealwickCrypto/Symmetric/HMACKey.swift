import SealwickWire

/// An HMAC-SHA256 key, kept as the two hash states of RFC 2104 section 4. A MAC allocates nothing, on any thread.
package struct HMACKey: Sendable {
  private let inner: SHA256.Midstate
  private let outer: SHA256.Midstate

  package init(secret: [UInt8]) {
    let key = secret.count > 64 ? SHA256.hash(array: secret).array : secret
    func state(pad: UInt8) -> SHA256.Midstate {
      (0..<64).map { ($0 < key.count ? key[$0] : 0) ^ pad }.withBytes { SHA256.Midstate(firstBlock: $0) }
    }
    inner = state(pad: 0x36)
    outer = state(pad: 0x5C)
  }

  package init(_ secret: Bytes) { self.init(secret: secret.array) }

  /// The MAC of the parts, one after the other.
  package func mac(_ message: Bytes, _ more: Bytes = "") -> Digest256 {
    var hasher = SHA256(after: inner)
    hasher.update(message)
    hasher.update(more)
    let digest = hasher.finish()
    hasher = SHA256(after: outer)
    digest.withBytes { hasher.update($0) }
    return hasher.finish()
  }

  package func verify(signature: Bytes, message: Bytes) -> Bool { mac(message).matches(signature) }
}

/// RFC 5869 with SHA-256.
package enum HKDF {
  package static func extract(salt: [UInt8], secret: [UInt8]) -> [UInt8] {
    secret.withBytes { HMACKey(secret: salt).mac($0).array }
  }

  package static func expand(key: [UInt8], info: [UInt8], count: Int) -> [UInt8] {
    precondition(count >= 0 && count <= 255 * 32)
    let key = HMACKey(secret: key)
    var output: [UInt8] = []
    while output.count < count {
      output += (output.suffix(32) + info + [UInt8(output.count / 32 + 1)]).withBytes { key.mac($0).array }
    }
    return Array(output.prefix(count))
  }

  /// A key for the one purpose that `info` names.
  package static func derive(secret: [UInt8], salt: [UInt8] = [], info: String, count: Int = 32) -> [UInt8] {
    expand(key: extract(salt: salt, secret: secret), info: Array(info.utf8), count: count)
  }
}
