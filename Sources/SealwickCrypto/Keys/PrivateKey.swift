import CCrypto
import SealwickWire

/// A P-256, Ed25519 or ML-DSA signing key.
package final class PrivateKey: @unchecked Sendable {
  package let publicKey: PublicKey
  private let key: OpaquePointer

  /// Takes ownership of `key`.
  private init(owning key: OpaquePointer) throws(CryptoError) {
    do {
      if EVP_PKEY_is_a(key, "EC") == 1 { EVP_PKEY_set_utf8_string_param(key, "point-format", "uncompressed") }
      publicKey = try PublicKey(spki: OpenSSL.encoded { i2d_PUBKEY(key, $0) })
    } catch {
      EVP_PKEY_free(key)
      throw error
    }
    self.key = key
  }

  package static func generate(_ algorithm: SignatureAlgorithm) throws(CryptoError) -> PrivateKey {
    guard let key = OpenSSL.key(type: try KeyFormat(algorithm).type, generating: true, parameter: nil) else {
      throw CryptoError("this OpenSSL cannot make \(algorithm.name.string) keys; ML-DSA needs 3.5 or later")
    }
    return try PrivateKey(owning: key)
  }

  /// An ML-DSA or Ed25519 key from its 32-byte seed.
  package convenience init(algorithm: SignatureAlgorithm, seed: [UInt8]) throws(CryptoError) {
    let type = try KeyFormat(algorithm).type
    guard seed.count == 32, algorithm != .ecdsaP256 else {
      throw CryptoError("only ML-DSA and Ed25519 keys have a seed, and it has 32 bytes")
    }
    defer { ERR_clear_error() }
    let key =
      algorithm == .ed25519
      ? EVP_PKEY_new_raw_private_key_ex(nil, type, nil, seed, seed.count)
      : seed.withBytes { OpenSSL.key(type: type, generating: true, parameter: ("seed", $0)) }
    guard let key else { throw CryptoError("this OpenSSL has no \(type); ML-DSA needs 3.5 or later") }
    try self.init(owning: key)
  }

  /// PKCS #8, or SEC 1 for P-256.
  package convenience init(der: [UInt8]) throws(CryptoError) { try self.init(owning: Self.decode(der)) }

  /// An encrypted key is an error; nothing ever asks for a pass phrase.
  package convenience init(pem: String) throws(CryptoError) { try self.init(der: Self.der(pem: pem)) }

  deinit { EVP_PKEY_free(key) }

  /// The SubjectPublicKeyInfo of a private key of any type that OpenSSL knows, RSA included.
  package static func spki(ofPEM pem: String) throws(CryptoError) -> [UInt8] {
    let key = try decode(der(pem: pem))
    defer { EVP_PKEY_free(key) }
    return OpenSSL.encoded { i2d_PUBKEY(key, $0) }
  }

  private static func der(pem: String) throws(CryptoError) -> [UInt8] {
    guard let block = try PEM.blocks(in: pem).first(where: { $0.label.hasSuffix("PRIVATE KEY") }) else {
      throw CryptoError("there is no PEM block that starts with BEGIN PRIVATE KEY")
    }
    guard block.label != "ENCRYPTED PRIVATE KEY" else { throw PEM.passPhraseError }
    return block.der
  }

  private static func decode(_ der: [UInt8]) throws(CryptoError) -> OpaquePointer {
    let key = der.withBytes { OpenSSL.decoded($0, free: EVP_PKEY_free) { d2i_AutoPrivateKey(nil, $0, $1) } }
    guard let key else { throw CryptoError("the private key is damaged, or of a type that this OpenSSL lacks") }
    return key
  }

  package var algorithm: SignatureAlgorithm { publicKey.algorithm }

  /// PKCS #8, unencrypted.
  package var der: [UInt8] {
    guard let info = EVP_PKEY2PKCS8(key) else { fatalError("out of memory") }
    defer { PKCS8_PRIV_KEY_INFO_free(info) }
    return OpenSSL.encoded { i2d_PKCS8_PRIV_KEY_INFO(info, $0) }
  }

  package var pem: String { PEM.encode(der, label: "PRIVATE KEY") }

  /// An ML-DSA key's seed, unless it was read from a file that holds only the expanded key.
  package var seed: [UInt8]? { OpenSSL.octets("seed", of: key) }

  package func sign(_ message: Bytes, encoding: SignatureEncoding = .raw) throws(CryptoError) -> [UInt8] {
    defer { ERR_clear_error() }
    let context = EVP_MD_CTX_new()
    defer { EVP_MD_CTX_free(context) }
    var length = Int(EVP_PKEY_get_size(key))
    var signature = [UInt8](repeating: 0, count: length)
    let isECDSA = algorithm == .ecdsaP256
    guard context != nil, EVP_DigestSignInit(context, nil, isECDSA ? OpenSSL.sha256 : nil, nil, key) == 1,
      EVP_DigestSign(context, &signature, &length, message.start, message.count) == 1,
      let result = signature.withBytes({
        isECDSA && encoding == .raw ? ECDSA.raw(der: $0) : $0.slice(upTo: length).array
      })
    else { throw CryptoError("OpenSSL could not sign with the \(algorithm.name.string) key") }
    return result
  }

  package func sign(array: [UInt8], encoding: SignatureEncoding = .raw) throws(CryptoError) -> [UInt8] {
    try array.withBytes { (message) throws(CryptoError) in try sign(message, encoding: encoding) }
  }
}
