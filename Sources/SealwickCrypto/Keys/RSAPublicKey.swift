import CCrypto
import SealwickWire

/// An RSA key of 2,048 to 8,192 bits, for tokens.
package final class RSAPublicKey: @unchecked Sendable {
  package enum Padding: Sendable {
    /// RS256.
    case pkcs1
    /// PS256: MGF1 with SHA-256, and a salt of 32 bytes.
    case pss
  }

  private let key: OpaquePointer

  /// Both numbers are big-endian.
  package init(modulus: [UInt8], exponent: [UInt8]) throws(CryptoError) {
    let exponent = exponent.drop { $0 == 0 }
    guard exponent.count <= 8, let last = exponent.last, last % 2 == 1, exponent != [1] else {
      throw CryptoError("an RSA exponent must be odd, above 1 and at most 64 bits long")
    }
    let key = DER.element(.sequence, DER.integer(modulus), DER.integer(exponent)).withBytes { der in
      OpenSSL.decoded(der, free: EVP_PKEY_free) { d2i_PublicKey(EVP_PKEY_RSA, nil, $0, $1) }
    }
    guard let key, (2048...8192).contains(EVP_PKEY_get_bits(key)) else {
      EVP_PKEY_free(key)
      throw CryptoError("an RSA key must have 2048 to 8192 bits")
    }
    self.key = key
  }

  deinit { EVP_PKEY_free(key) }

  package func verify(signature: Bytes, message: Bytes, padding: Padding) -> Bool {
    defer { ERR_clear_error() }
    guard signature.count == EVP_PKEY_get_size(key), let context = EVP_PKEY_CTX_new_from_pkey(nil, key, nil) else {
      return false
    }
    defer { EVP_PKEY_CTX_free(context) }
    guard EVP_PKEY_verify_init(context) == 1,
      EVP_PKEY_CTX_set_rsa_padding(context, padding == .pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING) == 1,
      EVP_PKEY_CTX_set_signature_md(context, OpenSSL.sha256) == 1,
      padding == .pkcs1 || EVP_PKEY_CTX_set_rsa_pss_saltlen(context, 32) == 1
    else { return false }
    return SHA256.hash(message).withBytes {
      EVP_PKEY_verify(context, signature.start, signature.count, $0.start, $0.count) == 1
    }
  }
}
