import HTTP
import SealwickCrypto
import SealwickWire
import Testing

@testable import Checks

private let now = SampleRequest.now
private let required = #""@method" "@authority" "@path" "@query""#
private let parameters = #";created=\#(now);nonce="\#(SampleRequest.nonce)";keyid="k""#

extension SampleRequest {
  /// With this input, and a signature that does not verify.
  fileprivate func declaring(_ components: String, _ rest: String = parameters) -> SampleRequest {
    setting("Signature-Input", "sealwick=(\(components))\(rest)").setting("Signature", "sealwick=:AAAA:")
  }

  fileprivate func signed(created: Int = now, expires: Int? = nil, cover: [String] = []) throws -> SampleRequest {
    let draft = try SignatureDraft(
      method: method, authority: authority, target: target, headers: fields, created: created, expires: expires,
      nonce: Self.nonce, keyID: #"k"\1"#, cover: cover)
    let mac = draft.base.withBytes { Self.key.mac($0).array }
    return setting("Signature-Input", draft.signatureInput).setting("Signature", SignatureDraft.signatureField(mac))
  }

  fileprivate func judged(_ policy: SignaturePolicy = SignaturePolicy()) -> String {
    Self.outcome {
      var check = SignatureCheck()
      try check.read(head, policy: policy, now: Self.now)
      try check.verify(with: .hmac(Self.key))
      try check.freshness.refuseIfAhead()
    }
  }

  fileprivate func base() throws -> String {
    var check = SignatureCheck()
    try check.parse(head)
    return check.base.string
  }

  fileprivate func value(of component: String) throws -> String {
    let base = try declaring(component).base()
    return String(base.prefix { $0 != "\n" }.dropFirst(component.count + 2))
  }
}

private let malformedInputs: [(String, String)] = [
  (#""@method" "@method""#, parameters), (#""a";sf"#, parameters), (#""a";req"#, parameters),
  (#""a";tr"#, parameters),
  (#""a";bs;key="b""#, parameters), (#""@path";bs"#, parameters), (#""@status""#, parameters), (#""@""#, parameters),
  (#""@signature-params""#, parameters), (#""@query-param""#, parameters), (#""Date""#, parameters),
  ("date", parameters), (#""a";sf;key="b" "a";key="b";sf"#, parameters), (required, parameters + ","),
  (required, parameters + #";nonce="fifteen-letters""#), (required, parameters + ";nonce=a-token-of-enough-length"),
  (required, parameters + ";nonce=\"\(String(repeating: "n", count: 129))\""), (required, parameters + #";keyid="""#),
  (required, parameters + ";created=1.5"), (required, parameters + #";expires="1""#),
  (required, parameters + ";alg=1"),
  ((0..<65).map { "\"f\($0)\"" }.joined(separator: " "), parameters),
  ((0..<17).map { "\"f\($0)\";bs" }.joined(separator: " "), parameters),
]

@Suite struct SignatureCheckTests {
  private let payment = SampleRequest(
    fields: [("Content-Type", "text/plain"), ("Content-Digest", "sha-256=:AAAA:"), ("Authorization", "Bearer t")],
    bodyLength: .exactly(2))

  @Test func exposesWhatLaterChecksNeedAndForgetsItAfterwards() throws {
    var check = SignatureCheck()
    try check.read(payment.signed().head, policy: SignaturePolicy(), now: now)
    try check.verify(with: .hmac(SampleRequest.key))
    let texts = [check.keyID.string, check.nonce.string]
    #expect(texts == [#"k"\1"#, SampleRequest.nonce])
    let flags = [check.coversContentDigest, check.coversAuthorization, check.covers("Content-TYPE"), check.covers("a")]
    #expect(flags == [true, true, true, false])
    for request in [SampleRequest(), try payment.signed(created: now - 301)] {
      let refusal = SampleRequest.outcome { try check.read(request.head, policy: SignaturePolicy(), now: now) }
      #expect(refusal != "pass")
      #expect(SampleRequest.outcome { try check.verify(with: .hmac(SampleRequest.key)) } == refusal)
    }
  }

  @Test func anyChangeToWhatIsCoveredIsInvalid() throws {
    let good = try payment.signed()
    var changed = [good, good, good, good]
    (changed[0].method, changed[1].authority) = ("PUT", "api.example.com:444")
    (changed[2].target, changed[3].target) = ("/v1/pay?to=8", "/v1/p%61y?to=7")
    changed += [good.setting("Authorization", "Bearer u"), good.setting("Authorization", nil), good]
    changed[6].fields.append(("authorization", "Bearer u"))
    #expect(changed.map { $0.judged() } == Array(repeating: "signature_invalid", count: 7))
    #expect(good.setting("Accept", "*/*").judged() == "pass")
  }

  @Test(arguments: malformedInputs) func malformed(components: String, rest: String) {
    #expect(SampleRequest().declaring(components, rest).judged() == "signature_malformed")
  }

  @Test func missingAndHalfSent() throws {
    let good = try payment.signed()
    #expect(payment.judged() == "signature_missing")
    #expect(good.judged(SignaturePolicy(schemes: [.xSignature])) == "signature_missing")
    #expect(good.setting("Signature-Input", nil).judged() == "signature_malformed")
    for value in [nil, "other=:AAAA:", "sealwick=AAAA", "sealwick=:AA_A:"] {
      #expect(good.setting("Signature", value).judged() == "signature_malformed")
    }
  }

  @Test func incompleteComesBeforeStale() throws {
    let old = parameters + ";created=1"
    for left in required.split(separator: " ") {
      #expect(SampleRequest().declaring(required.replacing(left, with: ""), old).judged() == "signature_incomplete")
    }
    for left in parameters.split(separator: ";") {
      #expect(
        SampleRequest().declaring(required, parameters.replacing(";" + left, with: "")).judged()
          == "signature_incomplete")
    }
    let policy = SignaturePolicy(cover: ["X-Account"])
    for name in [
      "authorization", "content-type", "content-encoding", "idempotency-key", "sealwick-sealed", "x-account",
    ] {
      let request = SampleRequest().setting(name.uppercased(), "a")
      #expect(request.declaring(required, old).judged(policy) == "signature_incomplete")
      #expect(request.declaring(required + " \"\(name)\";bs", old).judged(policy) == "signature_incomplete")
      #expect(try request.signed(cover: ["x-account"]).judged(policy) == "pass")
    }
    #expect(SampleRequest().declaring(#""@target-uri" "@method""#, old).judged(policy) == "signature_stale")
  }

  @Test func onlyAnAnnouncedBodyIsRefusedAtOnce() throws {
    let lengths: [BodyLength] = [.none, .exactly(0), .unknown, .exactly(1)]
    #expect(
      try lengths.map { try SampleRequest(bodyLength: $0).signed().judged() } == [
        "pass", "pass", "pass", "signature_incomplete",
      ])
  }

  @Test func freshnessHasExactEdges() throws {
    let (plain, upload) = (SignaturePolicy(), SignaturePolicy(maxAge: 3600))
    let rows: [(created: Int, expires: Int?, policy: SignaturePolicy, isFresh: Bool)] = [
      (-300, nil, plain, true), (-301, nil, plain, false), (300, nil, plain, true), (301, nil, plain, false),
      (-9, 0, plain, true), (-9, -1, plain, false), (-301, 99, plain, false), (-301, nil, upload, false),
      (-3600, 99, upload, true), (-3601, 99, upload, false), (-400, -1, upload, false), (301, 999, upload, false),
    ]
    for row in rows {
      let request = try payment.signed(created: now + row.created, expires: row.expires.map { now + $0 })
      #expect(request.judged(row.policy) == (row.isFresh ? "pass" : "signature_stale"), "\(row)")
    }
    #expect(try Freshness(created: now + 86400, expires: nil, policy: plain, now: now).isAhead)
    #expect(throws: Refusal.self) { try Freshness(created: now + 86401, expires: nil, policy: plain, now: now) }
  }

  @Test(arguments: [("hmac-sha256", "pass"), ("ed25519", "signature_invalid"), ("none", "signature_invalid")])
  func theKeyDecidesTheAlgorithm(name: String, outcome: String) throws {
    let request = SampleRequest().declaring(required, parameters + ";alg=\"\(name)\"")
    let mac = try request.base().withBytes { SampleRequest.key.mac($0).array }
    #expect(request.setting("Signature", SignatureDraft.signatureField(mac)).judged() == outcome)
  }

  @Test func prefersItsOwnLabelAcrossLines() throws {
    var request = try payment.signed()
    request.fields.insert(contentsOf: [("Signature-Input", #"cdn=("@status")"#), ("Signature", "cdn=:AAAA:")], at: 0)
    #expect(request.judged() == "pass")
  }

  @Test func policyLimitsKeysAndAlgorithms() {
    func outcome(_ policy: SignaturePolicy, _ id: Bytes, device: Bool) -> String {
      SampleRequest.outcome { try policy.checkAllowed(keyID: id, isDeviceKey: device, algorithm: .ed25519) }
    }
    #expect(outcome(SignaturePolicy(), "a", device: false) == "pass")
    #expect(outcome(SignaturePolicy(keys: ["a"]), "a", device: false) == "pass")
    #expect(outcome(SignaturePolicy(keys: ["devices"]), "a", device: true) == "pass")
    #expect(outcome(SignaturePolicy(keys: ["a"]), "a", device: true) == "key_not_allowed")
    #expect(outcome(SignaturePolicy(keys: ["devices"]), "devices", device: false) == "key_not_allowed")
    #expect(outcome(SignaturePolicy(algorithms: [.mlDSA65]), "a", device: true) == "key_not_allowed")
  }

  @Test func componentValues() throws {
    let request = SampleRequest(
      target: "/a%2fb?x=one+two%2B~&caf%c3%a9=&r=1&r=2", authority: "API.Example.com:443",
      fields: [("Priority", "u=1,   i"), ("Priority", "z=(a   b)"), ("Empty", "")])
    let expected = [
      #""@authority""#: "api.example.com", #""@scheme""#: "https", #""@path""#: "/a%2fb", #""empty""#: "",
      #""@request-target""#: request.target, #""@target-uri""#: "https://API.Example.com:443" + request.target,
      #""@query-param";name="x""#: "one%20two%2B%7E", #""host""#: "API.Example.com:443",
      #""priority""#: "u=1,   i, z=(a   b)", #""priority";sf"#: "u=1, i, z=(a b)", #""priority";key="i""#: "?1",
      #""priority";key="z""#: "(a b)", #""priority";bs"#: ":dT0xLCAgIGk=:, :ej0oYSAgIGIp:",
    ]
    for (component, value) in expected { #expect(try request.value(of: component) == value) }
    #expect(try SampleRequest(target: "/").value(of: #""@query""#) == "?")
    #expect(
      try request.declaring(#" "@query-param"; name="caf%C3%A9" "#, ";a=01;b=?1").base()
        == "\"@query-param\";name=\"caf%C3%A9\": \n\"@signature-params\": (\"@query-param\";name=\"caf%C3%A9\");a=1;b")
    for absent in [#""@query-param";name="r""#, #""@query-param";name="y""#, #""priority";key="q""#, #""date""#] {
      let declared = request.declaring(required + " " + absent)
      let mac = try declared.base().withBytes { SampleRequest.key.mac($0).array }
      #expect(declared.setting("Signature", SignatureDraft.signatureField(mac)).judged() == "signature_invalid")
    }
  }

  @Test func aDraftRefusesWhatWouldForgeALine() {
    #expect(throws: Refusal.self) { try payment.setting("Content-Type", "a\n\"b\": c").signed() }
    #expect(throws: Refusal.self) { try SampleRequest(target: "/a\nb").signed() }
    #expect(throws: Refusal.self) { try payment.signed(created: .max) }
  }

  @Test func mutatedRequestsNeverTrapAndPassOnlyWithTheSameBase() throws {
    let good = try payment.signed()
    let elaborate = good.declaring(
      required + #" "content-digest";key="sha-256" "@query-param";name="to" "content-type";bs"#)
    var mutator = SeededMutator(state: 9421)
    var seen: Set<String> = []
    for round in 0..<3000 {
      var request = round % 2 == 0 ? good : elaborate
      let index = mutator.number(below: request.fields.count + 1)
      if index == request.fields.count {
        request.target = mutator.mutate(request.target)
      } else {
        request.fields[index].1 = mutator.mutate(request.fields[index].1)
      }
      let outcome = request.judged()
      seen.insert(outcome)
      if outcome == "pass" { #expect(try request.base() == good.base()) }
    }
    #expect(seen.isSuperset(of: ["signature_malformed", "signature_incomplete", "signature_invalid"]))
  }
}
