import Checks
import HTTP
import Model
import SealwickWire

/// The checks, in the order in which every request meets them.
package enum Step: UInt8, CaseIterable, Sendable {
  case route
  /// The listener, the address and the certificate.
  case fence
  case transport
  case addressLimit
  case monitoredAddressLimit
  case preflight
  case appVersion
  /// No check, but the wait for a share of the processor.
  case turn
  case signature
  case keyStanding
  case monitoredDeviceLimit
  /// The key's rate limits, the nonce and the assertion's counter, used up in one step.
  case claim
  case attestation
  case token
  /// And the route's claim rules.
  case scopes
  /// Whether the token's user is frozen, and their link to the device.
  case user
  case stepUp
  case userLimit
  case monitoredUserLimit
  case digest
  case monitoredFlags
  case seal

  var next: Step? { Step(rawValue: rawValue + 1) }
}

/// Decides whether one request may go on. It does no I/O: it runs the steps until one needs something, and a driver
/// fetches that and calls `advance` again. It keeps its memory from one request to the next.
package struct Admission: ~Copyable {
  package enum Outcome: ~Copyable {
    case need(Question)
    case refuse(Rejection)
    case admit(Admitted)
  }

  /// What the steps have found so far.
  package private(set) var facts: Facts
  /// Nil when no step is left.
  package private(set) var step: Step?
  private var rules: Rulebook
  private var token = TokenStep()
  private var workspace: Workspace?
  /// Read only where the verdict has a failure, so it is never cleared.
  private var details = InlineArray<6, Literal>(repeating: "")
  /// Read only where the signature has failed.
  private var claimedKeyText = ByteBuffer()

  package init(under rules: Rulebook) {
    self.rules = rules
    facts = Facts(Arrival(), route: rules.unrouted)
  }

  package mutating func begin(_ arrival: Arrival, under rules: Rulebook) {
    if self.rules !== rules { self.rules = rules }
    facts = Facts(arrival, route: rules.unrouted)
    facts.isOpen = true
    step = .route
  }

  /// `answer` is for the last question. After a refusal it can go on, to find what else is wrong, but never admits.
  package mutating func advance(given answer: Answer?, for request: borrowing RequestHead, now: Int) -> Outcome {
    var isResuming = answer != nil
    while let current = step {
      step = current.next
      guard applies(current, to: request) else { continue }
      do throws(Failure) {
        // Two calls, so that the steps which have asked nothing copy no answer.
        if let question = try exchange(&isResuming, with: false)
          ? run(current, given: answer, for: request, now: now) : run(current, given: nil, for: request, now: now)
        {
          step = current
          return .need(question)
        }
      } catch {
        if !applyMode(to: error) { return .refuse(reject(error, at: current)) }
      }
    }
    guard facts.isOpen else { return .refuse(Rejection(refusal: .alreadyDecided, step: nil)) }
    facts.isOpen = false
    return .admit(Admitted(facts, token: token.verified, workspace: workspace))
  }

  /// Whether a step has anything to judge. A step that has asked a question still applies when the answer comes.
  @inline(__always) private func applies(_ step: Step, to request: borrowing RequestHead) -> Bool {
    switch step {
    case .route, .preflight: true
    case .fence: facts.route.fence != nil
    case .transport: facts.route.requiresPostQuantum
    case .addressLimit: facts.route.addressLimit != nil
    case .monitoredAddressLimit: facts.route.monitoredLimits.kinds.contains(.address)
    case .monitoredDeviceLimit: facts.route.monitoredLimits.kinds.contains(.device)
    case .monitoredUserLimit: facts.route.monitoredLimits.kinds.contains(.user) && facts.verdict[.token] == .pass
    case .appVersion: !facts.route.minimumVersions.isEmpty
    case .turn: TurnStep.applies(to: request, facts: facts)
    case .signature: facts.modes.signature != .off
    // A signature from the future is refused whatever its key's state, but first uses up its nonce.
    case .keyStanding: facts.key != nil && !facts.isDatedAhead
    case .claim: facts.key != nil
    case .attestation: facts.key != nil && facts.modes.attestation != .off
    case .token: facts.modes.token != .off
    case .scopes: token.mayBeUsed
    case .user: facts.verdict[.token] == .pass && (rules.users != nil || token.isFrozen || facts.key?.use != nil)
    case .stepUp: facts.modes.stepUp != .off
    case .userLimit: facts.verdict[.token] == .pass && facts.route.userLimit != nil
    // A body that no signature vouches for is not held, so it streams, unless it is a report.
    case .digest: facts.verdict[.signature] == .pass || facts.route.endpoint == .report
    case .monitoredFlags: facts.modes.signature == .monitor && facts.verdict[.signature] == .pass
    case .seal: facts.route.seal == .enforce || request.fields.has(.sealwickSealed)
    }
  }

  /// Returns what the step needs, or nil once it has passed.
  @inline(__always) private mutating func run(
    _ step: Step, given answer: Answer?, for request: borrowing RequestHead, now: Int
  )
    throws(Failure) -> Question?
  {
    switch step {
    case .route: try findRoute(of: request)
    case .fence: return try checkFence(given: answer)
    case .transport: try checkTransport()
    case .addressLimit: return try limit(.address(facts.arrival.client), to: facts.route.addressLimit, given: answer)
    case .preflight: letPreflightPass(request)
    case .monitoredAddressLimit:
      return MonitoredLimitStep.run(.address, of: .address(facts.arrival.client), given: answer, facts: &facts)
    case .monitoredDeviceLimit:
      return MonitoredLimitStep.run(.device, of: facts.key.map { .device($0) }, given: answer, facts: &facts)
    case .monitoredUserLimit: return MonitoredLimitStep.run(.user, of: limitedUser, given: answer, facts: &facts)
    case .appVersion: try checkAppVersion()
    case .turn: return try TurnStep.run(request, given: answer, facts: &facts, rules: rules)
    case .signature: return try verifySignature(of: request, given: answer, now: now)
    case .keyStanding: try checkKeyStanding(now: now)
    case .claim: return try claim(for: request, given: answer, now: now)
    case .attestation: try judgeAttestation(of: request)
    case .token: return try token.run(request, given: answer, facts: facts, rules: rules, now: now)
    case .scopes: try checkScopes()
    case .user: return try UserStep.run(token, given: answer, facts: facts, rules: rules)
    case .stepUp:
      return try StepUpStep.run(
        request, given: answer, user: user, signature: workspace, facts: &facts, rules: rules, now: now)
    case .userLimit: return try limitUser(given: answer)
    case .digest: return try checkDigest(of: request, given: answer)
    case .monitoredFlags: try monitorFlags()
    case .seal: return try unseal(request, given: answer)
    }
    return nil
  }

  /// Records a failure in the verdict, and returns whether the request goes on all the same.
  private mutating func applyMode(to failure: Failure) -> Bool {
    if let check = failure.check {
      facts.withdrawApproval()
      facts.verdict[check] = .failed(failure.refusal.code)
      details[check.rawValue] = failure.refusal.detail
      if check == .signature { keepClaimedKey() }
    }
    if failure.cause == .storeDown, facts.route.passesOnStoreError, failure.check != .stepUp {
      // The user's limit comes after the approval, which never passes without the store.
      if facts.approval != nil, !applyMode(to: Failure(failure.refusal, in: .stepUp, cause: .storeDown)) {
        return false
      }
      facts.hasPassedWithoutStore = true
      return true
    }
    guard let check = failure.check else {
      // A rate limit that cannot be counted stops neither a monitored route nor an endpoint that needs no store.
      return failure.cause == .storeDown
        && (facts.modes.strictest == .monitor || facts.route.endpoint?.needsStore == false)
    }
    facts.shortfalls.note(failure, in: check)
    switch facts.modes[check] {
    case .monitor: return true
    case .optional: return failure.cause == .absent
    case .enforce, .off: return false
    }
  }

  /// The workspace may be gone before the request is logged.
  private mutating func keepClaimedKey() {
    claimedKeyText.removeAll()
    if let workspace { claimedKeyText.append(workspace.signature.keyID) }
  }

  private mutating func reject(_ failure: Failure, at step: Step) -> Rejection {
    // The body that was signed never arrived, so a forged one must not cost its sender the nonce.
    let receipt = step == .digest ? facts.receipt.take() : nil
    facts.isOpen = false
    if step == .route { self.step = nil }
    return Rejection(
      refusal: failure.refusal, step: step, check: failure.check, retryAfter: failure.retryAfter, unspent: receipt)
  }

  // MARK: The steps

  private mutating func findRoute(of request: borrowing RequestHead) throws(Failure) {
    facts.app = rules.appField.app(of: request)
    if let flaw = facts.arrival.flaw { throw Failure(flaw) }
    do {
      facts.enter(try rules.route(for: request, purpose: facts.arrival.purpose))
      try facts.arrival.purpose.check(facts.route)
    } catch {
      throw Failure(error)
    }
    // There only a step-up key needs a token, and the endpoint says so itself.
    if facts.route.endpoint == .addKey, !request.fields.has(.authorization) { facts.ignoreToken() }
    guard !facts.route.shares.isEmpty else { return }
    let caller = caller(of: request)
    facts.applyShares(to: caller)
  }

  private func checkAppVersion() throws(Failure) {
    if let refusal = facts.app.withBytes(facts.route.minimumVersions.refusal) { throw Failure(refusal) }
  }

  private mutating func checkFence(given answer: Answer?) throws(Failure) -> Question? {
    guard let fence = facts.route.fence else { return nil }
    if fence.needsEntrance, answer == nil { return .entrance }
    do { facts.certificateName = try fence.check(facts.arrival.client, at: answer?.entrance ?? Entrance()) } catch {
      throw Failure(error)
    }
    return nil
  }

  private func checkTransport() throws(Failure) {
    if facts.arrival.isPostQuantum { return }
    throw Failure(Refusal(.postQuantumRequired, "This route needs TLS with the group X25519MLKEM768."))
  }

  private func limit(_ subject: Question.Subject, to limit: RateLimit?, given answer: Answer?) throws(Failure)
    -> Question?
  {
    guard let limit else { return nil }
    switch answer?.limit {
    case nil: return .limit(limit, of: subject)
    case .allowed: return nil
    case .limited(let seconds): throw Failure(.rateLimited, retryAfter: seconds)
    case .unavailable: throw Failure(.storeUnavailable, cause: .storeDown)
    }
  }

  private mutating func letPreflightPass(_ request: borrowing RequestHead) {
    let isAnswered = facts.route.answersPreflights && facts.arrival.purpose == .delivery
    facts.isUncheckedPreflight = (facts.route.passesPreflights || isAnswered) && request.isPreflight
    if facts.isUncheckedPreflight { step = .seal } else { facts.hasReachedChecks = true }
  }

  private mutating func verifySignature(of request: borrowing RequestHead, given answer: Answer?, now: Int)
    throws(Failure) -> Question?
  {
    let workspace = workspace ?? rules.workspaces.take()
    self.workspace = workspace
    return try workspace.signature.run(request, given: answer, facts: &facts, token: &token, rules: rules, now: now)
  }

  private mutating func checkKeyStanding(now: Int) throws(Failure) {
    guard let key = facts.key else { return }
    do {
      try facts.route.checkStanding(of: key, judgingFlags: facts.modes.signature != .monitor, now: now)
    } catch {
      facts.refusedKey = facts.key.take()
      throw Failure(error, in: .signature)
    }
    facts.verdict[.signature] = .pass
  }

  private mutating func claim(for request: borrowing RequestHead, given answer: Answer?, now: Int) throws(Failure)
    -> Question?
  {
    guard let key = facts.key, let workspace else { throw Failure(SignatureCheck.missing) }
    guard let answer else {
      return .claim(
        ClaimStep.claim(by: key, signed: workspace.signature, for: request, facts: &facts, rules: rules, now: now))
    }
    try ClaimStep.judge(answer.claim, for: request, facts: &facts)
    return nil
  }

  /// The assertion was verified before the claim, which needed its counter.
  private mutating func judgeAttestation(of request: borrowing RequestHead) throws(Failure) {
    if let refusal = facts.attestationRefusal {
      throw Failure(refusal, in: .appAttest, cause: facts.route.lacksAttestation(refusal, request) ? .absent : .wrong)
    }
    switch facts.unclaimedCounter {
    case nil: facts.verdict[.appAttest] = .pass
    case .storeDown: throw Failure(.storeUnavailable, in: .appAttest, cause: .storeDown)
    // Only `monitor` comes this far after a claim has failed, and the nonce's result says why it did.
    case .wrong, .absent: break
    }
  }

  private mutating func checkScopes() throws(Failure) {
    guard let verified = token.verified else { return }
    do { try facts.route.token.checkRights(of: verified) } catch { throw Failure(error, in: .token) }
    if facts.verdict[.token] == .skipped { facts.verdict[.token] = .pass }
  }

  private var limitedUser: Question.Subject? { token.verified?.user.map { .user($0) } }

  private func limitUser(given answer: Answer?) throws(Failure) -> Question? {
    guard let user = limitedUser else { return nil }
    return try limit(user, to: facts.route.userLimit, given: answer)
  }

  private mutating func checkDigest(of request: borrowing RequestHead, given answer: Answer?) throws(Failure)
    -> Question?
  {
    guard let workspace else { throw Failure(SignatureCheck.missing) }
    return try workspace.signature.checkDigest(of: request, given: answer, facts: &facts, rules: rules)
  }

  /// `monitor` notes a flag only after the other checks. A signature that had failed sooner would make the device's
  /// own token look stolen, and so refuse the request after all.
  private func monitorFlags() throws(Failure) {
    if let key = facts.key, let refusal = facts.route.flagRefusal(of: key) { throw Failure(refusal, in: .signature) }
  }

  private mutating func unseal(_ request: borrowing RequestHead, given answer: Answer?) throws(Failure) -> Question? {
    do { return try SealStep.run(request, given: answer, facts: &facts, keys: rules.sealKeys) } catch {
      throw Failure(error)
    }
  }

  // MARK: For drivers

  /// `request` must not have been rewritten for the upstream yet.
  package func caller(of request: borrowing RequestHead) -> Caller {
    facts.caller ?? rules.callers.caller(of: request, facts: facts, token: token.verified)
  }

  /// Takes the next piece of a body that was asked for. If it throws, stop, and give that as the answer.
  package func inspect(_ piece: Bytes) throws(Refusal) {
    guard let workspace else { throw .bodyTooLarge }
    try workspace.signature.body.inspect(piece)
  }

  /// Gives up the claim of a request of which nothing went upstream, so that its sender can try again.
  package mutating func takeReceipt() -> ClaimReceipt? { facts.receipt.take() }

  /// Why a check failed, whatever its mode.
  package func detail(of check: Check) -> Literal? { facts.verdict[check].isFailure ? details[check.rawValue] : nil }

  /// The key that a signature named, if it did not pass. Otherwise it is empty.
  package var claimedKey: Bytes { facts.verdict[.signature].isFailure ? claimedKeyText.bytes : "" }

  /// Set once a token's own signature and times are right, even if it is refused for another reason.
  package var user: UserName? { token.verified?.user }

  package var grant: Grant? { Grant(facts, token: token.mayBeUsed ? token.verified.map(TokenIdentity.init) : nil) }

  /// The text that the signature should have signed, and the time that it names.
  package var signed: (base: String?, created: Int?) { workspace?.signature.shown ?? (nil, nil) }

  /// The text that an approval should have signed, on a route with step-up.
  package func approvalText(of request: borrowing RequestHead) -> String? {
    guard facts.modes.stepUp != .off else { return nil }
    return StepUpStep.text(of: request, signature: workspace, facts: facts).map { String(decoding: $0, as: UTF8.self) }
  }

  /// Call once an `Admitted` has been used, so that a request which waits for its upstream holds no buffers.
  package mutating func returnWorkspace() { if let used = workspace.take() { rules.workspaces.putBack(used) } }

  package mutating func end() {
    returnWorkspace()
    step = nil
    token = TokenStep()
    facts.forget()
  }
}
