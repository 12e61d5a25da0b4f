import SealwickWire

enum HostName {
  /// The host in an authority, without port or trailing dot; nil if the authority is malformed. An IPv6 literal keeps
  /// its brackets. HTTP/1.0 may give no authority, and so an empty host.
  static func of(_ authority: Bytes) -> Bytes? {
    var end = 0
    if authority.first == UInt8(ascii: "[") {
      guard let close = authority.find(UInt8(ascii: "]")), close > 2,
        authority.slice(1..<close).allSatisfy({ $0.hexDigitValue != nil || $0 == 0x3A || $0 == 0x2E })
      else { return nil }
      end = close + 1
    } else {
      // An empty label would let `example.com..` pass for another host than the upstream takes it for.
      var previous = UInt8(ascii: ".")
      while end < authority.count, ASCIISet.unreserved.contains(authority[end]) {
        if previous == UInt8(ascii: "."), authority[end] == previous { return nil }
        previous = authority[end]
        end += 1
      }
    }
    if end < authority.count {
      guard end > 0, authority[end] == UInt8(ascii: ":"), authority.slice(from: end + 1).allSatisfy(\.isDigit) else {
        return nil
      }
    }
    return authority.slice(upTo: end > 0 && authority[end - 1] == UInt8(ascii: ".") ? end - 1 : end)
  }
}
