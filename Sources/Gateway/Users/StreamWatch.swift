import Admission
import Model
import Net
import SealwickWire
import Store

/// Ends one worker's WebSockets and streams once their key, token or user has been revoked, frozen or erased. The
/// others count as use of their devices, which would otherwise look idle.
///
/// It holds every exchange from its making to its retirement, in use or spare, and visits each every two seconds. So a
/// request does nothing to be watched.
final class StreamWatch: TimerTarget {
  private static let turnMilliseconds: Int = 250
  private static let turnsInARound: Int = 8

  private let store: any StoreSession
  private let activity: ActivityRecorder
  private let loop: EventLoop
  private let timer: Timer
  /// An exchange keeps its place, so that none is passed over. The vacant ones are listed.
  private var exchanges: [Exchange?] = []
  private var vacancies: [Int] = []
  private var turn: Int = 0

  init(store: any StoreSession, activity: ActivityRecorder, loop: EventLoop) {
    self.store = store
    self.activity = activity
    self.loop = loop
    timer = Timer(on: loop)
  }

  func setRunning(_ isRunning: Bool) {
    if isRunning { timer.start(milliseconds: Self.turnMilliseconds, for: self) } else { timer.cancel() }
  }

  /// Returns the place to give to `remove`.
  func add(_ exchange: Exchange) -> Int {
    if vacancies.isEmpty {
      vacancies.append(exchanges.count)
      exchanges.append(nil)
    }
    let place = vacancies.removeLast()
    exchanges[place] = exchange
    return place
  }

  func remove(at place: Int) { if exchanges[place].take() != nil { vacancies.append(place) } }

  func timerExpired() {
    setRunning(true)
    turn = (turn + 1) % Self.turnsInARound
    let startedBefore = loop.now.uptimeMicroseconds - Self.turnMilliseconds * 1000
    for place in stride(from: turn, to: exchanges.count, by: Self.turnsInARound) {
      guard let exchange = exchanges[place], exchange.isStreaming, exchange.startedAt < startedBefore,
        let grant = exchange.admission.grant
      else { continue }
      Review(of: exchange, grant: grant, store: store, activity: activity, now: loop.now).begin()
    }
  }
}

/// Asks again about one stream's key, and then its token. The answers nearly always come from memory.
private final class Review: StoreWaiter {
  private let exchange: Exchange
  private let store: any StoreSession
  private let activity: ActivityRecorder
  private let now: Instant
  /// Tells its request from a later one on the same exchange.
  private let startedAt: Int
  private var grant: Grant

  init(of exchange: Exchange, grant: Grant, store: any StoreSession, activity: ActivityRecorder, now: Instant) {
    self.exchange = exchange
    self.grant = grant
    self.store = store
    self.activity = activity
    self.now = now
    startedAt = exchange.startedAt
  }

  func begin() {
    guard let key = grant.key else { return askAboutToken() }
    if let answer = key.idBytes.withBytes({ store.findKey(.briefID($0), now: now, waiter: self, ticket: 0) }) {
      storeAnswered(.key(answer), ticket: 0)
    }
  }

  func storeAnswered(_ answer: StoreAnswer, ticket: Int) {
    guard exchange.isStreaming, exchange.startedAt == startedAt else { return }
    switch answer {
    case .key(let key):
      if let refusal = grant.judge(key) { return exchange.cutShort(refusal) }
      if exchange.plan.tracksUsers, exchange.admission.facts.signer != nil, case .found(let latest) = key {
        activity.recordUse(of: latest, now: now.unixSeconds)
      }
      askAboutToken()
    case .token(let token): if let refusal = grant.judge(token) { exchange.cutShort(refusal) }
    case .limit, .claim: break
    }
  }

  private func askAboutToken() {
    guard let token = grant.token,
      let answer = store.tokenStanding(token, presenter: grant.key, bind: false, now: now, waiter: self, ticket: 0)
    else { return }
    storeAnswered(.token(answer), ticket: 0)
  }
}
