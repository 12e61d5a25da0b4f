import SealwickCrypto
import SealwickWire

/// Hashes a user's or a session's name, which means something only beside its issuer's. The hashes are stored.
package enum IssuedName {
  package static func hash(user: Bytes, issuer: String?) -> Digest256 { hash("user:", user, issuer: issuer) }

  package static func hash(user: String, issuer: String?) -> Digest256 {
    user.withBytes { hash(user: $0, issuer: issuer) }
  }

  package static func hash(session: String, issuer: String?) -> Digest256 {
    session.withBytes { hash("sid:", $0, issuer: issuer) }
  }

  private static func hash(_ domain: Bytes, _ text: Bytes, issuer: String?) -> Digest256 {
    var hasher = SHA256()
    if let issuer {
      hasher.update("issuer:")
      issuer.withBytes { hasher.update($0) }
      hasher.update("\n")
    }
    hasher.update(domain)
    hasher.update(text)
    return hasher.finish()
  }
}
