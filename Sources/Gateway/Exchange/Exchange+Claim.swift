import Checks
import HTTP
import SealwickCrypto
import SealwickWire
import Store

extension Exchange {
  /// Uses up the key's rate limits, the nonce and the assertion's counter in one step.
  func claim(with key: KeyRecord) {
    let freshness = freshness
    let allowsRepeats = route.signature.allowsRepeats(of: request.method)
    var counter: UInt32?
    if !freshness.isAhead {
      state.verdict[.signature] = .pass
      do { counter = try verifyAssertion(of: key) } catch { state.assertionRefusal = error }
    }
    guard rehearsal == nil else { return claimAnswered(.fresh(ClaimReceipt())) }
    // The answer does not say which limit was hit, and in `monitor` only the route's own may refuse.
    let hasDefaultLimit = key.kind != .fixed && (route.signature.mode != .monitor || route.deviceLimit == nil)
    let nonce = Claim.Nonce(
      state.scheme == .xSignature ? workspace.xSignature.nonce : workspace.signature.nonce, created: freshness.created,
      expires: freshness.expires, isBoundToKeyID: state.scheme == .rfc9421)
    let claim = Claim(
      key: key, defaultLimit: hasDefaultLimit ? plan.deviceLimit : nil, routeLimit: route.deviceLimit,
      nonce: allowsRepeats ? nil : nonce,
      counter: allowsRepeats || route.signature.maxAge != nil ? nil : counter)
    let answer = worker.store.claim(claim, now: now, waiter: self, ticket: ticket)
    if let answer { claimAnswered(answer) } else { startWaiting(for: .claim) }
  }

  /// Returns the counter, if the route asks for an assertion.
  private func verifyAssertion(of key: KeyRecord) throws(Refusal) -> UInt32? {
    guard route.appAttest.mode != .off, let settings = plan.appAttest?.settings else { return nil }
    guard let attested = key.attestedKey else {
      throw Refusal(.deviceUnattested, "The signing key belongs to no attested device.")
    }
    guard route.appAttest.level == .assertion else {
      try attested.judge(settings: settings, rules: route.appAttest.rules)
      return nil
    }
    guard !request.fields.isRepeated(.sealwickAssertion) else {
      throw Refusal(.assertionInvalid, "Send Sealwick-Assertion once.")
    }
    return try Assertion.check(
      header: request.fields.first(.sealwickAssertion), baseHash: SHA256.hash(signatureBase), key: attested,
      settings: settings, rules: route.appAttest.rules, scratch: &scratch)
  }

  func claimAnswered(_ answer: ClaimAnswer) {
    if freshness.isAhead { return refuseSignatureFromFuture(after: answer) }
    switch answer {
    case .fresh(let receipt):
      state.receipt = receipt
      nonceIsFresh()
    case .assertionReplayed:
      state.assertionRefusal = answer.refusal
      nonceIsFresh()
    case .rateLimited(let retryAfter):
      // A route's own limit has no mode. The default one guards the nonce store, and follows the signature's.
      if route.deviceLimit != nil { return refuse(.rateLimited, retryAfter: retryAfter) }
      guard tolerates(.rateLimited, in: .nonce, retryAfter: retryAfter) else { return }
    case .unavailable where passesWithoutStore(in: .nonce): break
    case .replayed, .replayUnknown, .overloaded, .unavailable:
      guard tolerates(answer.refusal ?? .storeUnavailable, in: .nonce) else { return }
    }
    judgeAppAttest()
  }

  /// "Stale" tells the client to sign again, which is safe only if this copy can never be accepted later.
  private func refuseSignatureFromFuture(after answer: ClaimAnswer) {
    switch answer {
    case .fresh, .replayed, .replayUnknown, .assertionReplayed: signatureFailed(Freshness.ahead)
    case .rateLimited, .overloaded, .unavailable:
      key = nil
      if tolerates(answer.refusal ?? .storeUnavailable, in: .signature) { checkToken() }
    }
  }

  private func nonceIsFresh() {
    if state.keyIsUnconfirmed, passesWithoutStore(in: .nonce) { return }
    state.verdict[.nonce] = route.signature.allowsRepeats(of: request.method) ? .skipped : .pass
  }

  private func judgeAppAttest() {
    guard route.appAttest.mode != .off else { return checkToken() }
    guard let refusal = state.assertionRefusal else {
      state.verdict[.appAttest] = .pass
      return checkToken()
    }
    let isAbsent: Bool
    if route.endpoint != nil {
      // Only an unattested device may leave the assertion out.
      isAbsent = refusal.code == .deviceUnattested
    } else {
      let hasAssertion = route.appAttest.level == .assertion && request.fields.has(.sealwickAssertion)
      isAbsent = refusal.code == .assertionMissing || (refusal.code == .deviceUnattested && !hasAssertion)
    }
    if tolerates(refusal, in: .appAttest, isAbsent: isAbsent) { checkToken() }
  }

  /// The key whose signature is good and no replay.
  var signer: KeyRecord? {
    guard state.verdict[.signature] == .pass else { return nil }
    if case .failed = state.verdict[.nonce] { return nil }
    return key
  }
}
