/// What a bearer token must say.
package struct TokenSettings: Equatable, Sendable {
  /// Seconds by which the issuer's clock may differ from ours.
  package static let leeway: Int = 30

  package var issuer: String
  /// A token must be for at least one of them.
  package var audiences: [String]
  /// The longest that a token may live, in seconds.
  package var maxLifetime: Int?
  /// Whether a token belongs to the first device that signs a request with it.
  package var bind: Bool

  package init(issuer: String, audiences: [String], maxLifetime: Int? = nil, bind: Bool = false) {
    self.issuer = issuer
    self.audiences = audiences
    self.maxLifetime = maxLifetime
    self.bind = bind
  }
}
