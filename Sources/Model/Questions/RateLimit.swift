import Addresses
import Checks
import SealwickWire

/// A rule and the traffic that it counts. Buckets outlive a reload that changes neither.
package struct RateLimit: Codable, Equatable, Sendable {
  package struct Scope: Codable, Equatable, Sendable {
    package let value: UInt64

    package static let wellKnown: Scope = Scope(value: 1)
    /// For the default limit of a device, which counts all routes together.
    package static let everyRoute: Scope = Scope(value: 2)

    /// Hashes the name, so make it when the configuration loads.
    package static func route(_ name: String) -> Scope { Scope(value: Fingerprint("route:", text: name).high) }
  }

  package let rule: RateRule
  package let scope: Scope

  package init(_ rule: RateRule, scope: Scope) {
    self.rule = rule
    self.scope = scope
  }
}

package enum RateSubject {
  /// An IPv6 address counts as its /64.
  case address(IPAddress)
  /// All keys of one device count together.
  case key(KeyRecord)
  case user(Bytes, issuer: String? = nil)

  package var fingerprint: Fingerprint {
    switch self {
    case .address(let address): Fingerprint(high: address.subscriber.high, low: address.subscriber.low)
    case .key(let key): key.owner
    case .user(let name, let issuer): Fingerprint(IssuedName.hash(user: name, issuer: issuer))
    }
  }
}

package enum LimitAnswer: Codable, Equatable, Sendable {
  case allowed
  /// In whole seconds, at least 1.
  case limited(retryAfter: Int)
  case unavailable
}
