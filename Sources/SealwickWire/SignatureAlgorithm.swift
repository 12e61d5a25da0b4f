/// The algorithms that may sign a request, by their RFC 9421 names.
package enum SignatureAlgorithm: UInt8, CaseIterable, Sendable {
  case hmacSHA256, ecdsaP256, ed25519, mlDSA44, mlDSA65, mlDSA87

  package init?(name: Bytes) {
    guard let algorithm = Self.allCases.first(where: { $0.name == name }) else { return nil }
    self = algorithm
  }

  package var name: Bytes {
    switch self {
    case .hmacSHA256: "hmac-sha256"
    case .ecdsaP256: "ecdsa-p256-sha256"
    case .ed25519: "ed25519"
    case .mlDSA44: "ml-dsa-44"
    case .mlDSA65: "ml-dsa-65"
    case .mlDSA87: "ml-dsa-87"
    }
  }
}
