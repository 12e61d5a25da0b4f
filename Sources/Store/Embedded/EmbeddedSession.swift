import Model
import Net
import SealwickCrypto
import SealwickWire

/// Answers everything on the request path at once, except a key that is not in memory.
final class EmbeddedSession: StoreSession {
  private let store: EmbeddedStore
  private let mailbox: Mailbox
  private let misses: KeyMisses
  private var marks: MarkTable.Cache = MarkTable.Cache()

  init(store: EmbeddedStore, loop: EventLoop) {
    self.store = store
    mailbox = loop.mailbox
    misses = KeyMisses(store: store, loop: loop)
  }

  /// Where calls go once a successor has the store.
  private var forwarded: ForwardedSession? {
    guard store.isClosed else { return nil }
    return store.successor.map { ForwardedSession(keys: store.keys, successor: $0, mailbox: mailbox) }
  }

  func limit(_ limit: RateLimit, of subject: RateSubject, now: Instant, waiter: any StoreWaiter, ticket: Int)
    -> LimitAnswer?
  {
    if store.isClosed {
      return onceClosed(.unavailable) { $0.limit(limit, of: subject, now: now, waiter: waiter, ticket: ticket) }
    }
    return store.limiter.take(limit, from: subject.fingerprint, now: now).map { .limited(retryAfter: $0) } ?? .allowed
  }

  func findKey(_ name: KeyName, now: Instant, waiter: any StoreWaiter, ticket: Int) -> KeyAnswer? {
    if store.isClosed { return onceClosed(.unavailable) { $0.findKey(name, now: now, waiter: waiter, ticket: ticket) } }
    return name.withCacheName { namespace, bytes in
      if let answer = store.keys.cached(namespace, bytes, takesBrief: name.takesBrief) { return answer }
      guard let lookup = KeyLookup(namespace, bytes, takesBrief: name.takesBrief) else { return .unknown }
      return misses.add(lookup, waiter: waiter, ticket: ticket) ? nil : .unavailable
    }
  }

  func claim(_ claim: Claim, now: Instant, waiter: any StoreWaiter, ticket: Int) -> ClaimAnswer? {
    if store.isClosed { return onceClosed(.unavailable) { $0.claim(claim, now: now, waiter: waiter, ticket: ticket) } }
    let fingerprint = claim.nonce.map { store.secret.fingerprint(nonce: $0.text, under: claim.key.fingerprint) }
    if let fingerprint { store.nonces.prefetch(NonceEntry(fingerprint, keepUntil: 0)) }
    if let wait = takeLimits(of: claim, now: now) { return .rateLimited(retryAfter: wait) }
    let policy = store.policy
    var receipt = ClaimReceipt()
    if let nonce = claim.nonce, let fingerprint {
      store.followClock(now)
      let keepUntil = policy.keepUntil(created: nonce.created, expires: nonce.expires)
      receipt.nonce = fingerprint
      receipt.keepUntil = max(1, UInt32(clamping: keepUntil))
      if keepUntil > now.unixSeconds + 2 * policy.widestWindow {
        receipt.holder = store.secret.fingerprint(nonce: "", under: claim.key.fingerprint)
      }
      let outcome = store.nonces.claim(
        NonceEntry(fingerprint, keepUntil: receipt.keepUntil), created: nonce.created, expires: nonce.expires,
        holder: receipt.holder, journal: store.journal)
      switch outcome {
      case .fresh: break
      case .replayed: return .replayed
      case .unknown: return .replayUnknown
      case .full: return .overloaded
      case .notJournalled: return journalIsFull()
      }
    }
    guard let value = claim.counter else { return .fresh(receipt) }
    guard let counter = claim.key.counter else { return .assertionReplayed }
    receipt.attestKey = counter.id
    receipt.counter = value
    return counter.window.withLock { [receipt] window in
      guard window.accepts(value, window: policy.counterWindow) else { return .assertionReplayed }
      guard store.journal.append(JournalRecord(kind: .counter, subject: counter.id, value: value)) else {
        return journalIsFull()
      }
      window.use(value)
      return .fresh(receipt)
    }
  }

  func release(_ receipt: ClaimReceipt) {
    if let forwarded { return forwarded.release(receipt) }
    // The counter goes first, so that a retry that finds the nonce free finds the counter free too.
    if let id = receipt.attestKey {
      let record = JournalRecord(kind: .counterReleased, subject: id, value: receipt.counter)
      if let counter = store.keys.counters.find(id) {
        counter.window.withLock { if store.journal.append(record) { $0.release(receipt.counter) } }
      } else {
        _ = store.journal.append(record)
      }
    }
    guard let nonce = receipt.nonce else { return }
    store.nonces.release(
      NonceEntry(nonce, keepUntil: receipt.keepUntil), holder: receipt.holder, journal: store.journal)
  }

  func tokenStanding(
    _ token: TokenIdentity, presenter: KeyRecord?, bind: Bool, now: Instant, waiter: any StoreWaiter, ticket: Int
  ) -> TokenAnswer? {
    if store.isClosed {
      return onceClosed(.unavailable) {
        $0.tokenStanding(token, presenter: presenter, bind: bind, now: now, waiter: waiter, ticket: ticket)
      }
    }
    let user = token.user.map { marks.standing(of: $0, in: store.marks) } ?? UserStanding()
    if user.revokes(token) { return .revoked }
    let answer = store.tokens.standing(token, presenter: presenter?.owner, bind: bind, journal: store.journal)
    if answer == .unavailable { store.countFault() }
    return user.isFrozen && answer != .revoked ? .frozen(isBoundElsewhere: answer == .boundElsewhere) : answer
  }

  func link(_ request: LinkRequest, now: Instant, completion: @escaping (LinkAnswer) -> Void) {
    if let forwarded { return forwarded.link(request, now: now, completion: completion) }
    store.links.submit(request, now: now, reply: Reply(mailbox, completion)) { [store] in store.link($0, now: $1) }
  }

  func enrol(_ enrolment: Enrolment, now: Instant, completion: @escaping StoreCompletion<Enrolled>) {
    if let forwarded { return forwarded.enrol(enrolment, now: now, completion: completion) }
    change(completion) { try $0.enrol(enrolment, in: $1, now: now.unixSeconds) }
  }

  func issueKey(signer: KeyRecord, lifetime: Int, now: Instant, completion: @escaping StoreCompletion<IssuedKey>) {
    if let forwarded { return forwarded.issueKey(signer: signer, lifetime: lifetime, now: now, completion: completion) }
    change(completion) { try $0.issueKey(signer: signer, lifetime: lifetime, in: $1, now: now.unixSeconds) }
  }

  func rotate(_ rotation: Rotation, signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<String>) {
    if let forwarded { return forwarded.rotate(rotation, signer: signer, now: now, completion: completion) }
    change(completion) { store, database in
      try store.rotate(rotation, signer: signer, in: database, now: now.unixSeconds)
      return rotation.key.keyID
    }
  }

  func addStepUpKey(
    _ registration: StepUpRegistration, signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<Void>
  ) {
    if let forwarded { return forwarded.addStepUpKey(registration, signer: signer, now: now, completion: completion) }
    change(completion) { try $0.addStepUpKey(registration, signer: signer, in: $1, now: now.unixSeconds) }
  }

  func revokeDevice(signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<Void>) {
    if let forwarded { return forwarded.revokeDevice(signer: signer, now: now, completion: completion) }
    change(completion) { store, database in
      try store.commit(in: database) {
        try DeviceRules.revokeSelf(
          signerID: signer.id, state: database.state(ofDevice: signer.deviceID), now: now.unixSeconds)
      }
    }
  }

  func flagDevice(signer: KeyRecord, as flag: ReportType, now: Instant, completion: @escaping StoreCompletion<Bool>) {
    if let forwarded { return forwarded.flagDevice(signer: signer, as: flag, now: now, completion: completion) }
    change(completion) { store, database in
      try store.commit(in: database) {
        try DeviceRules.flag(
          flag, signerID: signer.id, state: database.state(ofDevice: signer.deviceID), now: now.unixSeconds)
      }
    }
  }

  func revokeToken(_ token: TokenIdentity, now: Instant, completion: @escaping StoreCompletion<Void>) {
    if let forwarded { return forwarded.revokeToken(token, now: now, completion: completion) }
    change(completion) { store, database in
      guard store.tokens.hasRoomForRevocation else { throw Refusal.storeOverloaded }
      try store.add(.token(token), in: database)
    }
  }

  private func onceClosed<Answer>(_ otherwise: Answer, ask: (ForwardedSession) -> Answer?) -> Answer? {
    guard let forwarded else { return otherwise }
    return ask(forwarded)
  }

  private func takeLimits(of claim: Claim, now: Instant) -> Int? {
    if let limit = claim.defaultLimit, let wait = store.limiter.take(limit, from: claim.key.owner, now: now) {
      return wait
    }
    guard let limit = claim.routeLimit, let wait = store.limiter.take(limit, from: claim.key.owner, now: now) else {
      return nil
    }
    if let taken = claim.defaultLimit { store.limiter.refund(taken, to: claim.key.owner, now: now) }
    return wait
  }

  private func journalIsFull() -> ClaimAnswer {
    store.countFault()
    return .unavailable
  }

  private func change<Value: Sendable>(
    _ completion: @escaping StoreCompletion<Value>,
    _ work: @escaping @Sendable (EmbeddedStore, Database) throws -> Value
  ) {
    let reply = Reply(mailbox, completion)
    let isQueued = store.writer.submit { [store] database in
      guard store.takesChanges else { return reply.send(.failure(.storeUnavailable)) }
      do { reply.send(.success(try work(store, database))) } catch let refusal as Refusal {
        reply.send(.failure(refusal))
      } catch {
        store.noteFault(error)
        reply.send(.failure(.storeUnavailable))
      }
    }
    if !isQueued { reply.send(.failure(.storeOverloaded)) }
  }
}
