import Checks
import HTTP
import SealwickCrypto
import SealwickWire
import Store

extension Exchange {
  enum KeyLookup {
    /// In the order in which an `X-Signature` request tries them.
    case byID, byShortID, byUser, byDefault
    case enrolling
  }

  func startChecks() {
    if route.passesPreflights, isPreflight {
      state.isUncheckedPreflight = true
      return deliver()
    }
    state.hasReachedChecks = true
    if route.signature.mode == .off { checkToken() } else { checkSignature() }
  }

  private var isPreflight: Bool {
    request.method == "OPTIONS" && request.fields.has(.origin) && request.fields.has(.accessControlRequestMethod)
      && state.body.hasEnded && !request.fields.has(.upgrade)
  }

  private func checkSignature() {
    let policy = route.signature
    takeWorkspace()
    do throws(Refusal) {
      if policy.scheme(of: request) == .xSignature {
        try workspace.xSignature.read(request, policy: policy)
        state.scheme = .xSignature
        if workspace.xSignature.wantsBody { body.keepInMemory(upTo: XSignatureCheck.maximumJSONLength) }
        return collectBody(for: .signature)
      }
      defer {
        if workspace.signature.expires == nil, let created = workspace.signature.created {
          observeSkew(created: created)
        }
      }
      try workspace.signature.read(request, policy: policy, now: unixSeconds)
      state.scheme = .rfc9421
    } catch {
      return signatureFailed(error)
    }
    // An enrolment is signed by the key in its body.
    if route.endpoint == .enrol { collectBody(for: .signature) } else { findKey(.byID) }
  }

  /// Continues for a request whose body had to come before its signature could be judged.
  func bodyCollectedForSignature() {
    guard state.scheme == .xSignature else { return readEnrolment() }
    if let created = workspace.xSignature.created { observeSkew(created: created) }
    do {
      try workspace.xSignature.bodyArrived(
        sha256: workspace.bodyHasher.finish(), length: body.count, body: body.bytes, policy: route.signature,
        now: unixSeconds)
    } catch {
      return signatureFailed(error)
    }
    findKey(workspace.xSignature.keyID == nil ? .byUser : .byID)
  }

  private func observeSkew(created: Int) {
    guard rehearsal == nil else { return }
    let now = unixSeconds
    worker.metrics.clockSkew.observe(abs(min(max(created, now - 86_400 * 2), now + 86_400 * 2) - now))
  }

  func findKey(_ lookup: KeyLookup) {
    state.keyLookup = lookup
    let id = state.scheme == .xSignature ? workspace.xSignature.keyID ?? "" : workspace.signature.keyID
    switch lookup {
    case .byID: find(.id(id), fixed: plan.fixedKeys[id: id])
    case .byShortID: find(.shortID(id), fixed: plan.fixedKeys[shortID: id])
    case .enrolling: find(.id(id), fixed: nil)
    case .byUser: findKeyOfUser()
    case .byDefault:
      guard let id = route.signature.defaultKey else { return signatureFailed(.keyUnknown) }
      id.withBytes { find(.id($0), fixed: plan.fixedKeys[id: $0]) }
    }
  }

  private func findKeyOfUser() {
    do {
      guard try verifyToken(orWaitFor: .keysForUser) else { return }
    } catch  where error.code != .tokenMissing {
      // The token names the key, so a client must hear that it needs a new token, not a new key.
      return signatureFailed(error)
    } catch {}
    guard let user = token?.subject else { return findKey(.byDefault) }
    user.withBytes { find(.user($0), fixed: nil) }
  }

  private func find(_ name: KeyName, fixed: KeyRecord?) {
    if let fixed { return verify(with: fixed) }
    let answer = worker.store.findKey(name, now: now, waiter: self, ticket: ticket)
    if let answer { keyAnswered(answer) } else { startWaiting(for: .key) }
  }

  func keyAnswered(_ answer: KeyAnswer) {
    switch answer {
    case .found(let record) where state.keyLookup == .enrolling: verifyEnrolmentSignature(stored: record)
    case .unknown where state.keyLookup == .enrolling: verifyEnrolmentSignature(stored: nil)
    case .found(let record): verify(with: record)
    case .unconfirmed(let record) where route.passesOnStoreError && rehearsal == nil:
      state.keyIsUnconfirmed = true
      verify(with: record)
    case .unavailable, .unconfirmed: signatureFailed(.storeUnavailable)
    case .unknown
    where state.keyLookup == .byID && state.scheme == .xSignature && workspace.xSignature.keyID?.count == 16:
      findKey(.byShortID)
    case .unknown where state.keyLookup == .byUser: findKey(.byDefault)
    case .unknown: signatureFailed(.keyUnknown)
    }
  }

  func verify(with record: KeyRecord) {
    do throws(Refusal) {
      if state.scheme == .xSignature {
        try workspace.xSignature.verify(with: record.key)
      } else {
        try workspace.signature.verify(with: record.key)
      }
      // A signature from the future is refused whatever its key's state, but first uses up its nonce.
      if !freshness.isAhead { try checkStanding(of: record) }
    } catch {
      return signatureFailed(error)
    }
    key = record
    claim(with: record)
  }

  private func checkStanding(of record: KeyRecord) throws(Refusal) {
    try record.checkState(now: unixSeconds)
    try record.idBytes.withBytes { (id) throws(Refusal) in
      try route.signature.checkAllowed(keyID: id, isDeviceKey: record.kind != .fixed, algorithm: record.key.algorithm)
    }
    if !record.flags.isEmpty, route.signature.mode != .monitor, isFlagged(record) { throw .deviceFlagged }
    if route.endpoint?.needsDeviceKey == true, record.kind != .device {
      throw Refusal(.keyNotAllowed, "Sign this request with the device key.")
    }
  }

  var freshness: Freshness {
    state.scheme == .xSignature ? workspace.xSignature.freshness : workspace.signature.freshness
  }
  var signatureBase: Bytes { state.scheme == .xSignature ? workspace.xSignature.base : workspace.signature.base }

  func signatureFailed(_ refusal: Refusal) {
    var reported = refusal
    // Stale comes before the key in the order of refusals.
    if state.scheme != .none { do { try freshness.refuseIfAhead() } catch { reported = error } }
    key = nil
    if tolerates(reported, in: .signature, isAbsent: reported.code == .signatureMissing) { checkToken() }
  }
}
