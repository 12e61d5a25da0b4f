import Model

/// The nonces and tokens of a store that a running gateway still writes. Its successor reads them ahead, so that requests wait
/// only while it reads the rest.
package struct JournalHeadStart: Sendable {
  let tokens: TokenHeadStart?
  let nonces: NonceTable
  /// For each segment, how many of its first records have been read.
  private(set) var known: [Int: Int] = [:]

  /// What cannot be read now is left to the recovery.
  package init(_ settings: StoreSettings) {
    tokens = TokenHeadStart(settings)
    nonces = NonceTable(capacity: settings.nonceCapacity)
    // Counting from the newest segment back gives one moment's journal: once a segment has a record, earlier ones are
    // complete. Reading past a gap could put a release after the claim that followed it.
    guard let segments = try? JournalKeeper.segments(in: StateFolder.journalPath(in: settings.stateDirectory)) else {
      return
    }
    let counted = segments.reversed().map { (segment: $0, count: $0.confirmedCount) }
    let read = try? NonceLoader.load(into: nonces, expecting: counted.reduce(0) { $0 + $1.count }) { loader in
      var read: [Int: Int] = [:]
      for (segment, count) in counted.reversed() {
        for index in 0..<count {
          guard let record = segment.record(at: index) else { return read }
          if !record.kind.movesToDatabase { loader.replay(record) }
        }
        read[segment.number] = count
      }
      return read
    }
    known = read ?? [:]
  }
}
