import Model
import SealwickWire

/// Lookups by name, for a bounded number of names. Memory is taken as they come. Once the cache is full, a new name
/// displaces the least recently used of its 16 neighbours. `Origin` is what a store keeps beside each.
final class KeyCache<Origin: Sendable>: Sendable {
  struct Entry: Sendable {
    /// Nil where no key has the name.
    let record: KeyRecord?
    let origin: Origin
  }

  /// A name that is not the ID of its record.
  private final class Alias: Sendable {
    let namespace: KeyNamespace
    let name: [UInt8]
    let record: KeyRecord?

    init(_ namespace: KeyNamespace, _ name: Bytes, record: KeyRecord?) {
      self.namespace = namespace
      self.name = name.array
      self.record = record
    }
  }

  private enum Content {
    case key(KeyRecord)
    case alias(Alias)

    var record: KeyRecord? {
      switch self {
      case .key(let record): record
      case .alias(let alias): alias.record
      }
    }

    /// In places of 2 KiB. With OpenSSL's expanded form, an ML-DSA key takes up to six times its own size.
    var weight: Int {
      guard case .publicKey(let key)? = record?.key else { return 1 }
      return 1 + key.raw.count * 6 / 2048
    }

    func isNamed(_ namespace: KeyNamespace, _ name: Bytes) -> Bool {
      switch self {
      case .key(let record):
        record.prefetch()
        return namespace == .id && record.hasID(name)
      case .alias(let alias):
        alias.record?.prefetch()
        return alias.namespace == namespace && alias.name.withBytes { $0 == name }
      }
    }
  }

  private struct Slot {
    /// Zero marks a vacant slot.
    var tag: UInt32 = 0
    var lastUse: UInt32 = 0
    var held: (content: Content, origin: Origin)?
  }

  /// Linear probing, with at least a quarter of the slots vacant.
  private struct Shard {
    var slots: [Slot] = []
    /// A copy of the array's count, so that a slot and the array's header are fetched from memory side by side.
    var size: Int = 0
    var count: Int = 0
    var weight: Int = 0
    /// Counts insertions, so that hits alone never bring it round.
    var clock: UInt32 = 0

    func home(of tag: UInt32) -> Int { Int((UInt64(tag) &* UInt64(size)) >> 32) }
    func next(after index: Int) -> Int { index + 1 == size ? 0 : index + 1 }
    func distance(from start: Int, to end: Int) -> Int { end >= start ? end - start : end + size - start }

    func index(of tag: UInt32, _ namespace: KeyNamespace, _ name: Bytes) -> Int? {
      guard size > 0 else { return nil }
      var index: Int = home(of: tag)
      while slots[index].tag != 0 {
        if slots[index].tag == tag, slots[index].held?.content.isNamed(namespace, name) == true { return index }
        index = next(after: index)
      }
      return nil
    }

    func leastRecentlyUsed(near tag: UInt32) -> Int {
      var index: Int = home(of: tag)
      var oldest: (index: Int, age: UInt32) = (index, 0)
      for _ in 0..<KeyCache.neighbours {
        while slots[index].tag == 0 { index = next(after: index) }
        let age: UInt32 = clock &- slots[index].lastUse
        if age >= oldest.age { oldest = (index, age) }
        index = next(after: index)
      }
      return oldest.index
    }

    mutating func add(_ slot: consuming Slot) {
      var index: Int = home(of: slot.tag)
      while slots[index].tag != 0 { index = next(after: index) }
      slots[index] = slot
      count += 1
    }

    /// Moves later slots back, so that no gap hides them.
    mutating func remove(at start: Int) -> Slot {
      var gap: Int = start
      var index: Int = next(after: gap)
      while slots[index].tag != 0 {
        if distance(from: home(of: slots[index].tag), to: index) >= distance(from: gap, to: index) {
          slots.swapAt(gap, index)
          gap = index
        }
        index = next(after: index)
      }
      count -= 1
      weight -= slots[gap].held?.content.weight ?? 0
      return exchange(&slots[gap], with: Slot())
    }

    mutating func resize(to newSize: Int) {
      var old: [Slot] = exchange(&slots, with: [Slot](repeating: Slot(), count: newSize))
      size = newSize
      count = 0
      // Moved and not copied, since a retain would fetch each record from memory.
      for index in old.indices where old[index].tag != 0 { add(exchange(&old[index], with: Slot())) }
    }
  }

  private static var neighbours: Int { 16 }

  private let shards: Shards<Shard> = Shards(bits: 8, Shard())
  private let mostInShard: Int
  private let seed: UInt64

  init(capacity: Int, seed: UInt64 = .random(in: .min ... .max)) {
    mostInShard = max((capacity - 1) / shards.count + 1, Self.neighbours)
    self.seed = seed
  }

  func find(_ namespace: KeyNamespace, _ name: Bytes) -> Entry? {
    let hash: UInt64 = hash(namespace, name)
    return shards.with(hash) { shard in
      guard let index = shard.index(of: Self.tag(hash), namespace, name) else { return nil }
      shard.slots[index].lastUse = shard.clock
      return shard.slots[index].held.map { Entry(record: $0.content.record, origin: $0.origin) }
    }
  }

  func insert(_ record: KeyRecord?, origin: Origin, as namespace: KeyNamespace, _ name: Bytes) {
    let content: Content =
      if let record, namespace == .id, record.hasID(name) { .key(record) } else {
        .alias(Alias(namespace, name, record: record))
      }
    let hash: UInt64 = hash(namespace, name)
    let tag: UInt32 = Self.tag(hash)
    let weight: Int = content.weight
    // The slot displaced last is returned so that it is freed outside the lock.
    _ = shards.with(hash) { shard -> Slot? in
      var displaced: Slot? = shard.index(of: tag, namespace, name).map { shard.remove(at: $0) }
      while shard.count > 0, shard.weight + weight > mostInShard {
        displaced = shard.remove(at: shard.leastRecentlyUsed(near: tag))
      }
      shard.weight += weight
      if (shard.count + 1) * 4 > shard.size * 3 {
        shard.resize(to: min(max(shard.size * 3 / 2, Self.neighbours), mostInShard * 4 / 3 + 1))
      }
      shard.add(Slot(tag: tag, lastUse: shard.clock, held: (content, origin)))
      shard.clock &+= 1
      return displaced
    }
  }

  func remove(_ namespace: KeyNamespace, _ name: Bytes) {
    let hash: UInt64 = hash(namespace, name)
    _ = shards.with(hash) { shard in shard.index(of: Self.tag(hash), namespace, name).map { shard.remove(at: $0) } }
  }

  func removeAll() {
    for index in 0..<shards.count { _ = shards.with(UInt64(index)) { exchange(&$0, with: Shard()) } }
  }

  private static func tag(_ hash: UInt64) -> UInt32 { UInt32(hash >> 32) | 1 }

  private func hash(_ namespace: KeyNamespace, _ name: Bytes) -> UInt64 {
    var state = mix(seed, UInt64(name.count) << 2 | UInt64(namespace.rawValue))
    var offset = 0
    while offset + 8 <= name.count {
      state = mix(state, name.load(at: offset, as: UInt64.self))
      offset += 8
    }
    return mix(state, name.slice(from: offset).reduce(0) { $0 << 8 | UInt64($1) })
  }
}
