import Addresses
import Admission
import Dispatch
import Net
import SealwickWire

/// Runs checks that take milliseconds, such as an attestation's chain, off the loops. Addresses take turns, and those
/// whose checks fail come last.
final class SlowChecks: @unchecked Sendable {
  private static let room: Int = 128
  private static let cost: Int = 16

  private let runner = DispatchQueue(label: "slow-checks")
  /// Owns the scheduler. It is apart from the runner, so that a check is ranked while others run.
  private let desk = DispatchQueue(label: "slow-checks-desk")
  private let scheduler = TurnScheduler(room: room)

  private var now: Int { Instant.now().uptimeMicroseconds }

  func run<Value: Sendable>(
    for sender: IPAddress, notifying mailbox: Mailbox, completion: @escaping (Result<Value, Refusal>) -> Void,
    _ check: @escaping @Sendable () throws(Refusal) -> Value
  ) {
    let turn = Turn(cost: Self.cost) { [self] in
      let result = Result(catching: check)
      let hasPassed: Bool = if case .success = result { true } else { false }
      desk.sync { scheduler.note(hasPassed: hasPassed, by: scheduler.requester(at: sender), now: now) }
      mailbox.post { completion(result) }
    }
    guard desk.sync(execute: { scheduler.add(turn, for: scheduler.requester(at: sender), now: now) }) != nil else {
      return mailbox.post {
        completion(.failure(Refusal(.overloaded, "Too many enrolments are waiting. Try again shortly.")))
      }
    }
    runner.async { [self] in desk.sync(execute: takeNext)?.start() }
  }

  private func takeNext() -> Turn? {
    if let turn = scheduler.takeNext(now: now) { return turn }
    scheduler.beginServing(afterBusy: 0, now: now)
    return scheduler.takeNext(now: now)
  }
}
