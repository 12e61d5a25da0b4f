import Model
import Net

/// Gathers the keys that one worker has missed in a turn of its loop, so that they share one trip to the reading
/// thread, and one transaction there.
final class KeyMisses: TimerTarget {
  /// A change waits for the batch that is being read, so a batch is short.
  private static let mostAtOnce: Int = 64

  private let store: EmbeddedStore
  private let mailbox: Mailbox
  private let endOfTurn: Timer
  private var lookups: [KeyLookup] = []
  private var waiters: [(waiter: any StoreWaiter, ticket: Int)] = []

  init(store: EmbeddedStore, loop: EventLoop) {
    self.store = store
    mailbox = loop.mailbox
    endOfTurn = Timer(on: loop)
  }

  /// Returns false if too many lookups are waiting.
  func add(_ lookup: KeyLookup, waiter: any StoreWaiter, ticket: Int) -> Bool {
    guard store.keys.reserveLookup() else { return false }
    if lookups.isEmpty { endOfTurn.start(milliseconds: 0, for: self) }
    lookups.append(lookup)
    waiters.append((waiter, ticket))
    if lookups.count == Self.mostAtOnce { send() }
    return true
  }

  func timerExpired() { if !lookups.isEmpty { send() } }

  private func send() {
    let reply = Reply<[KeyAnswer]>(mailbox) { [waiters = exchange(&waiters, with: [])] answers in
      for (each, answer) in zip(waiters, answers) { each.waiter.storeAnswered(.key(answer), ticket: each.ticket) }
    }
    store.keys.load(exchange(&lookups, with: []), onFault: store.noteFault, done: reply.send)
  }
}
