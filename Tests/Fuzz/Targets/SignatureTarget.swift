import HTTP
import SealwickCrypto
import SealwickWire

@testable import Checks

/// Structured fields, the signature base, X-Signature and canonical JSON. An input is read as a field's value, as a
/// JSON body and as a whole request.
final class SignatureTarget: FuzzTarget {
  private static let nonce: String = "0123456789abcdef"

  let seeds: [[UInt8]] = bytes(of: [
    #"a=(1 -2.50 "b\"";c=?0 :YWI=:);d=@17, e=%"%c3%a9", f;g=*h/i"#, #"1.5, (a b);c, :YQ==:"#,
    #"{"b": [1.10, -2e-7, 1e22, 18446744073709551615, true, null], "a10": "\u00e9\ud83d\ude00/\n", "A9": {"é": 0}}"#,
    request(
      #""@method" "@authority" "@path" "@query" "content-digest""#,
      "Content-Digest: sha-256=:ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=:, sha-512=:AA==:"),
    request(
      #""@method" "@target-uri" "@scheme" "@request-target" "@query-param";name="b" "priority";sf "priority";key="u" "x";bs"#,
      "Priority: u=1, i\r\nX: 1\r\nX: 2"),
    "POST /A%20b/?b=2&a=%41+&a HTTP/1.1\r\nHost: a\r\nX-Timestamp: \(now)\r\nX-Nonce: \(nonce)\r\nX-Key-Id: k\r\n"
      + "X-Signature: \(Base64.encode(Array(1...32)))\r\n\r\n{\"b\":0.1,\"a\":[]}",
  ])

  private let key: VerifyingKey = .hmac(HMACKey(secret: Array(1...32)))
  private let policies: [SignaturePolicy] = [
    SignaturePolicy(cover: ["x"], schemes: [.rfc9421, .xSignature]),
    SignaturePolicy(
      maxAge: 43200, schemes: [.rfc9421, .xSignature], allowUnsignedQuery: true, allowUnsignedBody: true,
      canonical: [.query, .path, .json]),
  ]

  private static func request(_ components: String, _ lines: String) -> String {
    "POST /a?b=%C3%A9+c&d HTTP/1.1\r\nHost: A:443\r\n\(lines)\r\nSignature: sealwick=:AAAA:\r\nSignature-Input: "
      + "sealwick=(\(components));created=\(now);expires=\(now + 9);nonce=\"\(nonce)\";keyid=\"k\";alg=\"hmac-sha256\""
      + "\r\n\r\nabc"
  }

  func run(_ input: Bytes) throws -> Bool {
    var isAccepted = (try? CanonicalJSON.hashes(of: input)) != nil
    for shape in [StructuredField.Shape.item, .list, .dictionary] {
      guard let text = canonical(input, as: shape) else { continue }
      try require(text.isolated { canonical($0, as: shape) } == text, "a serialised \(shape) does not read the same")
      isAccepted = true
    }
    var parser = HeadParser()
    var head = RequestHead()
    guard let length = try? input.isolated({ try parser.parse($0, limit: 64 << 10, into: &head) }) else {
      return isAccepted
    }
    let body = input.slice(from: length)
    var signature = SignatureCheck()
    var legacy = XSignatureCheck()
    var digest = ContentDigestCheck()
    for policy in policies {
      if (try? signature.read(head, policy: policy, now: now)) != nil { isAccepted = true }
      try require((try? signature.verify(with: key)) == nil, "a signature verifies that no one made")
      try require(!signature.base.contains { $0 == 0x0D || $0 == 0 }, "a signature base has a CR or NUL")
      guard (try? legacy.read(head, policy: policy)) != nil else { continue }
      try? body.isolated {
        try legacy.bodyArrived(sha256: SHA256.hash($0), length: $0.count, body: $0, policy: policy, now: now)
      }
      try require((try? legacy.verify(with: key)) == nil, "an X-Signature verifies that no one made")
    }
    digest.begin(head)
    digest.update(body)
    try? digest.finish()
    return isAccepted
  }

  private func canonical(_ text: Bytes, as shape: StructuredField.Shape) -> [UInt8]? {
    var field = StructuredField()
    var output = ByteBuffer()
    guard (try? text.isolated { try field.parse($0, as: shape) }) != nil else { return nil }
    for member in field.members { field.decode(member, into: &output) }
    output.removeAll()
    field.serialise(into: &output)
    return output.bytes.array
  }
}
