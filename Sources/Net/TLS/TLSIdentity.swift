import CSSL
import SealwickWire

package struct TLSError: Error, CustomStringConvertible {
  package let description: String

  init(_ description: String) {
    self.description = description
    ERR_clear_error()
  }

  /// OpenSSL's words for its oldest error. It empties the thread's error queue.
  static func takeReason() -> String {
    defer { ERR_clear_error() }
    return ERR_reason_error_string(ERR_peek_error()).map { String(cString: $0) } ?? "unknown error"
  }
}

/// The certificates of a PEM file, in order.
package final class PEMCertificates: @unchecked Sendable {
  let all: [OpaquePointer]

  package init(_ pem: [UInt8]) throws(TLSError) {
    var found: [OpaquePointer] = []
    readPEM(pem) { bio in
      while let certificate = PEM_read_bio_X509(bio, nil, nil, nil) { found.append(certificate) }
    }
    all = found
    guard cssl_error_is_end_of_pem(ERR_peek_last_error()) != 0 else {
      throw TLSError("certificate \(found.count + 1) is damaged (\(TLSError.takeReason())); copy the PEM file again")
    }
    guard !found.isEmpty else {
      throw TLSError(
        "it has no line -----BEGIN CERTIFICATE-----; give a PEM file (openssl x509 -inform der converts DER)")
    }
    ERR_clear_error()
  }

  deinit { for certificate in all { X509_free(certificate) } }
}

/// A certificate chain and the private key that matches it.
package final class TLSIdentity: @unchecked Sendable {
  private let chain: PEMCertificates
  private let key: OpaquePointer

  package init(chain: PEMCertificates, keyPEM: [UInt8]) throws(TLSError) {
    // The callback keeps OpenSSL from asking for a pass phrase on the terminal.
    guard let key = readPEM(keyPEM, { PEM_read_bio_PrivateKey($0, nil, { _, _, _, _ in -1 }, nil) }) else {
      let text = String(decoding: keyPEM, as: UTF8.self)
      let lines = text.split(whereSeparator: \.isNewline)
      if lines.contains(where: { $0.hasPrefix("-----BEGIN ENCRYPTED") || $0.hasPrefix("Proc-Type") }) {
        throw TLSError("the key is encrypted; remove its pass phrase with openssl pkey")
      }
      throw TLSError(
        "it holds no whole PEM private key; check that it has BEGIN and END PRIVATE KEY lines and is not cut")
    }
    (self.chain, self.key) = (chain, key)
    guard X509_check_private_key(chain.all[0], key) == 1 else {
      throw TLSError("the key does not match the certificate; the server's own certificate must come first in its file")
    }
  }

  deinit { EVP_PKEY_free(key) }

  /// The server's own certificate, in DER.
  package var leaf: [UInt8] {
    var der: UnsafeMutablePointer<UInt8>?
    let length = i2d_X509(chain.all[0], &der)
    defer { CRYPTO_free(der, nil, 0) }
    return Array(UnsafeBufferPointer(start: der, count: Int(max(length, 0))))
  }

  func covers(host: UnsafePointer<CChar>, byWildcard: Bool) -> Bool {
    X509_check_host(chain.all[0], host, 0, byWildcard ? 0 : UInt32(X509_CHECK_FLAG_NO_WILDCARDS), nil) == 1
  }

  /// Whether both have the same names, as an ECDSA and an RSA certificate for one site do.
  func hasSameNames(as other: TLSIdentity) -> Bool {
    let names = [self, other].map { identity -> UnsafeMutablePointer<ASN1_OCTET_STRING>? in
      let leaf = identity.chain.all[0]
      return X509_get_ext(leaf, X509_get_ext_by_NID(leaf, NID_subject_alt_name, -1)).flatMap(X509_EXTENSION_get_data)
    }
    guard let mine = names[0], let theirs = names[1] else { return self === other }
    return ASN1_OCTET_STRING_cmp(mine, theirs) == 0
  }

  func install(inContext context: OpaquePointer) -> Bool {
    SSL_CTX_use_certificate(context, chain.all[0]) == 1 && SSL_CTX_use_PrivateKey(context, key) == 1
      && chain.all.dropFirst().allSatisfy { SSL_CTX_ctrl(context, SSL_CTRL_CHAIN_CERT, 1, .init($0)) == 1 }
  }

  /// Adds this identity to a handshake, unless that already has one with the same kind of key.
  func offer(in ssl: OpaquePointer) {
    guard SSL_use_cert_and_key(ssl, chain.all[0], key, nil, 0) == 1 else { return ERR_clear_error() }
    for certificate in chain.all.dropFirst() { SSL_ctrl(ssl, SSL_CTRL_CHAIN_CERT, 1, .init(certificate)) }
  }
}

private func readPEM<Result>(_ pem: [UInt8], _ body: (OpaquePointer?) -> Result) -> Result {
  pem.withBytes { bytes in
    let bio = BIO_new_mem_buf(bytes.start, Int32(clamping: bytes.count))
    defer { BIO_free(bio) }
    return body(bio)
  }
}
