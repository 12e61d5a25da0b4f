import Model
import Testing

@testable import Store

@Suite struct NonceLoaderTests {
  /// Few nonces in few shards, so that claims, releases and long-lived ones meet. Too low a number fills the piles, and
  /// the highest makes them span several huge pages.
  @Test(arguments: [0, 5000, 600_000]) func itAgreesWithReplayingOneByOne(expected: Int) throws {
    var random = TableTests.Seeded(state: UInt64(expected))
    let subjects = (0..<UInt64(600)).map { Fingerprint(high: random.next() << 12 | $0 % 6 * 819, low: $0) }
    let kinds: [JournalRecord.Kind] =
      Array(repeating: [.nonce, .nonce, .nonceReleased], count: 30).flatMap { $0 }
      + [.longNonce, .longNonceReleased, .counter, .counterReleased, .binding]
    let records = (0..<5000).map { _ in
      JournalRecord(
        kind: kinds[Int(random.next() % 95)], subject: subjects[Int(random.next() % 600)],
        value: UInt32(random.next() % 3))
    }
    var model: [Fingerprint: UInt32] = [:]
    for record in records {
      let kept = model[record.subject]
      if [.nonce, .longNonce].contains(record.kind), record.value > kept ?? 0 { model[record.subject] = record.value }
      if [.nonceReleased, .longNonceReleased].contains(record.kind), kept == record.value {
        model[record.subject] = nil
      }
    }

    let table = NonceTable(capacity: 1)
    for half in [records[..<2500], records[2500...]] {
      try NonceLoader.load(into: table, expecting: expected) { loader in for record in half { loader.replay(record) } }
    }
    #expect(table.count == model.count && (200..<590).contains(model.count))
    // A release takes only a nonce with that very expiry.
    for (subject, time) in model { table.release(NonceEntry(subject, keepUntil: time), holder: nil, journal: nil) }
    #expect(table.count == 0)
  }

  @Test func whatWasReadBeforeAnErrorIsKept() {
    let table = NonceTable(capacity: 1)
    #expect(throws: StoreError.self) {
      try NonceLoader.load(into: table, expecting: 1) { loader in
        loader.replay(JournalRecord(kind: .nonce, subject: .zero, value: 1))
        throw StoreError(.fault, "unreadable")
      }
    }
    #expect(table.count == 1)
  }
}
