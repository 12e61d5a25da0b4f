import Addresses

/// The waiting turns of one rank. Addresses take turns, and within an address its requesters do, so opening more
/// connections or streams takes nothing from others.
final class FairQueue {
  /// The requesters at one address.
  final class Group: Linked {
    let rank: Rank
    fileprivate var requesters = Line<Requester>()
    fileprivate var waitingCount: Int = 0
    fileprivate var spent: Int = 0
    var ahead: Group?
    var behind: Group?

    fileprivate init(rank: Rank) { self.rank = rank }
  }

  private let rank: Rank
  /// The cost that an address or a requester may run up before the next one is served.
  private let quantum: Int
  private var line = Line<Group>()
  private var groups: [IPAddress: Group] = [:]

  init(of rank: Rank, quantum: Int) {
    self.rank = rank
    self.quantum = quantum
  }

  var isEmpty: Bool { line.first == nil }
  /// Whose turn `take` would give.
  var next: Requester? { line.first?.requesters.first }

  func waitingCount(at subscriber: IPAddress) -> Int { groups[subscriber]?.waitingCount ?? 0 }

  /// `requester` waits in this queue or in none.
  func add(_ turn: Turn, for requester: Requester) {
    if requester.group == nil { seat(requester) }
    turn.requester = requester
    requester.turns.append(turn)
    requester.waitingCount += 1
    requester.group?.waitingCount += 1
  }

  func remove(_ turn: Turn) {
    guard let requester = turn.requester.take() else { return }
    requester.turns.remove(turn)
    requester.waitingCount -= 1
    requester.group?.waitingCount -= 1
    if requester.waitingCount == 0 { unseat(requester) }
  }

  func take() -> Turn? {
    guard let group = line.first, let requester = group.requesters.first, let turn = requester.turns.first else {
      return nil
    }
    if isUsedUp(&requester.spent, by: turn) { group.requesters.sendToBack(requester) }
    if isUsedUp(&group.spent, by: turn) { line.sendToBack(group) }
    remove(turn)
    return turn
  }

  /// With all its turns.
  func move(_ requester: Requester, to other: FairQueue) {
    unseat(requester)
    other.seat(requester)
  }

  private func isUsedUp(_ spent: inout Int, by turn: Turn) -> Bool {
    spent = spent + turn.cost < quantum ? spent + turn.cost : 0
    return spent == 0
  }

  private func seat(_ requester: Requester) {
    let group: Group = groups[requester.subscriber] ?? Group(rank: rank)
    if group.requesters.first == nil {
      groups[requester.subscriber] = group
      line.append(group)
    }
    group.requesters.append(requester)
    group.waitingCount += requester.waitingCount
    requester.group = group
    requester.spent = 0
  }

  private func unseat(_ requester: Requester) {
    guard let group = requester.group.take() else { return }
    group.requesters.remove(requester)
    group.waitingCount -= requester.waitingCount
    guard group.requesters.first == nil else { return }
    line.remove(group)
    groups[requester.subscriber] = nil
  }
}
