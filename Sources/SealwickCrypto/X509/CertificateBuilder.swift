import CCrypto
import SealwickWire

/// Makes the certificates that development needs: one for localhost, and those of simulated devices.
package struct CertificateBuilder: Sendable {
  /// A distinguished name's attributes, in order.
  package struct Name: Sendable {
    package enum Attribute: Int, Sendable {
      case commonName = 3
      case country = 6
      case state = 8
      case organization = 10
      case unit = 11
    }

    let der: [UInt8]

    package init(_ attributes: KeyValuePairs<Attribute, String>) {
      let members = attributes.flatMap { attribute, value in
        let type = DER.objectIdentifier([2, 5, 4, attribute.rawValue])
        return DER.element(.set, DER.element(.sequence, type, DER.element(.utf8String, Array(value.utf8))))
      }
      der = DER.element(.sequence, members)
    }
  }

  private let subject: Name
  private let spki: [UInt8]
  private let validity: ClosedRange<Int>
  private var extensions: [UInt8] = []

  /// `validity` is in Unix seconds.
  package init(subject: Name, spki: [UInt8], validity: ClosedRange<Int>, isAuthority: Bool = false) {
    self.subject = subject
    self.spki = spki
    self.validity = validity
    let constraints = DER.element(.sequence, isAuthority ? DER.element(.boolean, [0xFF]) : [])
    addExtension([2, 5, 29, 19], constraints, isCritical: true)
    // keyCertSign for an authority, else digitalSignature.
    addExtension([2, 5, 29, 15], DER.element(.bitString, isAuthority ? [2, 0x04] : [7, 0x80]), isCritical: true)
  }

  /// A self-signed server certificate for these DNS names and IP addresses. It starts an hour before `now`.
  package static func selfSigned(
    hosts: [String] = ["localhost", "127.0.0.1", "::1"], key: PrivateKey, now: Int, days: Int = 365
  ) throws(CryptoError) -> Certificate {
    var builder = CertificateBuilder(
      subject: Name([.commonName: "Sealwick development"]), spki: key.publicKey.spki,
      validity: now - 3600...now + max(days, 0) * 86400)
    builder.addServerNames(hosts)
    return try builder.signed(by: key)
  }

  package mutating func addExtension(_ identifier: [Int], _ value: [UInt8], isCritical: Bool = false) {
    extensions += DER.element(
      .sequence, DER.objectIdentifier(identifier), isCritical ? DER.element(.boolean, [0xFF]) : [],
      DER.element(.octetString, value))
  }

  /// Makes this a TLS server's certificate for these DNS names and IP addresses.
  package mutating func addServerNames(_ hosts: [String]) {
    defer { ERR_clear_error() }
    let names = hosts.flatMap { host in
      guard let address = a2i_IPADDRESS(host) else { return DER.element(.implicit(2), Array(host.utf8)) }
      defer { ASN1_OCTET_STRING_free(address) }
      let bytes = UnsafeBufferPointer(start: ASN1_STRING_get0_data(address), count: Int(ASN1_STRING_length(address)))
      return DER.element(.implicit(7), Array(bytes))
    }
    addExtension([2, 5, 29, 17], DER.element(.sequence, names))
    addExtension([2, 5, 29, 37], DER.element(.sequence, DER.objectIdentifier([1, 3, 6, 1, 5, 5, 7, 3, 1])))
  }

  /// Without an `issuer`, the certificate is its own.
  package func signed(by key: PrivateKey, issuer: Certificate? = nil) throws(CryptoError) -> Certificate {
    let algorithm = key.algorithm == .ecdsaP256 ? Self.ecdsaWithSHA256 : try KeyFormat(key.algorithm).identifier
    let body = body(algorithm: algorithm, issuer: issuer?.encodedSubject ?? subject.der)
    let signature = try key.sign(array: body, encoding: .der)
    return try Certificate(der: DER.element(.sequence, body, algorithm, DER.bitString(signature)))
  }

  /// A trust anchor is a name and a key (RFC 5280 section 6.1.1), but OpenSSL wants it in the shape of a certificate.
  /// It never checks an anchor's own signature, so this one has none.
  package static func anchor(subject: Name, p384Key: [UInt8], validity: ClosedRange<Int>) throws(CryptoError)
    -> Certificate
  {
    let type = DER.element(.sequence, [KeyFormat.ecPublicKey, [1, 3, 132, 0, 34]].flatMap(DER.objectIdentifier))
    let spki = DER.element(.sequence, type, DER.bitString(p384Key))
    let body = CertificateBuilder(subject: subject, spki: spki, validity: validity, isAuthority: true)
      .body(algorithm: ecdsaWithSHA256, issuer: subject.der)
    return try Certificate(der: DER.element(.sequence, body, ecdsaWithSHA256, DER.bitString([])))
  }

  private static let ecdsaWithSHA256: [UInt8] = DER.element(
    .sequence, DER.objectIdentifier([1, 2, 840, 10045, 4, 3, 2]))

  private func body(algorithm: [UInt8], issuer: [UInt8]) -> [UInt8] {
    DER.element(
      .sequence, DER.element(.explicit(0), DER.integer([2])), DER.integer([1] + SecureRandom.bytes(15)), algorithm,
      issuer, DER.element(.sequence, Self.time(validity.lowerBound), Self.time(validity.upperBound)), subject.der,
      spki, DER.element(.explicit(3), DER.element(.sequence, extensions)))
  }

  private static func time(_ seconds: Int) -> [UInt8] {
    let time = ASN1_TIME_set(nil, seconds)
    defer { ASN1_TIME_free(time) }
    return OpenSSL.encoded { i2d_ASN1_TIME(time, $0) }
  }
}
