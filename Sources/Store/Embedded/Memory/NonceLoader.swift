import CLinux
import Glibc
import Net

/// Replays a journal's nonces into the table. One by one, each would wait for memory, and each shard would grow dozens
/// of times. So they are first dealt into a pile for each shard, which is then sized once and filled while it is in the
/// cache. A nonce has one shard, so its records keep their order.
struct NonceLoader: ~Copyable {
  private static var entryBytes: Int { MemoryLayout<NonceEntry>.stride }
  /// A multiple of every page size.
  private static let hugePageBytes: Int = 2 << 20

  private let table: NonceTable
  private let pileSize: Int
  /// The piles, side by side. A mapping of its own can have huge pages, and leaves no holes in the heap.
  private let piles: UnsafeMutableBufferPointer<NonceEntry>
  /// Each is below `pileSize`, since a full pile is emptied at once.
  private var heights: [Int] = Array(repeating: 0, count: NonceTable.shardCount)
  /// For each pile, which of its entries are releases.
  private var releases: [[Int]] = Array(repeating: [], count: NonceTable.shardCount)

  /// The table is complete only once this returns or throws. A wrong `expected` number of records costs only time.
  static func load<Result>(
    into table: NonceTable, expecting expected: Int, _ read: (inout NonceLoader) throws -> Result
  ) throws -> Result {
    var loader = try NonceLoader(table: table, share: expected / NonceTable.shardCount)
    defer { loader.finish() }
    return try read(&loader)
  }

  private init(table: NonceTable, share: Int) throws {
    // Four standard deviations to spare. An odd size spreads the piles' tops over the cache's sets.
    let pileSize = (share + 4 * Int(Double(share).squareRoot()) + 4) | 1
    let count = pileSize * NonceTable.shardCount
    let bytes = count * Self.entryBytes
    let start = mmap(nil, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
    guard let start, start != MAP_FAILED else { throw SystemError("cannot reserve memory for the journal's nonces") }
    madvise(start, bytes, MADV_HUGEPAGE)
    self.table = table
    self.pileSize = pileSize
    piles = UnsafeMutableBufferPointer(start: start.bindMemory(to: NonceEntry.self, capacity: count), count: count)
  }

  deinit { munmap(piles.baseAddress, piles.count * Self.entryBytes) }

  /// Records that name no nonce are ignored.
  @inline(__always) mutating func replay(_ record: JournalRecord) {
    if record.kind == .nonce { deal(record.nonce) } else { replayRare(record) }
  }

  @inline(__always) private mutating func deal(_ entry: NonceEntry) {
    let shard = NonceTable.shard(of: entry)
    let index = shard * pileSize + heights[shard]
    piles[index] = entry
    prefetch_line(UInt(bitPattern: piles.baseAddress) &+ UInt(index * Self.entryBytes) &+ 64)
    heights[shard] += 1
    if heights[shard] == pileSize { empty(shard) }
  }

  private mutating func replayRare(_ record: JournalRecord) {
    let shard = NonceTable.shard(of: record.nonce)
    switch record.kind {
    case .nonceReleased:
      releases[shard].append(heights[shard])
      deal(record.nonce)
    case .longNonce:
      empty(shard)
      table.restore(record.nonce, holder: record.holder)
    case .longNonceReleased:
      empty(shard)
      table.release(record.nonce, holder: record.holder, journal: nil)
    case .nonce, .counter, .counterReleased, .binding: break
    }
  }

  private mutating func empty(_ shard: Int) {
    guard heights[shard] > 0 else { return }
    let start = shard * pileSize
    table.restore(piles[start..<start + heights[shard]], releasing: releases[shard])
    heights[shard] = 0
    releases[shard] = []
  }

  /// Gives the piles' memory back as the table takes its own, so that the two do not add up.
  private mutating func finish() {
    var freed = 0
    for shard in 0..<NonceTable.shardCount {
      empty(shard)
      let done = (shard + 1) * pileSize * Self.entryBytes / Self.hugePageBytes * Self.hugePageBytes
      guard done > freed else { continue }
      madvise(UnsafeMutableRawPointer(piles.baseAddress)?.advanced(by: freed), done - freed, MADV_DONTNEED)
      freed = done
    }
  }
}
