import Addresses
import Admission
import Checks
import HTTP
import Model
import SealwickCrypto
import SealwickWire

/// A request that passes every check, the route that it meets and the world's answers, until a test changes one.
struct Scenario {
  enum Timing: CaseIterable {
    case atOnce
    /// Another request runs to its end on the same thread before each answer, and a second passes.
    case late
  }

  struct Result: Equatable {
    /// `admitted`, or the refusal's code.
    var outcome = ""
    var verdict = ""
    var questions: [String] = []
    var isClaimReleased = false
    var upstreamFields: [String] = []
    var plaintext: String?
    var wasWorthItsCost: Bool?
  }

  static let now = 1_800_000_000
  static let appID = "TEAMID1234.com.example.app"
  static let partner = SubjectName("partner.test", kind: .dns)!
  private static let secret = HMACKey(secret: Array(1...32))
  private static let phone = try! SimulatedDevice(appID: appID, environment: .production)
  private static let stepUpKey = try! PrivateKey.generate(.ecdsaP256)
  private static let deviceKey = try! PrivateKey.generate(.ecdsaP256)
  private static let sealKey = try! XWing.PrivateKey.generate()

  // The route.
  var modes = Modes(signature: .enforce, attestation: .enforce, token: .enforce)
  var passesOnStoreError = false
  var limitsDevices = false
  var monitorsLimits = false
  var shares = Shares()
  var seal = Mode.off
  var allowsRepeats = false
  var platforms: [Platform]?
  var fence = Fence()
  var hasCORS = false
  var claimRules: [ClaimRule] = []
  var issuers: [String]?
  var users: UserSettings?

  // The request.
  var method = "POST"
  var target = "/pay"
  var body = "amount=5"
  var bodyThatArrives: String?
  var isPostQuantum = true
  var isSigned = true
  var usesXSignature = false
  var usesPublicKey = false
  var isForged = false
  var created = now
  var isAsserted = true
  var isAssertionForged = false
  var isApproved = false
  var tokenClaims: String? = #""scope":"pay""#
  var tokenKeyID = "old"
  var isSealed = false
  var fields: [(String, String)] = []

  // The world.
  var turnTaking = TurnTaking.never
  /// If set, each turn is waited for, and this changes the world and the time meanwhile.
  var whileWaiting: ((inout Scenario, _ now: inout Int) -> Void)?
  var isRevoked = false
  var flags: [String] = []
  var links: [UserLink]?
  var keyKind = KeyRecord.Kind.issued
  /// Nil for an iPhone.
  var facts: PlatformFacts?
  var statusList: StatusList? = StatusList()
  /// By the question's name. The others get the answer that lets a request pass.
  var answers: [String: Answer] = [:]

  var key: KeyRecord {
    record(kind: keyKind, key: usesPublicKey ? .publicKey(Self.deviceKey.publicKey) : .hmac(Self.secret))
  }

  private func record(kind: KeyRecord.Kind, key: VerifyingKey, isBrief: Bool = false) -> KeyRecord {
    var device = StoredDevice(
      id: "d", keyID: "d", keyThumbprint: .init(), enrolledAt: 0, updatedAt: 0, attestation: facts?.stored, flags: flags
    )
    device.users = links
    let attested: AttestedKey? =
      facts != nil ? nil : AttestedKey(publicKey: Self.phone.publicKey, appID: Self.appID, environment: .production)
    return KeyRecord(
      StoredKey(
        id: "k", kind: kind, alg: key.algorithm.name.string, deviceID: "d", createdAt: 0,
        revokedAt: isRevoked ? 1 : nil),
      key: key,
      device: device,
      attestedKey: isBrief ? nil : attested, attestedApp: attested?.app)
  }

  func run(_ timing: Timing = .atOnce) throws -> Result {
    let issuer = try Issuer()
    let rules = try rulebook(issuer)
    return try run(under: rules, issuer: issuer) {
      guard timing == .late else { return 0 }
      var other = Scenario()
      other.target = "/pay?other"
      other.body = "another body"
      _ = try other.run(under: rules, issuer: issuer) { 0 }
      return 1
    }
  }

  func rulebook(_ issuer: Issuer) throws -> Rulebook {
    let limit = RateRule(rate: 1, burst: 1)
    var guards = Guards()
    guards.shares = shares
    if let rule = MinimumVersions.Rule(product: "Bank", version: "2") { guards.minimumVersions.set(rule) }
    let monitored = LimitKind.allCases.filter { _ in monitorsLimits }.map { ($0, RateRule(rate: 7, burst: 7)) }
    guards.fence = fence
    guards.signature = SignaturePolicy(
      mode: modes.signature, allowRepeats: allowsRepeats ? [method] : [], schemes: [.rfc9421, .xSignature])
    guards.appAttest.mode = modes.attestation
    guards.appAttest.platforms = platforms
    guards.token = TokenPolicy(mode: modes.token, scopes: ["pay"], claims: claimRules, issuers: issuers)
    guards.stepUp = modes.stepUp
    guards.seal = seal
    guards.refusedFlags = [.jailbreakDetected]
    guards.rateLimits.address = limit
    guards.rateLimits.device = limitsDevices ? limit : nil
    guards.rateLimits.user = limit
    guards.requiresPostQuantum = true
    guards.passesPreflights = !hasCORS
    guards.passesOnStoreError = passesOnStoreError
    guards.maxBody = 100
    var trust = Rulebook.Trust()
    trust.issuers = [issuer]
    trust.attestation = AttestationCheck(
      apple: AppAttestSettings(appIDs: [Self.appID]),
      android: (PlatformTests.android, PlatformTests.Listed(statusList)),
      debugTokens: DebugTokens([.init(PlatformTests.debugToken, expiresAt: nil)]))
    trust.sealKeys = ["s": Self.sealKey]
    let routes = Rulebook.Routes(
      router: Router(try RouteTable([RouteEntry("/pay")]), traits: NoTraits()),
      configured: [
        RoutePolicy(
          index: 0, guards: guards, scope: .route("pay"), answersPreflights: hasCORS,
          monitoredLimits: MonitoredLimits(Dictionary(uniqueKeysWithValues: monitored), route: "pay"))
      ],
      endpoints: [],
      unrouted: RoutePolicy(index: 1, guards: Guards(), scope: .wellKnown))
    return Rulebook(routes: routes, trust: trust, sealedBodyLimit: 100, users: users)
  }

  /// `wait` runs before each answer, and returns the seconds that have passed.
  private func run(under rules: Rulebook, issuer: Issuer, wait: () throws -> Int) throws -> Result {
    var head = RequestHead()
    let content = try fill(&head)
    var admission = Admission(under: rules)
    admission.begin(Arrival(isPostQuantum: isPostQuantum, turnTaking: turnTaking), under: rules)
    defer { admission.end() }
    var result = Result()
    var answer: Answer?
    var now = Self.now
    var world = self
    try content.withBytes { content in
      while result.outcome.isEmpty {
        switch admission.advance(given: answer, for: head, now: now) {
        case .need(let question):
          let name = Self.name(of: question)
          let isFirst = !result.questions.contains(name)
          result.questions.append(name)
          now += try wait()
          if name == "turn" { whileWaiting?(&world, &now) }
          answer = world.answers[name] ?? world.goodAnswer(to: question, body: content, issuer: issuer)
          guard name == "body", isFirst else { continue }
          do throws(Refusal) { try admission.inspect(content) } catch { answer = .bodyNotHeld(error) }
        case .refuse(let rejection):
          result.outcome = rejection.refusal.code.name.string
          result.wasWorthItsCost = admission.facts.wasWorthItsCost(refusal: rejection.refusal.code)
          result.isClaimReleased = rejection.unspent != nil
        case .admit(let admitted):
          result.outcome = admitted.isPreflightToAnswer ? "answered" : "admitted"
          result.wasWorthItsCost = admission.facts.wasWorthItsCost(refusal: nil)
          var added = Fields()
          admitted.addVerdict(to: &added)
          result.upstreamFields = added.indices.map { added[$0].name.string }
          result.plaintext = admitted.opened?.plaintext.map { String(decoding: $0, as: UTF8.self) }
        }
      }
    }
    result.verdict = Check.allCases.filter { $0 != .stepUp || modes.stepUp != .off }
      .map { admission.facts.verdict[$0].name.string }.joined(separator: " ")
    return result
  }

  func goodAnswer(to question: Question, body: Bytes, issuer: Issuer) -> Answer {
    switch question {
    case .entrance: return .entrance(Entrance(listener: "partners", certificateNames: [Self.partner]))
    case .limit: return .limit(.allowed)
    case .key(.stepUp) where isApproved:
      return .key(.found(record(kind: .stepUp, key: .publicKey(Self.stepUpKey.publicKey))))
    case .key(.briefID): return .key(.found(record(kind: keyKind, key: key.key, isBrief: true)))
    case .key: return .key(.found(key))
    case .claim: return .claim(.fresh(ClaimReceipt()))
    case .standing: return .standing(.boundToPresenter)
    case .link: return .link(.linked)
    case .body: return .body(body)
    case .turn: return .turn(hasWaited: whileWaiting != nil)
    case .tokenKeys:
      issuer.hasRefreshed = true
      return .tokenKeys
    }
  }

  private static func name(of question: Question) -> String {
    switch question {
    case .entrance: "entrance"
    case .limit(let limit, _) where limit.rule.rate == 7: "monitored"
    case .limit(_, of: .device): "device"
    case .limit(_, of: .address): "address"
    case .limit(_, of: .user): "user"
    case .key: "key"
    case .claim(let claim): "claim" + (claim.nonce == nil ? " without a nonce" : "")
    case .tokenKeys: "keys"
    case .standing: "standing"
    case .link: "link"
    case .body: "body"
    case .turn: "turn"
    }
  }

  /// Returns the body that arrives.
  func fill(_ head: inout RequestHead) throws -> [UInt8] {
    var lines = fields
    var content = Array(body.utf8)
    if let tokenClaims { lines.append(("authorization", "Bearer " + token(tokenClaims))) }
    if isSealed {
      var sender = try HPKE.Sender(to: Self.sealKey.publicKey, info: Sealing.info)
      content = try content.withBytes { plain in try "\(method) \(target)".withBytes { try sender.seal(plain, aad: $0) }
      }
      lines.append(
        ("sealwick-sealed", try Sealing.RequestHeader(keyID: "s", encapsulation: sender.encapsulation).value()))
    }
    if isSigned {
      let base = usesXSignature ? signWithXSignature(&lines, content) : sign(&lines, content)
      if isApproved {
        let text = StepUpFormat.approvalText(
          method: method, authority: "api.example.com", target: target, headers: lines,
          baseHash: SHA256.hash(text: base).array)
        lines.append(("sealwick-step-up", StepUpFormat.approvalField(try Self.stepUpKey.sign(array: text))))
      }
      var phone = Self.phone
      let asserted = isAssertionForged ? "other" : base
      if isAsserted {
        lines.append(("sealwick-assertion", try asserted.withBytes { try phone.assertionHeader(signatureBase: $0) }))
      }
    }
    head = RequestHead(method: method, target: target, authority: "api.example.com", fields: lines)
    if let bodyThatArrives { content = Array(bodyThatArrives.utf8) }
    head.bodyLength = content.isEmpty ? .none : .exactly(content.count)
    return content
  }

  private func mac(_ text: String, _ alphabet: Base64.Form) -> String {
    Base64.encode((isForged ? "other" : text).withBytes { Self.secret.mac($0).array }, alphabet)
  }

  private func sign(_ lines: inout [(String, String)], _ content: [UInt8]) -> String {
    lines.append(("content-digest", "sha-256=:\(Base64.encode(SHA256.hash(array: content).array)):"))
    let covered =
      [("@method", method), ("@target-uri", "https://api.example.com" + target)] + lines.dropFirst(fields.count)
    let names = covered.map { "\"\($0.0)\"" }.joined(separator: " ")
    let input = "(\(names));created=\(created);nonce=\"0123456789abcdef\";keyid=\"k\""
    let base = (covered + [("@signature-params", input)]).map { "\"\($0.0)\": \($0.1)" }.joined(separator: "\n")
    let signature =
      usesPublicKey
      ? Base64.encode(try! Self.deviceKey.sign(array: Array((isForged ? "other" : base).utf8))) : mac(base, .standard)
    lines += [("signature-input", "sealwick=" + input), ("signature", "sealwick=:\(signature):")]
    return base
  }

  private func signWithXSignature(_ lines: inout [(String, String)], _ content: [UInt8]) -> String {
    let base = "\(created)\n0123456789abcdef\n\(method)\n\(target)\n\(SHA256.hash(array: content).hex)"
    lines += [("x-timestamp", "\(created)"), ("x-nonce", "0123456789abcdef"), ("x-signature", mac(base, .url))]
    return base
  }

  private func token(_ claims: String) -> String {
    let parts = [
      #"{"alg":"HS256","kid":"\#(tokenKeyID)"}"#,
      #"{"iss":"i","aud":"a","sub":"u","exp":\#(Self.now + 600),\#(claims)}"#,
    ]
    let signed = parts.map { Base64.encode(Array($0.utf8), .url) }.joined(separator: ".")
    return signed + "." + Base64.encode(signed.withBytes { Self.secret.mac($0).array }, .url)
  }
}

/// Has the key `old`, and after a refresh `new` too.
final class Issuer: TokenVerifying {
  let name = TokenSettings.defaultName
  let issuer = "i"
  var hasRefreshed = false
  private let sets: [TokenKeys]

  init() throws {
    sets = try [["old"], ["old", "new"]].map { names in
      let keys = names.map { #"{"kty":"oct","kid":"\#($0)","k":"\#(Base64.encode(Array(1...32), .url))"}"# }
      return try #"{"keys":[\#(keys.joined(separator: ","))]}"#.withBytes { try TokenKeys(jwks: $0) }
    }
  }

  func knows(_ text: Bytes) -> Bool { false }

  func verify(_ text: Bytes, now: Int) throws(Refusal) -> VerifiedToken {
    var settings = TokenSettings(issuer: issuer, audiences: ["a"], bind: true)
    settings.keptClaims = [ClaimName("scope")]
    return try Token.verify(text, keys: sets[hasRefreshed ? 1 : 0], settings: settings, now: now)
  }
}

private final class NoTraits: RouteTraits {
  func takesPreflights(_ route: Int) -> Bool { false }
  func isHarmless(_ route: Int, beside literal: Int?) -> Bool { false }
}
