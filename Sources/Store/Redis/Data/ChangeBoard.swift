import Model
import Synchronization

/// What this gateway has heard of changes in Redis, by which any thread judges a cached copy without a lock. Records
/// share buckets, so a change can cost an unrelated record a second read. Times are monotonic microseconds.
final class ChangeBoard: @unchecked Sendable {
  enum Standing: Comparable {
    case current
    /// Nothing is known against it, but its partition has not answered lately.
    case unconfirmed
    case changed
  }

  /// A copy is trusted for this long after its partition was last asked for changes.
  static let trustMicroseconds: Int = 4_000_000
  private static let buckets: Int = 1024
  private static let trustedUntil = buckets
  private static let resetAt = buckets + 1
  private static let heldSince = buckets + 2
  private static let row: Int = buckets + 3

  private let cells: UnsafeMutablePointer<Atomic<Int>> = .allocate(capacity: KeySpace.partitions * row)

  init() {
    for index in 0..<KeySpace.partitions * Self.row {
      (cells + index).initialize(to: Atomic(index % Self.row == Self.heldSince ? .max : 0))
    }
  }

  deinit { cells.deallocate() }

  /// Part of the stored format, since guards log these numbers.
  static func bucket(of name: RecordName) -> Int { Int(name.id.low % UInt64(buckets)) }

  /// All that the board goes by, in four bytes.
  static func cell(of name: RecordName) -> UInt32 { UInt32(name.partition * buckets + bucket(of: name)) }

  /// A name that stands for any other in its cell.
  static func name(inCell cell: UInt32) -> RecordName {
    RecordName(.mark, Fingerprint(high: 0, low: UInt64(cell)), partition: Int(cell) / buckets)
  }

  /// `readAt` is no later than when the read was sent.
  func standing(of name: RecordName, readAt: Int, now: Int) -> Standing {
    let row = cells + name.partition * Self.row
    let changedAt = row[Self.bucket(of: name)].load(ordering: .acquiring)
    if readAt <= max(changedAt, row[Self.resetAt].load(ordering: .acquiring)) { return .changed }
    let trustedUntil = max(readAt + Self.trustMicroseconds, row[Self.trustedUntil].load(ordering: .acquiring))
    return now < trustedUntil ? .current : .unconfirmed
  }

  func noteChange(bucket: Int, in partition: Int, at time: Int) { raise(bucket % Self.buckets, partition, to: time) }
  func noteReset(of partition: Int, at time: Int) { raise(Self.resetAt, partition, to: time) }

  func confirm(_ partition: Int, askedAt time: Int) {
    raise(Self.trustedUntil, partition, to: time + Self.trustMicroseconds)
  }

  /// For the scripts: a guard of this partition that was born after this time, by Redis's clock, replaces a lost one.
  func heldSince(_ partition: Int) -> Int? {
    let time = cells[partition * Self.row + Self.heldSince].load(ordering: .relaxed)
    return time == .max ? nil : time
  }

  /// This partition's guard says that the store has held keys since `time`.
  func noteHolding(of partition: Int, since time: Int) {
    guard heldSince(partition) != 0 else { return }
    for each in 0..<KeySpace.partitions {
      cells[each * Self.row + Self.heldSince].min(each == partition ? 0 : time, ordering: .relaxed)
    }
  }

  private func raise(_ column: Int, _ partition: Int, to time: Int) {
    cells[partition * Self.row + column].max(time, ordering: .releasing)
  }
}

/// The cells of the records that a cached key was made from. A key that is found by its ID has at most two.
struct KeyOrigin: Sendable {
  private let readAt: Int
  private let first: UInt32
  private let last: UInt32
  private let between: [UInt32]

  /// Nil without a record.
  init?(records: [RecordName], readAt: Int) {
    guard let first = records.first, let last = records.last else { return nil }
    self.readAt = readAt
    self.first = ChangeBoard.cell(of: first)
    self.last = ChangeBoard.cell(of: last)
    between = records.dropFirst().dropLast().map(ChangeBoard.cell(of:))
  }

  /// The worst that `judge` says of any.
  func standing(by judge: (RecordName, _ readAt: Int) -> ChangeBoard.Standing) -> ChangeBoard.Standing {
    func standing(_ cell: UInt32) -> ChangeBoard.Standing { judge(ChangeBoard.name(inCell: cell), readAt) }
    return between.reduce(max(standing(first), standing(last))) { max($0, standing($1)) }
  }
}
