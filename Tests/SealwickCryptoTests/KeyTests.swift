import CCrypto
import Foundation
import SealwickWire
import TestSupport
import Testing

@testable import SealwickCrypto

struct KeyTests {
  private static let asymmetric: [SignatureAlgorithm] = SignatureAlgorithm.allCases.filter { $0 != .hmacSHA256 }

  @Test(arguments: asymmetric) func keysSurvivePEMAndRefuseWrongSignatures(algorithm: SignatureAlgorithm) throws {
    let made = try PrivateKey.generate(algorithm)
    let key = try PublicKey(pem: made.publicKey.pem)
    #expect(try PublicKey(algorithm: algorithm, raw: key.spki) == made.publicKey)
    for encoding in [SignatureEncoding.raw, .der] {
      try PrivateKey(pem: made.pem).sign("text", encoding: encoding).withBytes { signature in
        #expect(key.verify(signature: signature, message: "text", encoding: encoding))
        #expect(!key.verify(signature: signature, message: "test", encoding: encoding))
        #expect(!key.verify(signature: signature.slice(from: 1), message: "text", encoding: encoding))
        #expect(!key.verify(signature: "", message: "", encoding: encoding))
      }
    }
    #expect(ERR_peek_error() == 0)
  }

  @Test(.enabled(if: Vectors.areExpected, "needs the ML-DSA vectors")) func mlDSAMatchesTheVectors() throws {
    let cases = try #require(
      Array(Vectors.data("ml-dsa/http-signatures.json")).withBytes { JSON(parsing: $0) }?["vectors"]?.items)
    #expect(cases.count == 3)
    for vector in cases {
      let algorithm = try #require(vector["algorithm"]?.text?.withBytes { SignatureAlgorithm(name: $0) })
      let key = try PublicKey(algorithm: algorithm, raw: #require(vector["public_key_base64"]?.base64))
      let seed = try #require(vector["private_key_seed_hex"]?.text.flatMap(Hex.decode))
      let signer = try PrivateKey(algorithm: algorithm, seed: seed)
      #expect(signer.publicKey == key && signer.seed == seed)
      let signature = try #require(vector["deterministic_signature_base64"]?.base64)
      let base = try #require(vector["signature_base_base64"]?.base64)
      #expect(signature.withBytes { given in base.withBytes { key.verify(signature: given, message: $0) } })
      #expect(!signature.withBytes { key.verify(signature: $0, message: "another") })
    }
  }

  /// RFC 6979 A.2.5, whose S is in the upper half.
  @Test func aHighSIsValid() throws {
    let point = try #require(
      Hex.decode(
        "60fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6"
          + "7903fe1008b8bc99a41ae9e95628bc64f2f1b20c2d7e9f5177a3c294d4462299"))
    let signature = try #require(
      Hex.decode(
        "efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716"
          + "f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8"))
    let key = try PublicKey(algorithm: .ecdsaP256, raw: point)
    #expect(signature.withBytes { key.verify(signature: $0, message: "sample") })
    #expect(![UInt8](repeating: 0, count: 64).withBytes { key.verify(signature: $0, message: "sample") })
    #expect(key.keyID == Base64.encode(SealwickCrypto.SHA256.hash(array: [4] + point).array, .url))
    for raw: [UInt8] in [[7] + point, [6] + point, point.reversed(), [0], []] {
      #expect(throws: CryptoError.self) { try PublicKey(algorithm: .ecdsaP256, raw: raw) }
    }
    #expect(ERR_peek_error() == 0)
  }

  @Test func aP256VerificationOwesNothingToTheOneBefore() throws {
    let (signer, other) = (try PrivateKey.generate(.ecdsaP256), try PrivateKey.generate(.ecdsaP256))
    var point = signer.publicKey.raw
    point[64] ^= 1
    let damaged = try PublicKey(algorithm: .ecdsaP256, raw: point, wasValidated: true)
    let keys = [signer.publicKey, damaged, signer.publicKey, other.publicKey, signer.publicKey]
    let results = try signer.sign("text").withBytes { signature in
      keys.map { $0.verify(signature: signature, message: "text") }
    }
    #expect(results == [true, false, true, false, true])
    #expect(ERR_peek_error() == 0)
  }

  @Test func shortECDSANumbersConvertBothWays() {
    let raw = [UInt8](repeating: 0, count: 31) + [5, 0] + [UInt8](repeating: 0x80, count: 31)
    let expected = DER.element(.sequence, [2, 1, 5], [2, 32], Array(raw[32...]))
    #expect(raw.withBytes { ECDSA.withDER(raw: $0) { $0.array == expected && ECDSA.raw(der: $0) == raw } })
  }

  @Test(arguments: [
    String(repeating: "00", count: 32), "01" + String(repeating: "00", count: 30) + "80",
    "ec" + String(repeating: "ff", count: 30) + "7f", "ee" + String(repeating: "ff", count: 31),
    "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc85",
    "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
  ])
  func smallOrderEd25519KeysAreRefused(hex: String) throws {
    let raw = try #require(Hex.decode(hex))
    #expect(throws: CryptoError.self) { try PublicKey(algorithm: .ed25519, raw: raw) }
  }

  @Test func errorsNameTheCause() throws {
    let key = try PrivateKey.generate(.ed25519)
    func cause(_ read: () throws -> Any) -> String {
      do { return "read \(try read())" } catch { return "\(error)" }
    }
    #expect(cause { try PrivateKey(pem: PEM.encode([1], label: "ENCRYPTED PRIVATE KEY")) }.contains("pass phrase"))
    #expect(cause { try PrivateKey(pem: PEM.encode([1], label: "PRIVATE KEY")) }.contains("damaged"))
    #expect(cause { try PrivateKey(pem: String(key.pem.dropLast(30))) }.contains("cut short"))
    #expect(cause { try PublicKey(pem: key.pem) }.contains("this is a private key"))
    #expect(cause { try Certificate(pem: key.pem) }.contains("not a certificate"))
    #expect(cause { try RSAPublicKey(modulus: .init(repeating: 0xFF, count: 255), exponent: [3]) }.contains("2048"))
    #expect(cause { try RSAPublicKey(modulus: .init(repeating: 0xFF, count: 256), exponent: [1]) }.contains("exponent"))
    #expect(ERR_peek_error() == 0)
  }

  @Test(arguments: asymmetric) func aDevelopmentCertificateVouchesForItself(algorithm: SignatureAlgorithm) throws {
    let (key, now) = (try PrivateKey.generate(algorithm), 1_800_000_000)
    let certificate = try Certificate(pem: CertificateBuilder.selfSigned(key: key, now: now, days: 1).pem)
    #expect(certificate.spki == key.publicKey.spki && certificate.notAfter == now + 86400)
    #expect(certificate.subject == "CN=Sealwick development" && certificate.dnsNames == ["localhost"])
    #expect(["localhost", "127.0.0.1", "::1"].allSatisfy(certificate.covers) && !certificate.covers(host: "a.example"))
    let anchors = TrustAnchors([certificate])
    try anchors.verify(certificate, intermediates: [], at: now)
    #expect(throws: TrustAnchors.Failure.expired) {
      try anchors.verify(certificate, intermediates: [], at: now + 86401)
    }
    let stranger = try CertificateBuilder.selfSigned(key: .generate(algorithm), now: now)
    #expect(throws: TrustAnchors.Failure.untrusted) { try anchors.verify(stranger, intermediates: [], at: now) }
    #expect(ERR_peek_error() == 0)
  }
}
