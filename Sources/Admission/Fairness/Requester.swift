import Addresses

/// Whoever asks for costly work: a connection, or one client on a proxy's connection. It is never a key, since anyone
/// can forge under a key's ID.
package final class Requester: Linked {
  /// An IPv4 address or an IPv6 /64.
  let subscriber: IPAddress

  // `Reputations` keeps these.
  /// Above zero while its work mostly passes, and zero while nothing is known.
  var credit: Int = 0
  var failedAt: Int = 0

  // `FairQueue` keeps the rest.
  var turns = Line<Turn>()
  var waitingCount: Int = 0
  var spent: Int = 0
  var group: FairQueue.Group?
  var ahead: Requester?
  var behind: Requester?

  package init(at address: IPAddress) { subscriber = address.subscriber }
}

/// One piece of costly work that waits.
package final class Turn: Linked {
  /// In P-256 verifications, roughly.
  package let cost: Int
  package let start: () -> Void
  /// Set while it waits.
  var requester: Requester?
  var ahead: Turn?
  var behind: Turn?

  package init(cost: Int, start: @escaping () -> Void) {
    self.cost = cost
    self.start = start
  }
}

/// The order in which requesters are served. The names are the values of a metric's label.
package enum Rank: Int, CaseIterable, Sendable {
  /// Its work passes, or nothing speaks against it.
  case trusted
  /// Nothing is known of it or its address, and there is a flood.
  case unknown
  /// Nothing is known of it, and work from its address keeps failing.
  case suspect
  case failing
}
