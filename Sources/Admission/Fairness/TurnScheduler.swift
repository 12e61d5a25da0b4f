import Addresses

/// Decides when costly work runs. Trusted work starts at once, up to a budget for each round of the event loop. The rest
/// waits for the round's end, where the lower ranks get so little that the loop soon looks at its sockets again.
///
/// It does no I/O. Times are microseconds on the monotonic clock, and stand still during a round.
package final class TurnScheduler {
  private struct ProxiedClient: Hashable {
    /// Kept alive here, or a later connection could have its identity and inherit its clients' credit.
    let connection: Requester?
    let subscriber: IPAddress

    static func == (left: Self, right: Self) -> Bool {
      left.connection === right.connection && left.subscriber == right.subscriber
    }

    func hash(into hasher: inout Hasher) {
      hasher.combine(connection.map(ObjectIdentifier.init))
      hasher.combine(subscriber)
    }
  }

  /// The cost of the trusted work in one round. It and the quantum are large enough to keep writes batched.
  package static let budget: Int = 64
  package static let trustedQuantum: Int = 16
  /// While a rank has work, it gets one in this many of the turns that the rank above it could take.
  package static let rankRatio: Int = 4
  /// The lower ranks earn a verification for so much of other work, which makes about a fifth of a busy thread.
  private static let microsecondsToEarnOne: Int = 400
  /// An address with fewer turns waiting finds room when others of its rank do not.
  private static let fewTurns: Int = 16

  package private(set) var waitingCount: Int = 0
  private let room: Int
  private let queues: [FairQueue] = Rank.allCases.map {
    FairQueue(of: $0, quantum: $0 == .trusted ? trustedQuantum : 1)
  }
  private var reputations = Reputations()
  private var proxied = RecentTable<ProxiedClient, Requester>(limit: 32_768)
  private var roundTime: Int = 0
  private var trustedCost: Int = 0
  private var lowerCost: Int = 0
  private var lowerAllowance: Int = 0
  /// For each rank, the turns that it has taken since those below it had one.
  private var streaks = InlineArray<4, Int>(repeating: 0)

  /// Failing requesters are turned away once twice `room` turns wait, and each rank above them finds `room` more.
  package init(room: Int) { self.room = room }

  /// Whether it pays to find out ahead if a request will be costly.
  package func isContended(now: Int) -> Bool { waitingCount > 0 || reputations.isFlooded(now: now) }

  package func rank(of requester: Requester, now: Int) -> Rank { reputations.rank(of: requester, now: now) }

  /// For a client that has no connection of its own here.
  package func requester(at address: IPAddress, through connection: Requester? = nil) -> Requester {
    let key = ProxiedClient(connection: connection, subscriber: address.subscriber)
    let requester: Requester = proxied[key] ?? Requester(at: address)
    proxied.keep(requester, for: key)
    return requester
  }

  /// If so, the work counts as done.
  package func startsAtOnce(cost: Int, for requester: Requester, now: Int) -> Bool {
    if now != roundTime { (roundTime, trustedCost) = (now, 0) }
    guard trustedCost < Self.budget, requester.group == nil, waitingCount == 0 || queue(of: .trusted).isEmpty,
      rank(of: requester, now: now) == .trusted
    else { return false }
    trustedCost += cost
    return true
  }

  /// Returns the rank in which the turn waits, or nil if there is no room.
  package func add(_ turn: Turn, for requester: Requester, now: Int) -> Rank? {
    let rank: Rank = reseat(requester, now: now)
    guard hasRoom(for: requester, in: rank) else { return nil }
    queue(of: rank).add(turn, for: requester)
    waitingCount += 1
    return rank
  }

  /// Does nothing if the turn has been taken.
  package func withdraw(_ turn: Turn) {
    guard let rank = turn.requester?.group?.rank else { return }
    queue(of: rank).remove(turn)
    waitingCount -= 1
  }

  package func note(hasPassed: Bool, by requester: Requester, now: Int) {
    if hasPassed {
      reputations.notePass(by: requester, now: now)
    } else {
      reputations.noteFailure(by: requester, now: now)
    }
    if requester.group != nil { reseat(requester, now: now) }
  }

  /// Starts the end of a round, which has spent `busyMicroseconds` on other work.
  package func beginServing(afterBusy busyMicroseconds: Int, now: Int) {
    (roundTime, trustedCost, lowerCost) = (now, 0, 0)
    lowerAllowance = 1 + min(busyMicroseconds / Self.microsecondsToEarnOne, Self.budget / Self.rankRatio)
  }

  /// Nil when this round has had its share, which is at least one turn.
  package func takeNext(now: Int) -> Turn? {
    if trustedCost < Self.budget, let turn = take(from: .trusted, now: now) {
      trustedCost += turn.cost
      return turn
    }
    guard lowerCost < lowerAllowance + trustedCost / Self.rankRatio, let turn = takeLower(from: .unknown, now: now)
    else { return nil }
    lowerCost += turn.cost
    return turn
  }

  /// A forger's turns stay in the queue as it sinks, and can fill the room of `suspect`. So one who asks for little
  /// finds room beyond that, also after a failure.
  private func hasRoom(for requester: Requester, in rank: Rank) -> Bool {
    func limit(of rank: Rank) -> Int { room * (2 + Rank.failing.rawValue - rank.rawValue) }
    if waitingCount < limit(of: rank) { return true }
    let isModest: Bool = queues.reduce(0) { $0 + $1.waitingCount(at: requester.subscriber) } < Self.fewTurns
    guard isModest || requester.waitingCount == 0 else { return false }
    return waitingCount < max(limit(of: rank), limit(of: isModest ? .unknown : .suspect)) + room / 2
  }

  private func takeLower(from rank: Rank, now: Int) -> Turn? {
    guard let below = Rank(rawValue: rank.rawValue + 1) else { return take(from: rank, now: now) }
    if streaks[rank.rawValue] < Self.rankRatio - 1, let turn = take(from: rank, now: now) {
      streaks[rank.rawValue] += 1
      return turn
    }
    streaks[rank.rawValue] = 0
    // Looking at this rank may send a requester down.
    return takeLower(from: below, now: now) ?? take(from: rank, now: now) ?? takeLower(from: below, now: now)
  }

  private func take(from rank: Rank, now: Int) -> Turn? {
    let line: FairQueue = queue(of: rank)
    while let requester = line.next {
      // Its address may have begun to fail since it came.
      guard case let present = self.rank(of: requester, now: now), present.rawValue > rank.rawValue else {
        waitingCount -= 1
        return line.take()
      }
      line.move(requester, to: queue(of: present))
    }
    return nil
  }

  @discardableResult private func reseat(_ requester: Requester, now: Int) -> Rank {
    let rank: Rank = rank(of: requester, now: now)
    if let old = requester.group?.rank, old != rank { queue(of: old).move(requester, to: queue(of: rank)) }
    return rank
  }

  private func queue(of rank: Rank) -> FairQueue { queues[rank.rawValue] }
}
