/// An entry whose identity is already a uniform hash.
protocol FlatEntry: BitwiseCopyable, Sendable {
  static var vacant: Self { get }
  /// The last second for which the entry is kept. Zero marks a vacant slot.
  var keepUntil: UInt32 { get }
  var hash: UInt64 { get }
  func hasSameIdentity(as other: Self) -> Bool
}

/// An open-addressed table with no overhead but its vacant slots. It is kept 62 to 80% full while it grows, and is
/// meant as one of thousands of shards, so that growing or sweeping it takes microseconds.
struct FlatTable<Entry: FlatEntry>: Sendable {
  private var slots: [Entry] = []
  /// A copy of the array's count, so that a slot and the array's header are fetched from memory side by side.
  private var size: Int = 0
  private var earliestExpiry: UInt32 = .max
  private(set) var count: Int = 0

  var allocatedBytes: Int { slots.capacity * MemoryLayout<Entry>.stride }

  func prefetch(_ probe: Entry) { slots.prefetch(at: home(of: probe), lines: 2) }

  func find(_ probe: Entry) -> Entry? {
    if size == 0 { return nil }
    let found = slots[position(of: probe)]
    return found.keepUntil == 0 ? nil : found
  }

  /// Call it before adding entries in the order of their hashes. A table that grew meanwhile would have them all in one
  /// run, and take quadratic time.
  mutating func reserve(_ expected: Int) { if expected * 5 > size * 4 { resize(for: max(expected, count)) } }

  /// Returns false if it replaced an entry.
  @discardableResult mutating func put(_ entry: Entry) -> Bool {
    precondition(entry.keepUntil != 0)
    if (count + 1) * 5 > size * 4 { resize(for: count) }
    let index = position(of: entry)
    let isNew = slots[index].keepUntil == 0
    slots[index] = entry
    earliestExpiry = min(earliestExpiry, entry.keepUntil)
    if isNew { count += 1 }
    return isNew
  }

  /// Puts each entry, unless the table has it already and keeps it at least as long.
  mutating func keepLongest(of entries: some Sequence<Entry>) {
    for entry in entries where entry.keepUntil != 0 {
      if (count + 1) * 5 > size * 4 { resize(for: count) }
      let index = position(of: entry)
      let kept = slots[index].keepUntil
      guard entry.keepUntil > kept else { continue }
      slots[index] = entry
      earliestExpiry = min(earliestExpiry, entry.keepUntil)
      if kept == 0 { count += 1 }
    }
  }

  /// Removes the entry only if its expiry is the same too, since otherwise someone else has put it there.
  mutating func remove(_ entry: Entry) -> Bool {
    guard find(entry)?.keepUntil == entry.keepUntil else { return false }
    vacate(position(of: entry))
    return true
  }

  /// Removes what expired before `horizon`, and returns how many that was.
  mutating func sweep(before horizon: UInt32, willRemove: (Entry) -> Void) -> Int {
    guard earliestExpiry < horizon else { return 0 }
    let before = count
    // Less one, a vacant slot's zero is the latest time of all. That saves a branch which no processor could predict.
    var earliestLessOne = UInt32.max
    for index in slots.indices {
      while slots[index].keepUntil &- 1 < horizon - 1 {
        willRemove(slots[index])
        vacate(index)
      }
      earliestLessOne = min(earliestLessOne, slots[index].keepUntil &- 1)
    }
    earliestExpiry = count == 0 ? .max : earliestLessOne + 1
    if count == 0 {
      slots = []
      size = 0
    } else if count * 2 + 8 < size {
      resize(for: count)
    }
    return before - count
  }

  private func home(of entry: Entry) -> Int { Int(((entry.hash >> 32) &* UInt64(size)) >> 32) }
  private func next(after index: Int) -> Int { index + 1 == size ? 0 : index + 1 }

  /// Where the entry is, or else the vacant slot where it belongs.
  private func position(of entry: Entry) -> Int {
    var index = home(of: entry)
    while slots[index].keepUntil != 0, !slots[index].hasSameIdentity(as: entry) { index = next(after: index) }
    return index
  }

  /// Moves later entries of the run back, so that no tombstone is needed (Knuth's algorithm 6.4 R).
  private mutating func vacate(_ start: Int) {
    var hole = start
    var index = next(after: start)
    while slots[index].keepUntil != 0 {
      let home = home(of: slots[index])
      let staysReachable = hole < index ? hole < home && home <= index : hole < home || home <= index
      if !staysReachable {
        slots[hole] = slots[index]
        hole = index
      }
      index = next(after: index)
    }
    slots[hole] = .vacant
    count -= 1
  }

  private mutating func resize(for expected: Int) {
    let old = slots
    size = expected * 100 / 62 + 4
    slots = [Entry](repeating: .vacant, count: size)
    for entry in old where entry.keepUntil != 0 { slots[position(of: entry)] = entry }
  }
}
