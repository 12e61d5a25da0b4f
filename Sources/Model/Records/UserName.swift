import Checks
import SealwickCrypto
import SealwickWire

/// A token's `sub`, and the name of its issuer. Here and in every record, nil stands for the issuer `default`, whose
/// users have the hashes and index entries that they had before issuers had names.
package struct UserName: Codable, Equatable, Sendable {
  package static let longestIssuer: Int = 64
  private static let separator: UInt8 = 0x01

  package let name: String
  package let issuer: String?

  package init(_ name: String, issuer: String? = nil) {
    self.name = name
    self.issuer = issuer
  }

  /// Byte for byte, since `String` takes two spellings of one letter as equal.
  package static func == (left: UserName, right: UserName) -> Bool {
    left.name.utf8.elementsEqual(right.name.utf8) && left.issuer == right.issuer
  }

  /// The same as `TokenIdentity.user`.
  package var fingerprint: Fingerprint { Fingerprint(user: name, issuer: issuer) }

  /// What a store lists the user's keys and devices under. Nil for a user of `default` who could pass for another's.
  package var indexName: String? {
    guard let issuer else { return name.utf8.first == Self.separator ? nil : name }
    return String(decoding: [Self.separator] + issuer.utf8 + [Self.separator] + name.utf8, as: UTF8.self)
  }
}

extension Fingerprint {
  package init(user: String, issuer: String?) { self.init(IssuedName.hash(user: user, issuer: issuer)) }
  package init(session: String, issuer: String?) { self.init(IssuedName.hash(session: session, issuer: issuer)) }
}
