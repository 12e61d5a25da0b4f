import Admission
import Model
import Net
import Proxy
import SealwickWire
import Store

protocol AnswerListener: AnyObject {
  func answered(_ answer: Answer)
}

/// Puts one admission's questions to the store and the token's issuer, one at a time, and limits the wait.
final class Inquirer: StoreWaiter, TimerTarget {
  static let waitLimitMilliseconds: Int = 10_000

  private let store: any StoreSession
  private let loop: EventLoop
  private let timer: Timer
  private var listener: (any AnswerListener)?
  /// Changes whenever a wait ends, so that a late answer is not taken for the current one.
  private var ticket: Int = 0
  /// A claim whose client left in the middle of its body before the answer came.
  private var abandonedTicket: Int?
  private var awaited: (turn: Turn, work: CostlyWork)?

  init(store: any StoreSession, loop: EventLoop) {
    self.store = store
    self.loop = loop
    timer = Timer(on: loop)
  }

  /// Returns the answer, or nil if `listener` will get it later.
  func ask(_ question: Question, tokenKeys: [TokenKeySource], for listener: any AnswerListener) -> Answer? {
    if let answer = answerAtOnce(question, tokenKeys: tokenKeys, now: loop.now) { return answer }
    wait(for: listener)
    return nil
  }

  /// `listener` gets the answer later. `didStore` runs even if it has left, so that each link has its audit line.
  func link(_ request: LinkRequest, for listener: any AnswerListener, didStore: @escaping () -> Void = {}) {
    wait(for: listener)
    store.link(request, now: loop.now) { [ticket] answer in
      if answer == .linked { didStore() }
      self.deliver(.link(answer), ticket: ticket)
    }
  }

  /// Returns the answer, or nil if `listener` will get it later.
  func askForTurn(cost: Int, of request: ClientRequest, in work: CostlyWork, for listener: any AnswerListener)
    -> Answer?
  {
    let requester: Requester = work.requester(of: request)
    if work.startsAtOnce(cost: cost, for: requester) { return .turn(hasWaited: false) }
    let turn = Turn(cost: cost) { [ticket] in self.deliver(.turn(hasWaited: true), ticket: ticket) }
    guard work.add(turn, for: requester) else { return .unavailable }
    awaited = (turn, work)
    wait(for: listener)
    return nil
  }

  func releasePendingClaim() { if listener != nil { abandonedTicket = ticket } }

  @discardableResult
  func cancel() -> (any AnswerListener)? {
    ticket &+= 1
    timer.pause()
    if let (turn, work) = awaited.take() { work.withdraw(turn) }
    return listener.take()
  }

  func storeAnswered(_ answer: StoreAnswer, ticket: Int) {
    switch answer {
    case .claim(.fresh(let receipt)) where ticket == abandonedTicket: store.release(receipt)
    case .limit(let answer): deliver(.limit(answer), ticket: ticket)
    case .key(let answer): deliver(.key(answer), ticket: ticket)
    case .claim(let answer): deliver(.claim(answer), ticket: ticket)
    case .token(let answer): deliver(.standing(answer), ticket: ticket)
    }
  }

  func timerExpired() { deliver(.unavailable, ticket: ticket) }

  private func wait(for listener: any AnswerListener) {
    self.listener = listener
    timer.start(milliseconds: Self.waitLimitMilliseconds, for: self)
  }

  private func deliver(_ answer: Answer, ticket: Int) { if ticket == self.ticket { cancel()?.answered(answer) } }

  private func answerAtOnce(_ question: Question, tokenKeys: [TokenKeySource], now: Instant) -> Answer? {
    switch question {
    case .limit(let rule, of: .address(let address)): limit(rule, of: .address(address))
    case .limit(let rule, of: .device(let key)): limit(rule, of: .key(key))
    case .limit(let rule, of: .user(let user)): user.name.withBytes { limit(rule, of: .user($0, issuer: user.issuer)) }
    case .key(.id(let id)): findKey(.id(id))
    case .key(.briefID(let id)): findKey(.briefID(id))
    case .key(.shortID(let id)): findKey(.shortID(id))
    case .key(.defaultKey(let id)): id.withBytes { findKey(.id($0)) }
    case .key(.user(let user)): user.withBytes { findKey(.user($0)) }
    case .key(.stepUp(let name)): name.withBytes { findKey(.stepUp($0)) }
    case .claim(let claim): store.claim(claim, now: now, waiter: self, ticket: ticket).map(Answer.claim)
    case .standing(let token, let presenter, let bind):
      store.tokenStanding(token, presenter: presenter, bind: bind, now: now, waiter: self, ticket: ticket)
        .map(Answer.standing)
    case .tokenKeys(let issuer): refresh(tokenKeys[issuer])
    // A driver has its own way to the connection and the body, and decides whether a link is stored.
    case .entrance, .body, .link, .turn: .unavailable
    }
  }

  private func limit(_ rule: RateLimit, of subject: RateSubject) -> Answer? {
    store.limit(rule, of: subject, now: loop.now, waiter: self, ticket: ticket).map(Answer.limit)
  }

  private func findKey(_ name: KeyName) -> Answer? {
    store.findKey(name, now: loop.now, waiter: self, ticket: ticket).map(Answer.key)
  }

  private func refresh(_ source: TokenKeySource) -> Answer? {
    func answer() -> Answer { source.isUpToDate ? .tokenKeys : .unavailable }
    let isRefreshing = source.refreshEarly(now: loop.now, notifying: loop.mailbox) { [ticket] in
      self.deliver(answer(), ticket: ticket)
    }
    return isRefreshing ? nil : answer()
  }
}
