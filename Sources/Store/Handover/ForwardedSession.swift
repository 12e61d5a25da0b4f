import Model
import Net
import SealwickWire

/// A worker's way to the embedded store once a successor has it, for the requests that are still to finish here.
///
/// Keys are read from the database, and never cached, since only its holder hears of a revocation. The rest is asked of
/// the successor, so one process alone decides which nonce is fresh.
final class ForwardedSession: StoreSession {
  private let keys: KeyDirectory
  private let successor: SuccessorLine
  private let mailbox: Mailbox

  init(keys: KeyDirectory, successor: @escaping SuccessorLine, mailbox: Mailbox) {
    self.keys = keys
    self.successor = successor
    self.mailbox = mailbox
  }

  func limit(_ limit: RateLimit, of subject: RateSubject, now: Instant, waiter: any StoreWaiter, ticket: Int)
    -> LimitAnswer?
  {
    let named: ForwardedQuestion.Subject =
      switch subject {
      case .address(let address): .address(text: address.description)
      case .key(let key): .key(key: .init(key))
      case .user(let name, let issuer): .user(name: name.array, issuer: issuer)
      }
    ask(.limit(limit: limit, subject: named)) { waiter.storeAnswered(.limit($0 ?? .unavailable), ticket: ticket) }
    return nil
  }

  func findKey(_ name: KeyName, now: Instant, waiter: any StoreWaiter, ticket: Int) -> KeyAnswer? {
    name.withCacheName { namespace, bytes in
      guard let lookup = KeyLookup(namespace, bytes, takesBrief: name.takesBrief) else { return .unknown }
      let reply = Reply<KeyAnswer>(mailbox) { waiter.storeAnswered(.key($0), ticket: ticket) }
      return keys.readAfresh(lookup, done: { reply.send($0) }) ? nil : .unavailable
    }
  }

  func claim(_ claim: Claim, now: Instant, waiter: any StoreWaiter, ticket: Int) -> ClaimAnswer? {
    let nonce = claim.nonce.map {
      ForwardedQuestion.Nonce(text: $0.text.array, created: $0.created, expires: $0.expires)
    }
    let question = ForwardedQuestion.claim(
      key: .init(claim.key), defaultLimit: claim.defaultLimit, routeLimit: claim.routeLimit, nonce: nonce,
      counter: claim.counter)
    ask(question) { waiter.storeAnswered(.claim($0 ?? .unavailable), ticket: ticket) }
    return nil
  }

  func release(_ receipt: ClaimReceipt) { ask(.release(receipt: receipt)) { (_: Bool?) in } }

  func tokenStanding(
    _ token: TokenIdentity, presenter: KeyRecord?, bind: Bool, now: Instant, waiter: any StoreWaiter, ticket: Int
  ) -> TokenAnswer? {
    ask(.standing(token: token, presenter: presenter.map(ForwardedQuestion.Key.init), bind: bind)) {
      waiter.storeAnswered(.token($0 ?? .unavailable), ticket: ticket)
    }
    return nil
  }

  func link(_ request: LinkRequest, now: Instant, completion: @escaping (LinkAnswer) -> Void) {
    ask(.link(request: request)) { completion($0 ?? .unavailable) }
  }

  func enrol(_ enrolment: Enrolment, now: Instant, completion: @escaping StoreCompletion<Enrolled>) {
    change(.enrol(enrolment: enrolment), completion)
  }

  func issueKey(signer: KeyRecord, lifetime: Int, now: Instant, completion: @escaping StoreCompletion<IssuedKey>) {
    change(.issueKey(signer: .init(signer), lifetime: lifetime), completion)
  }

  func rotate(_ rotation: Rotation, signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<String>) {
    change(.rotate(rotation: rotation, signer: .init(signer)), completion)
  }

  func addStepUpKey(
    _ registration: StepUpRegistration, signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<Void>
  ) {
    confirm(.addStepUpKey(registration: registration, signer: .init(signer)), completion)
  }

  func revokeDevice(signer: KeyRecord, now: Instant, completion: @escaping StoreCompletion<Void>) {
    confirm(.revokeDevice(signer: .init(signer)), completion)
  }

  func flagDevice(signer: KeyRecord, as flag: ReportType, now: Instant, completion: @escaping StoreCompletion<Bool>) {
    change(.flagDevice(signer: .init(signer), flag: flag.rawValue), completion)
  }

  func revokeToken(_ token: TokenIdentity, now: Instant, completion: @escaping StoreCompletion<Void>) {
    confirm(.revokeToken(token: token), completion)
  }

  private func confirm(_ question: ForwardedQuestion, _ completion: @escaping StoreCompletion<Void>) {
    change(question) { (result: Result<Bool, Refusal>) in completion(result.map { _ in }) }
  }

  private func change<Value: Codable>(_ question: ForwardedQuestion, _ completion: @escaping StoreCompletion<Value>) {
    ask(question) { (outcome: ForwardedQuestion.Outcome<Value>?) in
      switch outcome {
      case .done(let value): completion(.success(value))
      case .refused(let name):
        let code = RefusalCode.allCases.first { $0.name.string == name }
        completion(
          .failure(code.map { Refusal($0, "The gateway's store has refused this change.") } ?? .storeUnavailable))
      case nil: completion(.failure(.storeUnavailable))
      }
    }
  }

  /// `answered` gets nil if the successor has gone, or if either side cannot read the other.
  private func ask<Answer: Decodable>(_ question: ForwardedQuestion, answered: @escaping (Answer?) -> Void) {
    let reply = Reply<[UInt8]?>(mailbox) { answered($0.flatMap { try? RecordCoding.decode(Answer.self, from: $0) }) }
    guard let encoded = try? RecordCoding.encode(question) else { return reply.send(nil) }
    successor(encoded) { reply.send($0) }
  }
}
