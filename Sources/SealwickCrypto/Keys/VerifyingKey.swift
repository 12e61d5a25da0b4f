import SealwickWire

/// Any key that can check a request's signature.
package enum VerifyingKey: Sendable {
  case hmac(HMACKey)
  case publicKey(PublicKey)

  /// `material` is the secret for HMAC, and the raw public key otherwise.
  package init(algorithm: SignatureAlgorithm, material: [UInt8]) throws(CryptoError) {
    self =
      algorithm == .hmacSHA256
      ? .hmac(HMACKey(secret: material)) : .publicKey(try PublicKey(algorithm: algorithm, raw: material))
  }

  package var algorithm: SignatureAlgorithm {
    switch self {
    case .hmac: .hmacSHA256
    case .publicKey(let key): key.algorithm
    }
  }

  package func verify(signature: Bytes, message: Bytes, encoding: SignatureEncoding = .raw) -> Bool {
    switch self {
    case .hmac(let key): key.verify(signature: signature, message: message)
    case .publicKey(let key): key.verify(signature: signature, message: message, encoding: encoding)
    }
  }
}
