/// What a signature base is made from. No part may hold a line break.
package protocol SignableRequest: ~Copyable {
  var method: Bytes { get }
  var authority: Bytes { get }
  /// Path and query as they are on the wire.
  var target: Bytes { get }

  /// Calls `body` with the trimmed value of each line that has this lower-case name, in order.
  func forEachLine(named name: Bytes, _ body: (Bytes) -> Void)
}

/// A component that is not a field (RFC 9421 section 2.2).
package enum DerivedComponent: UInt8, CaseIterable, Sendable {
  case method, authority, path, query, targetURI, scheme, requestTarget, queryParameter

  init?(name: Bytes) {
    switch name.count {
    case 5: self = .path
    case 6: self = .query
    case 7: self = name[1] == UInt8(ascii: "m") ? .method : .scheme
    case 10: self = .authority
    case 11: self = .targetURI
    case 12: self = .queryParameter
    default: self = .requestTarget
    }
    guard self.name == name else { return nil }
  }

  package var name: Bytes {
    switch self {
    case .method: "@method"
    case .authority: "@authority"
    case .path: "@path"
    case .query: "@query"
    case .targetURI: "@target-uri"
    case .scheme: "@scheme"
    case .requestTarget: "@request-target"
    case .queryParameter: "@query-param"
    }
  }
}
