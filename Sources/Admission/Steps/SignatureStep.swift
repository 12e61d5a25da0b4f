import Checks
import HTTP
import Model
import SealwickWire

/// Reads a signature in either scheme, finds its key and verifies it. Later it checks the body that was signed.
struct SignatureStep: ~Copyable {
  private enum Stage {
    case unread
    /// `X-Signature` signs the body's hash, and an enrolment is signed by the key in its body.
    case awaitingBody
    /// In the order in which an `X-Signature` request tries them.
    case byID, byShortID, awaitingUser, byUser, byDefault
    case enrolling
  }

  private enum Progress {
    case need(Question)
    case found(KeyRecord)
  }

  var body = BodyCheck()
  private(set) var enrolment: EnrolmentRequest?
  private var rfc9421 = SignatureCheck()
  private var xSignature = XSignatureCheck()
  private var usesXSignature: Bool = false
  private var hasAssertion: Bool = false
  private var stage: Stage = .unread
  /// The public key for which a turn has been asked.
  private var keyAwaitingTurn: KeyRecord?
  private var hasTurn: Bool = false

  var freshness: Freshness { usesXSignature ? xSignature.freshness : rfc9421.freshness }
  var base: Bytes { usesXSignature ? xSignature.base : rfc9421.base }
  var nonce: Bytes { usesXSignature ? xSignature.nonce : rfc9421.nonce }
  var keyID: Bytes { usesXSignature ? xSignature.keyID ?? "" : rfc9421.keyID }
  var shown: (base: String?, created: Int?) {
    (base.isEmpty ? nil : base.string, usesXSignature ? xSignature.created : rfc9421.created)
  }

  func covers(_ name: Bytes, inAnyForm: Bool) -> Bool { rfc9421.covers(name, inAnyForm: inAnyForm) }

  mutating func reset() {
    stage = .unread
    hasTurn = false
    if keyAwaitingTurn != nil { keyAwaitingTurn = nil }
    body.reset()
    if enrolment != nil { enrolment = nil }
  }

  /// Sets `facts.key` once the signature has verified.
  mutating func run(
    _ request: borrowing RequestHead, given answer: Answer?, facts: inout Facts, token: inout TokenStep,
    rules: Rulebook, now: Int
  ) throws(Failure) -> Question? {
    let hasWaited: Bool = keyAwaitingTurn == nil ? false : try TurnStep.hasWaited(answer)
    do throws(Refusal) {
      let progress: Progress
      if let record = keyAwaitingTurn.take() {
        hasTurn = true
        progress =
          hasWaited
          ? try findKeyAgain(of: request, facts: facts, token: &token, rules: rules, now: now) : .found(record)
      } else {
        progress = try findKey(of: request, given: answer, facts: &facts, token: &token, rules: rules, now: now)
      }
      switch progress {
      case .need(let question): return question
      case .found(let record):
        if case .publicKey = record.key, facts.arrival.turnTaking != .never {
          guard hasTurn else {
            keyAwaitingTurn = record
            return .turn(cost: usesXSignature ? xSignature.readingCount : 1)
          }
          facts.hasTakenTurn = true
        }
        if usesXSignature { try xSignature.verify(with: record.key) } else { try rfc9421.verify(with: record.key) }
        facts.key = record
        facts.isDatedAhead = freshness.isAhead
        return nil
      }
    } catch {
      // An enrolment that was changed on the way is reported as that, not as a wrong key.
      if error.code == .digestMismatch { throw Failure(error, in: .digest) }
      // In the order of refusals, stale comes after incomplete and before the key.
      let isStale = facts.scheme != .none && freshness.isAhead && error.code != .signatureIncomplete
      let refusal = isStale ? Freshness.ahead : error
      throw Failure(refusal, in: .signature, cause: refusal.code == .signatureMissing ? .absent : .wrong)
    }
  }

  mutating func checkDigest(
    of request: borrowing RequestHead, given answer: Answer?, facts: inout Facts, rules: Rulebook
  )
    throws(Failure) -> Question?
  {
    do throws(Refusal) {
      if let answer {
        _ = try body.whole(in: answer)
      } else if !body.hasBegun, let question = try beginBody(of: request, facts: facts, rules: rules) {
        if let obstacle = body.digest.obstacle { throw obstacle }
        return question
      }
      try body.digest.finish()
    } catch {
      throw Failure(error, in: error.code == .signatureIncomplete ? .signature : .digest)
    }
    let isSkipped = body.isSkipped || (facts.scheme == .xSignature && !xSignature.coversBody)
    facts.verdict[.digest] = isSkipped ? .skipped : .pass
    return nil
  }

  private mutating func beginBody(of request: borrowing RequestHead, facts: borrowing Facts, rules: Rulebook)
    throws(Refusal) -> Question?
  {
    try body.begin(
      request, facts: facts, isCovered: facts.scheme != .rfc9421 || rfc9421.coversContentDigest,
      inMemory: facts.scheme == .xSignature && xSignature.wantsBody ? XSignatureCheck.maximumJSONLength : 0,
      rules: rules)
  }

  private mutating func findKey(
    of request: borrowing RequestHead, given answer: Answer?, facts: inout Facts, token: inout TokenStep,
    rules: Rulebook, now: Int
  ) throws(Refusal) -> Progress {
    switch stage {
    case .unread:
      try read(request, facts: &facts, now: now)
      guard usesXSignature || facts.route.endpoint == .enrol else { return lookUp(.byID, rules: rules) }
      stage = .awaitingBody
      if let question = try beginBody(of: request, facts: facts, rules: rules) { return .need(question) }
      return try findKey(of: request, given: .body(""), facts: &facts, token: &token, rules: rules, now: now)
    case .awaitingBody:
      let content = try body.whole(in: answer ?? .unavailable)
      guard usesXSignature else { return try readEnrolment(content ?? "") }
      if let created = xSignature.created { facts.noteSkew(created: created, now: now) }
      try xSignature.bodyArrived(
        sha256: body.hasher.finish(), length: body.count, body: content, policy: facts.route.signature, now: now)
      if xSignature.keyID != nil { return lookUp(.byID, rules: rules) }
      return try findKeyOfUser(of: request, given: nil, facts: facts, token: &token, rules: rules, now: now)
    case .awaitingUser:
      return try findKeyOfUser(of: request, given: answer, facts: facts, token: &token, rules: rules, now: now)
    case .byID, .byShortID, .byUser, .byDefault, .enrolling:
      return try take(answer?.key ?? .unavailable, facts: &facts, rules: rules)
    }
  }

  /// During a wait the signature may have grown stale, or its key been revoked.
  private mutating func findKeyAgain(
    of request: borrowing RequestHead, facts: borrowing Facts, token: inout TokenStep, rules: Rulebook, now: Int
  ) throws(Refusal) -> Progress {
    try freshness.refuseIfOver(now: now)
    try token.verified?.checkTime(now: now)
    switch stage {
    case .enrolling: return .need(.key(.id(rfc9421.keyID)))
    case .byID, .byShortID: return lookUp(stage, rules: rules)
    default: return try findKeyOfUser(of: request, given: nil, facts: facts, token: &token, rules: rules, now: now)
    }
  }

  private mutating func read(_ request: borrowing RequestHead, facts: inout Facts, now: Int) throws(Refusal) {
    let policy = facts.route.signature
    usesXSignature = policy.scheme(of: request) == .xSignature
    hasAssertion = request.fields.has(.sealwickAssertion)
    if usesXSignature {
      try xSignature.read(request, policy: policy)
      facts.scheme = .xSignature
      return
    }
    defer { if rfc9421.expires == nil, let created = rfc9421.created { facts.noteSkew(created: created, now: now) } }
    try rfc9421.read(request, policy: policy, now: now)
    facts.scheme = .rfc9421
    facts.coversAuthorization = rfc9421.coversAuthorization
  }

  private mutating func readEnrolment(_ content: Bytes) throws(Refusal) -> Progress {
    try body.digest.finish()
    body.digest.removeAll()
    let request = try EnrolmentRequest(json: content)
    guard request.publicKey.keyID.withBytes({ $0 == rfc9421.keyID }) else {
      throw Refusal(.signatureInvalid, "Sign an enrolment with the key in its body, under that key's ID.")
    }
    // Anyone can make a key, so none may hold a nonce for a day. Enrolling twice is harmless.
    try freshness.refuseIfAhead()
    enrolment = request
    stage = .enrolling
    return .need(.key(.id(rfc9421.keyID)))
  }

  private mutating func lookUp(_ stage: Stage, rules: Rulebook) -> Progress {
    self.stage = stage
    let id = keyID
    if let fixed = stage == .byID ? rules.fixedKeys[id: id] : rules.fixedKeys[shortID: id] { return .found(fixed) }
    return .need(.key(stage != .byID ? .shortID(id) : hasAssertion ? .id(id) : .briefID(id)))
  }

  private mutating func findKeyOfUser(
    of request: borrowing RequestHead, given answer: Answer?, facts: borrowing Facts, token: inout TokenStep,
    rules: Rulebook, now: Int
  ) throws(Refusal) -> Progress {
    stage = .awaitingUser
    do {
      if let question = try token.verify(request, given: answer, route: facts.route, rules: rules, now: now) {
        return .need(question)
      }
    } catch {
      // The token names the key, so a client must hear that it needs a new token, not a new key.
      guard error.code == .tokenMissing else { throw error }
    }
    guard let user = token.verified?.user?.indexName else { return try lookUpDefault(of: facts.route, rules: rules) }
    stage = .byUser
    return .need(.key(.user(user)))
  }

  private mutating func lookUpDefault(of route: RoutePolicy, rules: Rulebook) throws(Refusal) -> Progress {
    guard let id = route.signature.defaultKey else { throw .keyUnknown }
    stage = .byDefault
    return id.withBytes { rules.fixedKeys[id: $0] }.map(Progress.found) ?? .need(.key(.defaultKey(id)))
  }

  private mutating func take(_ answer: KeyAnswer, facts: inout Facts, rules: Rulebook) throws(Refusal) -> Progress {
    switch answer {
    case .found(let record): return .found(stage == .enrolling ? try enrollingKey(stored: record) : record)
    case .unconfirmed(let record) where facts.route.passesOnStoreError:
      facts.isKeyUnconfirmed = true
      return .found(record)
    case .unavailable, .unconfirmed: throw .storeUnavailable
    case .unknown:
      switch stage {
      case .enrolling: return .found(try enrollingKey(stored: nil))
      case .byID where usesXSignature && xSignature.keyID?.count == 16: return lookUp(.byShortID, rules: rules)
      case .byUser: return try lookUpDefault(of: facts.route, rules: rules)
      default: throw .keyUnknown
      }
    }
  }

  /// A key that is enrolled already signs as its device, so that the device's token is accepted.
  private func enrollingKey(stored: KeyRecord?) throws(Refusal) -> KeyRecord {
    guard let offered = enrolment?.publicKey else { throw .keyUnknown }
    guard let stored, stored.kind == .device, case .publicKey(offered) = stored.key else {
      return KeyRecord(enrolling: offered)
    }
    return stored
  }
}
