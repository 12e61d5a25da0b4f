import Model
import SealwickCrypto
import SealwickWire
import Synchronization

/// Finds keys: from memory at once, or else from the database on a connection of its own, so that no lookup waits
/// for a write to reach the disk.
final class KeyDirectory: Sendable {
  private enum Finding {
    case answer(KeyAnswer)
    case row(CompactKey?)
  }

  private static let unknownCapacity: Int = 16384
  private static let mostWaiting: Int = 8192

  let counters: CounterRegistry = CounterRegistry()
  private let known: KeyCache<Void>
  /// Kept apart, so that a flood of invented IDs displaces no real key.
  private let unknown: KeyCache<Void> = KeyCache(capacity: unknownCapacity)
  private let reader: DatabaseQueue
  private let waiting: Atomic<Int> = Atomic(0)
  private let backlog: Backlog
  private let secret: MasterSecret
  /// Held from before a read's transaction begins until its records are cached. A writer takes it after its commit to
  /// drop old records, so one that was read before a revocation cannot enter the cache after it.
  private let filling: Mutex<Void> = Mutex(())

  init(databasePath: String, capacity: Int, backlog: Backlog, secret: MasterSecret) throws {
    known = KeyCache(capacity: capacity)
    reader = DatabaseQueue(try Database(path: databasePath), label: "sealwick.store.read", limit: Self.mostWaiting)
    self.backlog = backlog
    self.secret = secret
  }

  func cached(_ namespace: KeyNamespace, _ name: Bytes, takesBrief: Bool) -> KeyAnswer? {
    if let record = known.find(namespace, name)?.record { return takesBrief || !record.isBrief ? .found(record) : nil }
    return unknown.find(namespace, name) == nil ? nil : .unknown
  }

  /// Call it for each lookup that will go to `load`. Returns false if too many are waiting.
  func reserveLookup() -> Bool {
    if waiting.add(1, ordering: .relaxed).newValue <= Self.mostWaiting { return true }
    waiting.subtract(1, ordering: .relaxed)
    return false
  }

  /// `done` gets an answer for each lookup, in their order.
  func load(
    _ lookups: [KeyLookup], onFault: @escaping @Sendable (any Error) -> Void,
    done: @escaping @Sendable ([KeyAnswer]) -> Void
  ) {
    @Sendable func finish(_ answers: [KeyAnswer]?) {
      waiting.subtract(lookups.count, ordering: .relaxed)
      done(answers ?? lookups.map { _ in .unavailable })
    }
    let isQueued = reader.submit { [self] database in
      do {
        let results = try filling.withLock { _ in try fill(lookups, from: database) }
        for case .failure(let error) in results { onFault(error) }
        finish(results.map { (try? $0.get()) ?? .unavailable })
      } catch {
        onFault(error)
        finish(nil)
      }
    }
    if !isQueued { finish(nil) }
  }

  /// Past the caches, for a database that another process writes. Returns false if too many lookups are waiting.
  func readAfresh(_ lookup: KeyLookup, done: @escaping @Sendable (KeyAnswer) -> Void) -> Bool {
    reader.submit { [self] database in
      let answer = try? database.connection.transaction(writing: false) { () -> KeyAnswer in
        guard try database.format() <= StoreFormat.newest else { return .unavailable }
        guard let row = try database.compactKeys.find(lookup.namespace, lookup.name) else { return .unknown }
        return .found(try record(of: row, for: lookup, in: database))
      }
      done(answer ?? .unavailable)
    }
  }

  func forget(_ keys: [StoredKey]) {
    filling.withLock { _ in
      for key in keys {
        for (namespace, name) in [
          (KeyNamespace.id, key.id), (.shortID, key.shortID), (.user, key.userName?.indexName),
          (.stepUp, key.stepUpName),
        ] {
          name?.withBytes { bytes in
            known.remove(namespace, bytes)
            unknown.remove(namespace, bytes)
          }
        }
      }
    }
  }

  /// After an import. Counters that requests still hold learn of the values that it brought.
  func forgetAll(mergingCountersFrom database: Database?) throws {
    try filling.withLock { _ in
      known.removeAll()
      unknown.removeAll()
      guard let database else { return }
      for counter in counters.all {
        let stored = try database.window(of: counter.id)
        counter.window.withLock { $0.formUnion(stored) }
      }
    }
  }

  func close() { reader.wait { $0.connection.close() } }

  private func cached(_ lookup: KeyLookup) -> KeyAnswer? {
    lookup.name.withBytes { cached(lookup.namespace, $0, takesBrief: lookup.takesBrief) }
  }

  /// One damaged record fails only its own lookup.
  private func fill(_ lookups: [KeyLookup], from database: Database) throws -> [Result<KeyAnswer, any Error>] {
    let findings: [Result<Finding, any Error>] = try database.connection.transaction(writing: false) {
      lookups.map { lookup in
        Result {
          try cached(lookup).map(Finding.answer) ?? .row(database.compactKeys.find(lookup.namespace, lookup.name))
        }
      }
    }
    // The transaction must be over by now. It would not see the counters that have left the backlog since it began.
    return zip(lookups, findings).map { lookup, finding in
      Result {
        switch try finding.get() {
        case .answer(let answer): answer
        case .row(let row): try cached(lookup) ?? keep(row, for: lookup, in: database)
        }
      }
    }
  }

  private func keep(_ row: CompactKey?, for lookup: KeyLookup, in database: Database) throws -> KeyAnswer {
    let record: KeyRecord? = try row.map { try self.record(of: $0, for: lookup, in: database) }
    lookup.name.withBytes { (record == nil ? unknown : known).insert(record, origin: (), as: lookup.namespace, $0) }
    return record.map(KeyAnswer.found) ?? .unknown
  }

  private func record(of row: CompactKey, for lookup: KeyLookup, in database: Database) throws -> KeyRecord {
    try KeyRecord(opening: row.key, device: row.device, with: secret, brief: lookup.takesBrief) {
      try counter($0, in: database)
    }
  }

  private func counter(_ id: Fingerprint, in database: Database) throws -> AssertionCounter {
    if let live = counters.find(id) { return live }
    let counter = AssertionCounter(id: id, window: try backlog.window(of: id) { try database.window(of: id) })
    counters.register(counter)
    return counter
  }
}
