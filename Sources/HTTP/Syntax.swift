import SealwickWire

/// The character rules of RFC 9110, for both HTTP versions.
package enum Syntax {
  /// The most field lines in one head or trailer section.
  package static let fieldCountLimit: Int = 256

  /// One bit for each ASCII code: letters, digits and ``!#$%&'*+-.^_`|~``.
  private static let tokenBits: (low: UInt64, high: UInt64) = (0x03FF_6CFA_0000_0000, 0x57FF_FFFF_C7FF_FFFE)

  static func isToken(_ byte: UInt8) -> Bool {
    byte < 128 && (byte < 64 ? tokenBits.low : tokenBits.high) &>> UInt64(byte) & 1 != 0
  }

  package static func isToken(_ bytes: Bytes) -> Bool { !bytes.isEmpty && bytes.allSatisfy(isToken) }

  /// Where the first control character other than a tab is, or the end.
  static func endOfText(in bytes: Bytes, from start: Int) -> Int {
    var offset = start
    while offset < bytes.count {
      if offset + 8 <= bytes.count, !mayHoldControl(bytes.load(at: offset, as: UInt64.self)) {
        offset += 8
        continue
      }
      for index in offset..<min(offset + 8, bytes.count) {
        let byte = bytes[index]
        if byte < 0x20 ? byte != 0x09 : byte == 0x7F { return index }
      }
      offset += 8
    }
    return bytes.count
  }

  /// Tests eight bytes at once for one below 0x20 or equal to 0x7F.
  private static func mayHoldControl(_ word: UInt64) -> Bool {
    let ones: UInt64 = 0x0101_0101_0101_0101
    let deletes = word ^ (ones &* 0x7F)
    return (((word &- ones &* 0x20) & ~word) | ((deletes &- ones) & ~deletes)) & (ones &* 0x80) != 0
  }

  static func checkTarget(_ target: Bytes, method: Bytes) throws(Refusal) {
    guard method != "CONNECT" else { throw Refusal(.badRequest, "CONNECT is not served.") }
    for byte in target where byte <= 0x20 || byte == 0x7F || byte == UInt8(ascii: "#") {
      throw Refusal(.badRequest, "Percent-encode spaces, control characters and # in the target.")
    }
  }

  /// A host name, IPv4 address or bracketed IPv6 address, with an optional port and no user part.
  static func checkAuthority(_ authority: Bytes) throws(Refusal) {
    let refusal = Refusal(.badRequest, "The host must be a name or address, with an optional port.")
    guard !authority.isEmpty, authority.count <= 261 else { throw refusal }
    let colon = UInt8(ascii: ":")
    let hostEnd: Int
    if authority[0] == UInt8(ascii: "[") {
      guard let close = authority.find(UInt8(ascii: "]")), close > 2,
        authority.slice(1..<close).allSatisfy({ $0.hexDigitValue != nil || $0 == colon || $0 == UInt8(ascii: ".") })
      else { throw refusal }
      hostEnd = close + 1
    } else {
      hostEnd = authority.find(colon) ?? authority.count
      guard hostEnd > 0, authority.slice(0..<hostEnd).allSatisfy(isHostCharacter) else { throw refusal }
    }
    let port = authority.slice(from: hostEnd)
    guard port.isEmpty || (port[0] == colon && port.count <= 6 && port.slice(from: 1).allSatisfy(\.isDigit)) else {
      throw refusal
    }
  }

  private static func isHostCharacter(_ byte: UInt8) -> Bool {
    byte.isDigit || (byte | 0x20) &- 0x61 < 26 || byte == 0x2D || byte == 0x2E || byte == 0x5F || byte == 0x7E
  }

  /// Whether two spellings name the same host and port.
  static func isSameAuthority(_ left: Bytes, _ right: Bytes) -> Bool {
    func withoutDefaultPort(_ authority: Bytes) -> Bytes {
      authority.count > 4 && authority.slice(from: authority.count - 4) == ":443"
        ? authority.slice(upTo: authority.count - 4) : authority
    }
    return withoutDefaultPort(left).equalsIgnoringCase(withoutDefaultPort(right))
  }
}

extension Refusal {
  static let headTooLarge = Refusal(.headTooLarge, "The head is too large, or has more than 256 lines.")
}
