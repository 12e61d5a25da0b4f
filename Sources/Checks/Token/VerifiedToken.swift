import SealwickCrypto
import SealwickWire

/// The claims of a token whose signature, issuer and audience are right. Its checks allocate nothing.
package final class VerifiedToken: Sendable {
  /// For `sub` and `sid`, in bytes.
  package static let maxIdentifierLength: Int = 1024

  /// SHA-256 of the header and payload as sent. A signature can be rewritten and stay valid, so it has no part in this.
  package let id: Digest256
  /// The name of its issuer, as the store has it.
  package let issuer: String?
  /// Whether its issuer's tokens are tied to the first device that signs for them.
  package let binds: Bool
  package let subject: String?
  package let sessionID: String?
  /// What a store knows those two by.
  package let userHash: Digest256?
  package let sessionHash: Digest256?
  package let issuedAt: Int?
  /// Nil unless the issuer's `loginClaim` is a time.
  package let loggedInAt: Int?
  package let notBefore: Int?
  package let expiresAt: Int
  /// `cnf.jkt`: the thumbprint of the only key that may use the token.
  package let keyThumbprint: Digest256?
  /// The value of `Sealwick-User`.
  package let userHeader: [UInt8]?
  private let grantedScopes: [[UInt8]]
  private let maxLifetime: Int?
  private let keptClaims: [(name: ClaimName, value: ClaimValue)]

  init(id: Digest256, claims: JSON, settings: TokenSettings) throws(Refusal) {
    self.id = id
    issuer = TokenSettings.storedName(settings.name)
    binds = settings.bind
    maxLifetime = settings.maxLifetime
    keptClaims = settings.keptClaims.compactMap { name in ClaimValue(name.value(in: claims)).map { (name, $0) } }
    subject = try Self.identifier(claims["sub"])
    sessionID = try Self.identifier(settings.sessionClaim.value(in: claims))
    userHash = subject.map { [issuer] in IssuedName.hash(user: $0, issuer: issuer) }
    sessionHash = sessionID.map { [issuer] in IssuedName.hash(session: $0, issuer: issuer) }
    issuedAt = try claims.time("iat")
    loggedInAt = settings.loginClaim.value(in: claims)?.seconds
    notBefore = try claims.time("nbf")
    expiresAt = try claims.expiry()
    keyThumbprint = try claims["cnf"]?["jkt"].map { (claim) throws(Refusal) in
      guard let thumbprint = claim.base64?.withBytes({ Digest256($0) }) else {
        throw Refusal(.tokenInvalid, "The token's `cnf.jkt` is not a SHA-256 thumbprint in base64url.")
      }
      return thumbprint
    }
    userHeader = subject.map { ClaimValue.percentEncoded(Array($0.utf8)) }
    grantedScopes = Self.scopes(claims["scope"]) + Self.scopes(claims["scp"])
  }

  /// Only the issuer's `keptClaims` are there.
  package subscript(claim name: ClaimName) -> ClaimValue? { keptClaims.first { $0.name == name }?.value }

  var sizeOfKeptClaims: Int { keptClaims.reduce(0) { $0 + $1.value.size } }

  package var scopes: [String] { grantedScopes.map { String(decoding: $0, as: UTF8.self) } }

  /// The first second at which the token is refused. A binding or revocation must last until then.
  package var refusedFrom: Int { expiresAt + TokenSettings.leeway }

  package func checkTime(now: Int) throws(Refusal) {
    guard now < refusedFrom else { throw Refusal(.tokenExpired, "The token has expired. Refresh it.") }
    if let notBefore, now < notBefore - TokenSettings.leeway {
      throw Refusal(.tokenInvalid, "The token is not valid yet.")
    }
    // Counting from now too keeps a missing or future `iat` from stretching the limit.
    if let maxLifetime, expiresAt - min(issuedAt ?? now, now) - TokenSettings.leeway > maxLifetime {
      throw Refusal(.tokenInvalid, "The token lives longer than max_lifetime allows.")
    }
  }

  package func checkScopes(_ required: [String]) throws(Refusal) {
    for scope in required where !grantedScopes.contains(where: { $0.elementsEqual(scope.utf8) }) {
      throw Refusal(.scopeMissing, "The token lacks a scope that this route needs.")
    }
  }

  /// `thumbprint` is that of the device key behind a valid signature that covers the token; nil if there is none.
  package func checkHolder(thumbprint: @autoclosure () -> Digest256?) throws(Refusal) {
    guard keyThumbprint == nil || keyThumbprint == thumbprint() else {
      throw Refusal(.tokenBoundElsewhere, "The token's `cnf.jkt` names another key than this device's.")
    }
  }

  /// Some issuers write a user's number without quotes.
  static func identifier(_ claim: JSON?) throws(Refusal) -> String? {
    switch claim {
    case nil, .string(""): return nil
    case .string(let text) where text.utf8.count <= maxIdentifierLength: return text
    case .number(let text) where text.utf8.count <= maxIdentifierLength: return text
    default: throw Refusal(.tokenInvalid, "The token's `sub` and `sid` must be text of at most 1,024 bytes.")
    }
  }

  /// Issuers use a list, or one text with spaces.
  private static func scopes(_ claim: JSON?) -> [[UInt8]] {
    if let items = claim?.items { return items.compactMap(\.text).map { Array($0.utf8) } }
    return claim?.text?.utf8.split(separator: 0x20).map { Array($0) } ?? []
  }
}
