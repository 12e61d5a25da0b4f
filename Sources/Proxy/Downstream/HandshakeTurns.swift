import Admission
import Net

/// Takes a turn for each read of one client's TLS handshake, since the client chooses which read completes a message.
final class HandshakeTurns {
  enum Permission { case granted, later, noRoom }

  private static let cost: Int = 4

  private let work: CostlyWork
  private let requester: Requester
  private var waiting: Turn?
  private var isGranted: Bool = false
  private var hasCostWork: Bool = false

  init(for requester: Requester, in work: CostlyWork) {
    self.requester = requester
    self.work = work
  }

  /// After `later`, the connection's reading is resumed, and it asks again.
  func ask(for connection: Connection) -> Permission {
    if exchange(&isGranted, with: false) || work.startsAtOnce(cost: Self.cost, for: requester) {
      hasCostWork = true
      return .granted
    }
    // A client may send its last flight and close, and has then finished its handshake.
    connection.endsOnHangUp = !hasCostWork
    let turn = Turn(cost: Self.cost) { [self] in
      waiting = nil
      isGranted = true
      connection.endsOnHangUp = true
      connection.resumeReading()
    }
    guard work.add(turn, for: requester) else { return .noRoom }
    waiting = turn
    return .later
  }

  /// A handshake that no request follows counts as a failure.
  func connectionClosed(hasServed: Bool) {
    if let turn = waiting.take() { work.withdraw(turn) }
    if hasCostWork, !hasServed { work.note(hasPassed: false, by: requester) }
  }
}
