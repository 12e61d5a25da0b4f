import Admission
import Net

/// Runs one worker's handshakes and public-key checks on its loop, when the `TurnScheduler` says.
package final class CostlyWork: DeferredWork {
  private static let room: Int = 4096

  private let scheduler = TurnScheduler(room: room)
  private let loop: EventLoop
  private let metrics: ConnectionMetrics

  init(on loop: EventLoop, metrics: ConnectionMetrics) {
    self.loop = loop
    self.metrics = metrics
  }

  private var now: Int { loop.now.uptimeMicroseconds }

  package var turnTaking: TurnTaking { scheduler.isContended(now: now) ? .all : .evident }

  /// A proxy's connection carries many clients, and each answers only for itself.
  package func requester(of request: ClientRequest) -> Requester {
    let client = request.progress.client
    guard let peer = request.peer else { return Requester(at: client) }
    return client == peer.address ? peer.requester : scheduler.requester(at: client, through: peer.requester)
  }

  package func startsAtOnce(cost: Int, for requester: Requester) -> Bool {
    scheduler.startsAtOnce(cost: cost, for: requester, now: now)
  }

  /// Returns whether there was room. The turn starts from the loop, unless it is withdrawn.
  package func add(_ turn: Turn, for requester: Requester) -> Bool {
    guard let rank = scheduler.add(turn, for: requester, now: now) else { return false }
    metrics.deferrals.add(at: rank.rawValue)
    loop.runLast(self)
    return true
  }

  package func withdraw(_ turn: Turn) { scheduler.withdraw(turn) }

  package func note(hasPassed: Bool, by requester: Requester) {
    scheduler.note(hasPassed: hasPassed, by: requester, now: now)
  }

  package func runDeferred(afterBusy microseconds: Int) {
    scheduler.beginServing(afterBusy: microseconds, now: now)
    while let turn = scheduler.takeNext(now: now) { turn.start() }
    if scheduler.waitingCount > 0 { loop.runLast(self) }
  }
}
