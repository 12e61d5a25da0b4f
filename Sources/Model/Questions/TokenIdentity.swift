import Checks
import SealwickCrypto
import SealwickWire

/// What binding and revocation need to know of a verified token.
package struct TokenIdentity: Codable, Equatable, Sendable, BitwiseCopyable {
  package let id: Fingerprint
  package let session: Fingerprint?
  package let user: Fingerprint?
  package let issuedAt: Int?
  package let expiresAt: Int

  package init(_ token: VerifiedToken) {
    id = Fingerprint(token.id)
    session = token.sessionHash.map { Fingerprint($0) }
    user = token.userHash.map { Fingerprint($0) }
    issuedAt = token.issuedAt
    expiresAt = token.expiresAt
  }

  /// `id` is the SHA-256 of the token's header and payload; `session` is its `sid` and `user` its `sub`.
  package init(id: Digest256, session: String?, user: String?, issuer: String? = nil, issuedAt: Int?, expiresAt: Int) {
    self.id = Fingerprint(id)
    self.session = session.map { Fingerprint(session: $0, issuer: issuer) }
    self.user = user.map { Fingerprint(user: $0, issuer: issuer) }
    self.issuedAt = issuedAt
    self.expiresAt = expiresAt
  }
}

package enum TokenAnswer: Codable, Equatable, Sendable {
  case unbound
  case boundToPresenter
  /// Also when there is no presenter. A gateway with `tokens.bind` off ignores this.
  case boundElsewhere
  case revoked
  /// Its user is frozen. The binding is judged first, where there is one.
  case frozen(isBoundElsewhere: Bool)
  case overloaded
  case unavailable

  package var refusal: Refusal? {
    switch self {
    case .unbound, .boundToPresenter: nil
    case .boundElsewhere:
      Refusal(.tokenBoundElsewhere, "This token belongs to the device that first signed with it. Get a new token.")
    case .revoked: Refusal(.tokenRevoked, "This token has been revoked. Get a new one.")
    case .frozen: .userFrozen
    case .overloaded: .storeOverloaded
    case .unavailable: .storeUnavailable
    }
  }
}
