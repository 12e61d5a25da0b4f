import SealwickWire

/// The header names that a client must not be able to set freely, in any letter case and with any punctuation for `-`.
package enum FieldKind {
  /// `Sealwick-*`, which only the gateway may send.
  case ours
  /// Says who the client is or how it connected.
  case forwarding
  /// These make some frameworks use another method or path than the one that was checked.
  case methodOverride, pathOverride
  case ordinary

  private static let forwardingNames: [Literal] = [
    "forwarded", "forwarded-for", "x-forwarded", "x-real-ip", "x-client-ip", "client-ip", "true-client-ip",
    "cf-connecting-ip", "fastly-client-ip", "x-cluster-client-ip", "x-original-forwarded-for",
  ]
  private static let methodOverrideNames: [Literal] = ["x-http-method-override", "x-http-method", "x-method-override"]

  package init(_ name: Bytes) {
    if Self.isOurs(name) {
      self = .ours
    } else if name.slice(upTo: 12).isSpelling(of: "x-forwarded-")
      || Self.forwardingNames.contains(where: name.isSpelling)
    {
      self = .forwarding
    } else if name.isSpelling(of: "x-original-url") || name.isSpelling(of: "x-rewrite-url") {
      self = .pathOverride
    } else {
      self = Self.isMethodOverride(name) ? .methodOverride : .ordinary
    }
  }

  package static func isOurs(_ name: Bytes) -> Bool { name.slice(upTo: 9).isSpelling(of: "sealwick-") }

  package static func isMethodOverride(_ name: Bytes) -> Bool {
    name.first?.asciiLowercased == UInt8(ascii: "x") && methodOverrideNames.contains(where: name.isSpelling)
  }
}

extension FieldSet {
  /// RFC 9110 section 7.6.1.
  package static let hopByHop: FieldSet = [
    .connection, .keepAlive, .proxyConnection, .te, .transferEncoding, .upgrade, .http2Settings,
  ]
}

extension UInt8 {
  /// CGI-style servers give one name to all spellings that differ in letter case or punctuation.
  var foldedForFieldName: UInt8 { isDigit || (self | 0x20) &- 0x61 < 26 ? self | 0x20 : UInt8(ascii: "-") }
}

extension Bytes {
  package var isPlainlySpelled: Bool { allPass { $0.isAlphanumeric | $0.isEqual(to: "-") } }

  /// Lends the name in lower case, with `-` for all punctuation.
  package func withPlainSpelling<Result>(_ body: (Bytes) -> Result) -> Result {
    map(\.foldedForFieldName).withBytes(body)
  }

  package func isSpelling(of literal: Literal) -> Bool {
    let lowercased = literal.bytes
    guard count == lowercased.count else { return false }
    for index in 0..<count
    where self[index].foldedForFieldName != lowercased[index] {
      return false
    }
    return true
  }

  /// Whether this comma-separated list has `member`, in any letter case.
  package func lists(_ member: Bytes) -> Bool {
    var found = false
    forEachMember { found = found || $0.equalsIgnoringCase(member) }
    return found
  }
}
