import Model
import Synchronization

extension TokenBinding: FlatEntry {
  static let vacant: TokenBinding = TokenBinding(token: .zero, owner: .zero, keepUntil: 0)

  var hash: UInt64 { token.high }

  func hasSameIdentity(as other: TokenBinding) -> Bool { token == other.token }
}

extension TokenRevocation: FlatEntry {
  static let vacant: TokenRevocation = TokenRevocation(subject: .zero, keepUntil: 0)

  var hash: UInt64 { subject.high }

  func hasSameIdentity(as other: TokenRevocation) -> Bool { subject == other.subject }
}

/// Every live binding and revocation, so that a request never waits for the database to judge a token.
final class TokenTable: Sendable {
  /// Revocations outlast their tokens by this many seconds, in case the clock steps back.
  static let revocationGrace: UInt32 = 3600

  private let bindings: Shards<FlatTable<TokenBinding>> = Shards(bits: 11, FlatTable())
  private let revocations: Shards<FlatTable<TokenRevocation>> = Shards(bits: 10, FlatTable())
  private let bound: Atomic<Int> = Atomic(0)
  private let revoked: Atomic<Int> = Atomic(0)
  private let capacity: Int

  init(capacity: Int) { self.capacity = capacity }

  var bindingCount: Int { bound.load(ordering: .relaxed) }
  var hasRoomForRevocation: Bool { revoked.load(ordering: .relaxed) < capacity }

  func standing(_ token: TokenIdentity, presenter: Fingerprint?, bind: Bool, journal: Journal) -> TokenAnswer {
    revocations.prefetch(token.id.high)
    if let session = token.session { revocations.prefetch(session.high) }
    if let user = token.user { revocations.prefetch(user.high) }
    let binding = TokenBinding(token: token.id, owner: presenter ?? .zero, keepUntil: token.keepUntil)
    bindings.with(binding.hash) { $0.prefetch(binding) }
    if isRevoked(token, by: token.id) || isRevoked(token, by: token.session) || isRevoked(token, by: token.user) {
      return .revoked
    }
    return bindings.with(binding.hash) { table in
      if let found = table.find(binding) { return found.owner == presenter ? .boundToPresenter : .boundElsewhere }
      guard bind, let presenter else { return .unbound }
      let hasRoom = bound.add(1, ordering: .relaxed).newValue <= capacity
      let record = JournalRecord(kind: .binding, subject: token.id, holder: presenter, value: binding.keepUntil)
      guard hasRoom, journal.append(record) else {
        bound.subtract(1, ordering: .relaxed)
        return hasRoom ? .unavailable : .overloaded
      }
      table.put(binding)
      return .boundToPresenter
    }
  }

  func reserve(bindings bindingCount: Int, revocations revocationCount: Int) {
    bindings.withEach { $0.reserve(bindingCount / bindings.count) }
    revocations.withEach { $0.reserve(revocationCount / revocations.count) }
  }

  /// For a table that no request is using, and that may still have an owner whom the database has forgotten.
  func replace(_ binding: TokenBinding) {
    bindings.with(binding.hash) { table in
      if binding.keepUntil != 0, table.put(binding) { bound.add(1, ordering: .relaxed) }
    }
  }

  /// A token that has an owner keeps it.
  func restore(_ binding: TokenBinding) {
    bindings.with(binding.hash) { table in
      if binding.keepUntil != 0, table.find(binding) == nil, table.put(binding) { bound.add(1, ordering: .relaxed) }
    }
  }

  func add(_ revocation: TokenRevocation) {
    revocations.with(revocation.hash) { table in
      guard revocation.keepUntil != 0 else { return }
      if table.put(revocation.merged(with: table.find(revocation))) { revoked.add(1, ordering: .relaxed) }
    }
  }

  func sweep(before horizon: UInt32) {
    let earlier = horizon - min(horizon, Self.revocationGrace)
    bindings.withEach { bound.subtract($0.sweep(before: horizon) { _ in }, ordering: .relaxed) }
    revocations.withEach { revoked.subtract($0.sweep(before: earlier) { _ in }, ordering: .relaxed) }
  }

  private func isRevoked(_ token: TokenIdentity, by subject: Fingerprint?) -> Bool {
    guard let subject else { return false }
    return revocations.with(subject.high) { $0.find(TokenRevocation(subject: subject))?.covers(token) ?? false }
  }
}
