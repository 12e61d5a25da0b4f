import Model
import Net
import SealwickWire
import Testing

@testable import Store

/// The tables against plain models, with seeded inputs.
@Suite struct TableTests {
  struct Seeded: RandomNumberGenerator {
    var state: UInt64 = 0

    mutating func next() -> UInt64 {
      state += 1
      return mix(mix(1, state), 2)
    }
  }

  @Test func aTableWithReservedRoomDoesNotGrowWhileItIsFilledInOrder() {
    var (random, table) = (Seeded(), FlatTable<NonceEntry>())
    let entries = (0..<1100).map { _ in random.next() }.sorted().map {
      NonceEntry(Fingerprint(high: $0, low: 0), keepUntil: 1)
    }
    table.reserve(1000)
    let room = table.allocatedBytes
    for entry in entries { table.put(entry) }
    #expect(table.allocatedBytes == room && entries.allSatisfy { table.find($0) != nil })
  }

  @Test func aFlatTableAgreesWithADictionary() {
    var random = Seeded()
    var table = FlatTable<NonceEntry>()
    var model = [UInt64: UInt32]()
    func entry(_ name: UInt64, _ time: UInt32) -> NonceEntry {
      NonceEntry(Fingerprint(high: mix(0, name / 2), low: name), keepUntil: time)
    }
    for time in UInt32(1)...400 {
      for _ in 0..<20 {
        let name = UInt64.random(in: 0..<300, using: &random)
        let until = time + .random(in: 0..<20, using: &random)
        if let kept = model[name], Bool.random(using: &random) {
          #expect(table.remove(entry(name, kept + 1)) == false)
          #expect(table.remove(entry(name, kept)) == true)
          model[name] = nil
        } else {
          #expect(table.put(entry(name, until)) == (model.updateValue(until, forKey: name) == nil))
        }
      }
      let horizon = time % 50 == 0 ? time + 17 : time
      _ = table.sweep(before: horizon) { #expect($0.keepUntil < horizon) }
      model = model.filter { $0.value >= horizon }
      #expect(table.count == model.count && (0..<300).allSatisfy { table.find(entry($0, 1))?.keepUntil == model[$0] })
    }
  }

  /// 2,441 entries are one shard's share of ten million.
  @Test func aNonceTakesAtMost27BytesWhileTheTableGrows() {
    var random = Seeded()
    var table = FlatTable<NonceEntry>()
    for count in 1...5000 {
      table.put(NonceEntry(Fingerprint(high: random.next(), low: 0), keepUntil: 1))
      if count >= 1000 { #expect(table.allocatedBytes <= 27 * count) }
    }
  }

  @Test func aCounterWindowAgreesWithASet() throws {
    var random = Seeded()
    var window = CounterWindow()
    var used = Set([0])
    var highest = 0
    for step in 0..<5000 {
      let value = max(0, highest + .random(in: -1100...(step % 500 == 0 ? 5000 : 60), using: &random))
      let isGood = value >= highest - 1024 && !used.contains(value)
      #expect(window.accepts(UInt32(value), window: 1024) == isGood)
      guard isGood else { continue }
      window.use(UInt32(value))
      used.insert(value)
      highest = max(highest, value)
    }
    #expect(CounterWindow(encoded: window.encoded) == window)
  }

  @Test func theRateLimiterForgetsNoEmptyBucketWhileItGrows() {
    let limiter = RateLimiter()
    let limit = RateLimit(RateRule(rate: 1, period: 60, burst: 1), scope: .everyRoute)
    func passes(at seconds: Int) -> Int {
      let now = Instant(unixMilliseconds: 0, uptimeMicroseconds: seconds * 1_000_000)
      return (0..<40000).count { limiter.take(limit, from: Fingerprint(high: UInt64($0), low: 0), now: now) == nil }
    }
    #expect([passes(at: 1), passes(at: 60), passes(at: 61)] == [40000, 0, 40000])
  }
}
