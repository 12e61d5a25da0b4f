import SealwickCrypto

/// Stands in for Apple. A gateway believes it only if `app_attest.test_root` names its certificate.
package struct TestRoot: Sendable {
  private static let lifetime: Int = 10 * 365 * 86400

  package let certificate: Certificate
  package let key: PrivateKey

  package init(now: Int) throws(CryptoError) {
    key = try PrivateKey.generate(.ecdsaP256)
    certificate = try CertificateBuilder(
      subject: .init([.commonName: "Sealwick test attestation root"]), spki: key.publicKey.spki,
      validity: now - 86400...now + Self.lifetime, isAuthority: true
    ).signed(by: key)
  }

  /// Loads what `certificate.pem` and `key.pem` gave. One text that holds both may be passed twice.
  package init(certificatePEM: String, keyPEM: String) throws(CryptoError) {
    certificate = try Certificate(pem: certificatePEM)
    key = try PrivateKey(pem: keyPEM)
    guard certificate.spki == key.publicKey.spki else {
      throw CryptoError("the key does not belong to the test root's certificate")
    }
  }

  /// The leaf and an intermediate, as Apple sends them.
  func chain(for leaf: CertificateBuilder, now: Int) throws(CryptoError) -> [Certificate] {
    let issuerKey = try PrivateKey.generate(.ecdsaP256)
    let issuer = try CertificateBuilder(
      subject: .init([.commonName: "Sealwick test attestation CA"]), spki: issuerKey.publicKey.spki,
      validity: now - 86400...now + Self.lifetime, isAuthority: true
    ).signed(by: key, issuer: certificate)
    return [try leaf.signed(by: issuerKey, issuer: issuer), issuer]
  }
}
