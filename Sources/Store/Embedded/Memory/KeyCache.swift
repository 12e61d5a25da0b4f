import SealwickWire

/// Lookups by name, in a fixed number of slots. A new name displaces the least recently used of its 16 neighbours.
final class KeyCache: Sendable {
  enum Namespace: UInt64, Sendable { case id, shortID, user }

  final class Entry: Sendable {
    let namespace: Namespace
    let name: [UInt8]
    /// Nil where no key has the name.
    let record: KeyRecord?
    /// With Redis, what tells whether the record is still right.
    let origin: KeyOrigin?

    init(_ namespace: Namespace, name: [UInt8], record: KeyRecord?, origin: KeyOrigin? = nil) {
      (self.namespace, self.name, self.record, self.origin) = (namespace, name, record, origin)
    }
  }

  private struct Slot {
    var tag: UInt64 = 0
    var lastUse: Int = 0
    var entry: Entry?
  }

  private struct Shard {
    var slots: [Slot] = []
    var clock: Int = 0
  }

  private static let ways: Int = 16

  private let shards: Shards<Shard> = Shards(bits: 8, Shard())
  private let setsPerShard: Int
  private let seed: UInt64 = .random(in: .min ... .max)

  init(capacity: Int) { setsPerShard = max(capacity - 1, 0) / (shards.count * Self.ways) + 1 }

  func find(_ namespace: Namespace, _ name: Bytes) -> Entry? {
    let tag = tag(namespace, name)
    return shards.with(tag) { shard in
      guard let index = index(of: tag, namespace, name, in: shard.slots) else { return nil }
      shard.clock += 1
      shard.slots[index].lastUse = shard.clock
      return shard.slots[index].entry
    }
  }

  func insert(_ entry: Entry) {
    entry.name.withBytes { name in
      let tag = tag(entry.namespace, name)
      // The displaced entry is returned so that it is freed outside the lock.
      _ = shards.with(tag) { shard -> Entry? in
        if shard.slots.isEmpty { shard.slots = [Slot](repeating: Slot(), count: setsPerShard * Self.ways) }
        let oldest = set(of: tag).min { shard.slots[$0].lastUse < shard.slots[$1].lastUse }
        guard let index = index(of: tag, entry.namespace, name, in: shard.slots) ?? oldest else { return nil }
        shard.clock += 1
        defer { shard.slots[index] = Slot(tag: tag, lastUse: shard.clock, entry: entry) }
        return shard.slots[index].entry
      }
    }
  }

  func remove(_ namespace: Namespace, _ name: Bytes) {
    let tag = tag(namespace, name)
    shards.with(tag) { shard in
      if let index = index(of: tag, namespace, name, in: shard.slots) { shard.slots[index] = Slot() }
    }
  }

  func removeAll() {
    for index in 0..<shards.count {
      _ = shards.with(UInt64(index)) { shard in
        defer { shard = Shard() }
        return shard
      }
    }
  }

  private func set(of tag: UInt64) -> Range<Int> {
    let first = Int(((tag >> 32) &* UInt64(setsPerShard)) >> 32) * Self.ways
    return first..<first + Self.ways
  }

  private func index(of tag: UInt64, _ namespace: Namespace, _ name: Bytes, in slots: [Slot]) -> Int? {
    if slots.isEmpty { return nil }
    for index in set(of: tag) where slots[index].tag == tag {
      if let entry = slots[index].entry, entry.namespace == namespace, entry.name.withBytes({ $0 == name }) {
        return index
      }
    }
    return nil
  }

  private func tag(_ namespace: Namespace, _ name: Bytes) -> UInt64 {
    var (state, offset) = (mix(seed, UInt64(name.count) << 2 | namespace.rawValue), 0)
    while offset + 8 <= name.count {
      (state, offset) = (mix(state, name.load(at: offset, as: UInt64.self)), offset + 8)
    }
    return mix(state, name.slice(from: offset).reduce(0) { $0 << 8 | UInt64($1) })
  }
}
