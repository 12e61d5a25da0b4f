import Foundation
import HTTP
import SealwickCrypto
import SealwickWire
import TestSupport
import Testing

@testable import Checks

@Suite(.enabled(if: Vectors.areExpected, "needs the public vectors")) struct SignatureVectorTests {
  private struct Example: Decodable {
    struct Message: Decodable {
      let method: String?
      let target: String?
      let headers: [[String]]
      let body: String
    }
    let name, label, keyId, algorithm: String
    let valid: Bool
    let message: Message
    let signatureBase: String?
  }

  @Test func requestsOfRFC9421() throws {
    let examples = try JSONDecoder().decode([Example].self, from: Vectors.data("rfc9421/cases.json"))
    let keys = try JSONSerialization.jsonObject(with: Vectors.data("rfc9421/keys.json")) as? [String: [String: Any]]
    var (bases, signatures) = (0, 0)
    var check = SignatureCheck()
    for example in examples {
      guard let method = example.message.method, let target = example.message.target else { continue }
      let fields = example.message.headers.map { ($0[0], $0[1]) }
      let host = try #require(fields.first { $0.0 == "Host" }).1
      let request = SampleRequest(method: method, target: target, authority: host, fields: fields)
      try example.label.withBytes { try check.parse(request.head, label: $0) }
      if let expected = example.signatureBase, example.valid {
        let base = check.base.string
        #expect(base == expected, "\(example.name)")
        bases += 1
      }
      var digest = ContentDigestCheck()
      digest.begin(request.head)
      example.message.body.withBytes { digest.update($0) }
      try digest.finish()
      guard let algorithm = example.algorithm.withBytes(SignatureAlgorithm.init(name:)) else { continue }
      let stored = try #require(keys?[example.keyId])
      let key: VerifyingKey
      if let pem = stored["publicKeyPEM"] as? String {
        key = .publicKey(try PublicKey(pem: pem))
      } else {
        key = try VerifyingKey(
          algorithm: algorithm, material: #require(Base64.decode(stored["secretBase64"] as? String ?? "")))
      }
      let outcome = SampleRequest.outcome { try check.verify(with: key) }
      #expect(outcome == (example.valid ? "pass" : "signature_invalid"), "\(example.name)")
      signatures += 1
    }
    #expect(bases == 12)
    #expect(signatures == 11)
  }

  @Test func requestsSignedWithMLDSA() throws {
    let file = try JSONSerialization.jsonObject(with: Vectors.data("ml-dsa/http-signatures.json")) as? [String: Any]
    let vectors = try #require(file?["vectors"] as? [[String: Any]]).map { $0.compactMapValues { $0 as? String } }
    #expect(vectors.count == 3)
    for vector in vectors {
      let input = try #require(vector["serialized_signature_input"]).dropFirst("Signature-Input: ".count)
      let request = SampleRequest(method: "GET", target: "/foo?param=Value&Pet=dog", authority: "example.com")
        .setting("Date", "Mon, 06 Jul 2026 20:00:00 GMT").setting("Signature-Input", String(input))
        .setting("Signature", "sig1=:\(try #require(vector["deterministic_signature_base64"])):")
      let algorithm = try #require(vector["algorithm"]?.withBytes(SignatureAlgorithm.init(name:)))
      let key = try VerifyingKey(
        algorithm: algorithm, material: #require(vector["public_key_base64"].flatMap(Base64.decode)))
      var check = SignatureCheck()
      try check.parse(request.head)
      let base = Base64.encode(check.base.array)
      #expect(base == vector["signature_base_base64"])
      try check.verify(with: key)
      try check.parse(request.setting("Date", "Tue").head)
      #expect(SampleRequest.outcome { try check.verify(with: key) } == "signature_invalid")
    }
  }
}
