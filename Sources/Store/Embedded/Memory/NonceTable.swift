import Model
import Synchronization

/// 96 bits of a keyed hash of a key and a nonce, and when to forget them: 16 bytes.
struct NonceEntry: FlatEntry {
  static let vacant: NonceEntry = NonceEntry(Fingerprint(high: 0, low: 0), keepUntil: 0)

  let hash: UInt64
  private let rest: UInt32
  let keepUntil: UInt32

  init(_ fingerprint: Fingerprint, keepUntil: UInt32) {
    hash = fingerprint.high
    rest = UInt32(truncatingIfNeeded: fingerprint.low)
    self.keepUntil = keepUntil
  }

  var fingerprint: Fingerprint { Fingerprint(high: hash, low: UInt64(rest)) }

  func hasSameIdentity(as other: NonceEntry) -> Bool { hash == other.hash && rest == other.rest }
}

/// Every live nonce. Only `sweep` forgets one, and it tells the floor first, so no timing lets a replay through.
final class NonceTable: Sendable {
  enum Outcome { case fresh, replayed, unknown, full, notJournalled }

  /// Nonces expire together in buckets of this many seconds.
  static let bucketLength: Int = 16
  static let mostLongLivedPerKey: Int = 1000
  private static let shardBits: Int = 12
  static var shardCount: Int { 1 << shardBits }

  private let shards: Shards<FlatTable<NonceEntry>> = Shards(bits: shardBits, FlatTable())
  /// For each key, the expiry times of its long-lived nonces.
  private let longLived: Shards<[Fingerprint: [UInt32]]> = Shards(bits: 6, [:])
  private let capacity: Int
  private let live: Atomic<Int> = Atomic(0)
  private let lockedFloor: Mutex<ReplayFloor> = Mutex(ReplayFloor())
  /// Copies of two of the floor's values, which spare ordinary requests its lock.
  private let lastDoubtedCreation: Atomic<Int> = Atomic(0)
  private let lastDiscarded: Atomic<Int> = Atomic(0)

  init(capacity: Int) { self.capacity = capacity }

  static func shard(of entry: NonceEntry) -> Int { Int(truncatingIfNeeded: entry.hash) & (shardCount - 1) }

  var count: Int { live.load(ordering: .relaxed) }
  var isFull: Bool { count >= capacity }
  var isHalfFull: Bool { count > capacity / 2 }
  var floor: ReplayFloor { lockedFloor.withLock { $0 } }

  var allocatedBytes: Int {
    var total = 0
    shards.withEach { total += $0.allocatedBytes }
    return total
  }

  func changeFloor(_ change: (inout ReplayFloor) -> Void) {
    lockedFloor.withLock { floor in
      change(&floor)
      lastDoubtedCreation.store(floor.lastDoubtedCreation, ordering: .releasing)
      lastDiscarded.store(floor.lastDiscarded, ordering: .releasing)
    }
  }

  func prefetch(_ entry: NonceEntry) { shards.with(entry.hash) { $0.prefetch(entry) } }

  /// `holder` is the key whose quota a long-lived nonce counts against. The journal is written under the shard's
  /// lock, so it holds claims and releases of one nonce in their true order.
  func claim(_ entry: NonceEntry, created: Int, expires: Int?, holder: Fingerprint?, journal: Journal) -> Outcome {
    shards.with(entry.hash) { table in
      if table.find(entry) != nil { return .replayed }
      if isInDoubt(created: created, expires: expires, keepUntil: Int(entry.keepUntil)) { return .unknown }
      guard live.add(1, ordering: .relaxed).newValue <= capacity, hold(entry, for: holder, limited: true) else {
        live.subtract(1, ordering: .relaxed)
        return .full
      }
      guard journal.append(JournalRecord(nonce: entry, holder: holder, isRelease: false)) else {
        uncount(entry, holder: holder)
        return .notJournalled
      }
      table.put(entry)
      return .fresh
    }
  }

  /// Without a journal, this replays a release. If the journal has no room, a restart brings the nonce back.
  func release(_ entry: NonceEntry, holder: Fingerprint?, journal: Journal?) {
    shards.with(entry.hash) { table in
      guard table.remove(entry) else { return }
      uncount(entry, holder: holder)
      _ = journal?.append(JournalRecord(nonce: entry, holder: holder, isRelease: true))
    }
  }

  /// Puts back a nonce that was claimed before a restart, whatever the limits are now.
  func restore(_ entry: NonceEntry, holder: Fingerprint?) {
    shards.with(entry.hash) { table in
      guard entry.keepUntil > table.find(entry)?.keepUntil ?? 0 else { return }
      if table.put(entry) { live.add(1, ordering: .relaxed) }
      _ = hold(entry, for: holder, limited: false)
    }
  }

  /// The same as restoring each of one shard's ordinary nonces in turn, but releasing those at the rising `offsets`.
  func restore(_ entries: Slice<UnsafeMutableBufferPointer<NonceEntry>>, releasing offsets: [Int]) {
    guard let first = entries.first else { return }
    shards.with(first.hash) { table in
      let before = table.count
      table.reserve(before + entries.count - 2 * offsets.count)
      var next = entries.startIndex
      for offset in offsets {
        let release = entries.startIndex + offset
        table.keepLongest(of: entries[next..<release])
        _ = table.remove(entries[release])
        next = release + 1
      }
      table.keepLongest(of: entries[next..<entries.endIndex])
      live.add(table.count - before, ordering: .relaxed)
    }
  }

  /// `horizon` is the start of a bucket.
  func sweep(before horizon: UInt32) {
    var noted: Set<Int> = []
    var latest = -1
    shards.withEach { table in
      let removed = table.sweep(before: horizon) { entry in
        let start = Int(entry.keepUntil) / Self.bucketLength * Self.bucketLength
        guard start != latest else { return }
        latest = start
        if noted.insert(start).inserted { changeFloor { $0.noteDiscarded(start...start + Self.bucketLength - 1) } }
      }
      if removed > 0 { live.subtract(removed, ordering: .relaxed) }
    }
    longLived.withEach { holders in
      for (holder, times) in holders where times.contains(where: { $0 < horizon }) {
        let left = times.filter { $0 >= horizon }
        holders[holder] = left.isEmpty ? nil : left
      }
    }
  }

  private func isInDoubt(created: Int, expires: Int?, keepUntil: Int) -> Bool {
    if created > lastDoubtedCreation.load(ordering: .acquiring), keepUntil > lastDiscarded.load(ordering: .acquiring) {
      return false
    }
    return lockedFloor.withLock { $0.doubts(created: created, expires: expires, keepUntil: keepUntil) }
  }

  private func hold(_ entry: NonceEntry, for holder: Fingerprint?, limited: Bool) -> Bool {
    guard let holder else { return true }
    return longLived.with(holder.high) { holders in
      if limited, holders[holder]?.count ?? 0 >= Self.mostLongLivedPerKey { return false }
      holders[holder, default: []].append(entry.keepUntil)
      return true
    }
  }

  private func uncount(_ entry: NonceEntry, holder: Fingerprint?) {
    live.subtract(1, ordering: .relaxed)
    guard let holder else { return }
    longLived.with(holder.high) { holders in
      guard let index = holders[holder]?.lastIndex(of: entry.keepUntil) else { return }
      holders[holder]?.remove(at: index)
      if holders[holder]?.isEmpty == true { holders[holder] = nil }
    }
  }
}
