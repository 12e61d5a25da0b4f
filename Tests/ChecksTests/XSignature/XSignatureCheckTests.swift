import Checks
import Foundation
import SealwickCrypto
import SealwickWire
import Testing

/// An existing app, which knows only Foundation.
private struct FoundationSigner {
  var ecdsaKey: PrivateKey?
  var canonical: Set<SignaturePolicy.Canonical> = []
  var signsQuery: Bool = true

  func request(_ target: String, method: String = "POST", body: String? = nil) throws -> SampleRequest {
    let url = try #require(URL(string: "https://api.example.com" + target))
    var signed = canonical.contains(.path) ? url.path.lowercased() : url.path
    if var query = url.query, signsQuery {
      if canonical.contains(.query) {
        let items = URLComponents(url: url, resolvingAgainstBaseURL: false)?.queryItems ?? []
        query = items.sorted { $0.name < $1.name }.map { "\($0.name)=\($0.value ?? "")" }.joined(separator: "&")
      }
      signed += "?" + query
    }
    var data = body.map { Data($0.utf8) }
    if canonical.contains(.json), let object = try? JSONSerialization.jsonObject(with: data ?? Data()) {
      data = try JSONSerialization.data(withJSONObject: object, options: .sortedKeys)
    }
    let hash = data.map { SHA256.hash(array: Array($0)).hex } ?? ""
    let text = [String(SampleRequest.now), SampleRequest.nonce, method, signed, hash].joined(separator: "\n")
    let signature = try text.withBytes { try ecdsaKey?.sign($0, encoding: .der) ?? SampleRequest.key.mac($0).array }
    return SampleRequest(method: method, target: target).setting("X-Timestamp", String(SampleRequest.now))
      .setting("X-Nonce", SampleRequest.nonce).setting("X-Signature", Base64.encode(signature, .url))
  }
}

private func policy(_ canonical: SignaturePolicy.Canonical..., lenient: Bool = false) -> SignaturePolicy {
  SignaturePolicy(
    schemes: [.rfc9421, .xSignature], allowUnsignedQuery: lenient, allowUnsignedBody: lenient, canonical: canonical)
}

private func judge(
  _ request: SampleRequest, sentTo target: String? = nil, body: String = "", _ policy: SignaturePolicy = policy(),
  key: VerifyingKey = .hmac(SampleRequest.key), delay: Int = 0
) -> String {
  var request = request
  request.target = target ?? request.target
  var check = XSignatureCheck()
  let outcome = SampleRequest.outcome {
    try check.read(request.head, policy: policy)
    try body.withBytes {
      try check.bodyArrived(
        sha256: SHA256.hash($0), length: $0.count, body: $0, policy: policy, now: SampleRequest.now + delay)
    }
    try check.verify(with: key)
    try check.freshness.refuseIfAhead()
  }
  guard outcome == "pass" else { return outcome }
  return outcome + (check.coversQuery ? "" : " without query") + (check.coversBody ? "" : " without body")
}

@Suite struct XSignatureCheckTests {
  private let app = FoundationSigner()
  private let normalising = FoundationSigner(canonical: [.query, .path, .json])

  @Test(arguments: [
    "/users/", "/users//", "/", "", "?a=1", "/j%C3%B3zef", "/a%20b+c", "/a//b", "/a%2541", "/a?z=%26&b=1+1", "/a?",
    "/a/?b",
  ]) func acceptsWhatFoundationSigns(target: String) throws {
    #expect(judge(try app.request(target)) == "pass")
    #expect(judge(try app.request(target, body: "")) == "pass")
    #expect(judge(try app.request(target, body: "x"), body: "x") == "pass")
    #expect(judge(try app.request(target, body: "x"), body: "y") == "signature_invalid")
    #expect(judge(try app.request(target), sentTo: "/other") == "signature_invalid")
  }

  @Test(arguments: ["/a%2Fb", "/a%2fb", "/a%3Fx=1", "/a%0Ab", "/a%00", "/a%FFb", "/%C0%AF", "/a/../b", "/a/%2E%2E/b"])
  func refusesPathsThatShareTheirText(target: String) throws {
    #expect(judge(try app.request(target)) == "ambiguous_path")
  }

  @Test func exposesTheTextThatVerified() throws {
    var check = XSignatureCheck()
    try check.read(app.request("/a%20b/?c", body: "").setting("X-Key-ID", "00ff").head, policy: policy())
    #expect(SampleRequest.outcome { try check.verify(with: .hmac(SampleRequest.key)) } == "signature_missing")
    try check.bodyArrived(sha256: SHA256.hash(""), length: 0, policy: policy(), now: SampleRequest.now)
    try check.verify(with: .hmac(SampleRequest.key))
    let (base, keyID, nonce) = (check.base.string, check.keyID?.string, check.nonce.string)
    #expect(
      base == "1798170000\n\(nonce)\nPOST\n/a b?c\ne3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855")
    #expect(keyID == "00ff" && nonce == SampleRequest.nonce)
  }

  @Test func headersAndFreshness() throws {
    let good = try app.request("/a")
    #expect(judge(good, SignaturePolicy()) == "signature_missing")
    #expect(judge(good.setting("X-Signature", nil)) == "signature_missing")
    let faults: [(String, String?)] = [
      ("X-Nonce", nil), ("X-Nonce", "short"), ("X-Timestamp", nil), ("X-Timestamp", "1.5"), ("X-Signature", "!"),
      ("X-Signature", ""), ("X-Key-ID", ""), ("x-nonce", SampleRequest.nonce),
    ]
    for (name, value) in faults { #expect(judge(good.setting(name, value)) == "signature_malformed") }
    #expect(
      [-301, -300, 300, 301].map { judge(good, delay: $0) } == ["signature_stale", "pass", "pass", "signature_stale"])
    #expect(
      judge(good.setting("X-A", "1"), SignaturePolicy(cover: ["x-a"], schemes: [.xSignature])) == "signature_incomplete"
    )
    #expect(judge(good.setting("X-Signature", Base64.encode(Base64.decode(good.fields[2].1) ?? []))) == "pass")
    #expect(judge(good, key: .publicKey(try PrivateKey.generate(.ed25519).publicKey)) == "signature_invalid")
    let schemes = [good, good.setting("Signature-Input", "a"), SampleRequest()].map { policy().scheme(of: $0.head) }
    #expect(schemes == [.xSignature, .rfc9421, nil])
  }

  @Test func unsignedPartsNeedTheRoutesConsent() throws {
    let pair = try PrivateKey.generate(.ecdsaP256)
    let (key, lenient) = (VerifyingKey.publicKey(pair.publicKey), policy(lenient: true))
    let request = try FoundationSigner(ecdsaKey: pair, signsQuery: false).request("/a?b=1")
    #expect(judge(request, sentTo: "/a", key: key) == "pass")
    #expect(judge(request, key: key) == "signature_invalid")
    #expect(judge(request, lenient, key: key) == "pass without query")
    #expect(judge(try FoundationSigner(ecdsaKey: pair).request("/a?b=1"), key: key) == "pass")
    #expect(judge(try app.request("/a"), sentTo: "/a?b=1", lenient) == "signature_invalid")
    #expect(judge(try app.request("/a"), body: "x") == "signature_invalid")
    #expect(judge(try app.request("/a"), body: "x", lenient) == "pass without body")
    #expect(judge(try app.request("/a", body: ""), body: "x", lenient) == "signature_invalid")
    #expect(judge(try app.request("/a", method: "GET"), body: "x", lenient) == "signature_invalid")
  }

  @Test(arguments: ["/Users/%C3%93", "/A", "/a?b=2&a=1", "/a?q=x%20y&flag&e=%3D", "/a?b=2&a=9&a=1", "/a?b=100%25"])
  func canonicalTargets(target: String) throws {
    #expect(judge(try normalising.request(target)) == "signature_invalid")
    #expect(judge(try normalising.request(target), policy(.query, .path)) == "pass")
    #expect(judge(try app.request(target), policy(.query, .path)) == "pass")
  }

  @Test(arguments: [("a=1&b=2", "a=1%26b%3D2"), ("a=1=2", "a%3D1=2"), ("a=1&a=2", "a=2&a=1"), ("a=%41", "a=%2541")])
  func oneSignatureDoesNotFitTwoQueries(signed: String, sent: String) throws {
    #expect(judge(try app.request("/a?" + signed), sentTo: "/a?" + sent, policy(.query)) == "signature_invalid")
  }

  @Test(arguments: [
    #"{"B":1, "b":1, "a10":1, "a2":1, "A":1, "a":1, "10":1, "9":1, "_x":1}"#,
    #"{"A02":0,"a02":0,"A2":0,"a2":0,"a002b":0,"a2a":0,"a-b":0,"a_b":0,"Ab":0,"aB":0,"Aa":0,"":0,"$":0,"@id":0,"a b":0}"#,
    "[1.0, 0.00001, 1e16, 129.9, -0, -0.0, 1E2, 1e15, 100.50, 1.5e300, 5e-324, 9007199254740994.0]",
    "[18446744073709551616, 0.1234567890123456789012, 129.90000000000001, 0.30000000000000004]",
    #"[ "a/b", "\u00e9é\ud83d\ude00\u2028", "\u0001\b\f\n\r\t\u001F\u007f\"\\", {"z":{}, "y":[ ]}, true, false, null ]"#,
  ]) func canonicalJSON(body: String) throws {
    #expect(judge(try normalising.request("/a", body: body), body: body) == "signature_invalid")
    #expect(judge(try normalising.request("/a", body: body), body: body, policy(.json)) == "pass")
  }

  @Test func theFormsOfJSONEncoderAndOfApple() throws {
    let body = #"{"a":129.9, "B":1.0, "_x":0.5, "a10":2, "a2":3}"#
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    let encoded = try encoder.encode(JSONDecoder().decode([String: Double].self, from: Data(body.utf8)))
    let apple = #"{"_x":0.5,"a":129.90000000000001,"a2":3,"a10":2,"B":1}"#
    for form in [String(decoding: encoded, as: UTF8.self), apple] {
      #expect(judge(try app.request("/a", body: form), body: body, policy(.json)) == "pass")
    }
    for raw in ["3", "not json", " \"a\""] {
      #expect(judge(try normalising.request("/a", body: raw), body: raw, policy(.json)) == "pass")
    }
  }

  @Test(arguments: [
    (#"{"a":2}"#, #"{"a":1,"a":2}"#), (#"{"a":2}"#, #"{"a":2,"\u0061":2}"#), ("[1]", "[1,]"), ("[1]", "[1] 2"),
    (#"{"é":1}"#, #"{"e\u0301":1,"é":1}"#), ("[0.1]", "[0.10000000000000000001]"), ("[0]", "[1e-999]"), ("[1]", "[01]"),
    ("[9007199254740992]", "[9007199254740993]"), ("[9007199254740992]", "[9.007199254740993e15]"),
    ("[\"\u{FFFD}\"]", #"["\ud800"]"#), ("[]", String(repeating: "[", count: 100_000)),
  ]) func oneSignatureDoesNotFitTwoBodies(signed: String, sent: String) throws {
    #expect(judge(try normalising.request("/a", body: signed), body: sent, policy(.json)) == "signature_invalid")
  }

  @Test func mutatedRequestsNeverTrapAndPassOnlyWithTheSameJSON() throws {
    let body = #"{"b": [1.50, -2e3, "x\u00e9\ud83d\ude00/"], "a01": {"c": null, "C": true}}"#
    let good = try normalising.request("/A%20b?z=1&y=%41", body: body)
    let original = try JSONSerialization.jsonObject(with: Data(body.utf8)) as? NSDictionary
    var mutator = SeededMutator(state: 9)
    for round in 0..<2000 {
      let sent = round % 3 == 0 ? body : mutator.mutate(body)
      let target = round % 3 == 0 ? mutator.mutate(good.target) : nil
      guard judge(good, sentTo: target, body: sent, policy(.query, .path, .json)) == "pass" else { continue }
      #expect(try JSONSerialization.jsonObject(with: Data(sent.utf8)) as? NSDictionary == original)
    }
  }
}
