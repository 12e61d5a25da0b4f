import Synchronization

/// A fixed number of values, each under its own lock, so that workers seldom meet.
final class Shards<Value: Sendable>: @unchecked Sendable {
  private let locks: UnsafeMutablePointer<Mutex<Value>>
  let count: Int

  init(bits: Int, _ initial: Value) {
    count = 1 << bits
    locks = .allocate(capacity: count)
    for index in 0..<count { (locks + index).initialize(to: Mutex(initial)) }
  }

  deinit { locks.deinitialize(count: count).deallocate() }

  /// The low bits of `hash` choose the shard.
  @inline(__always) func with<Result: Sendable>(_ hash: UInt64, _ body: (inout Value) -> Result) -> Result {
    locks[Int(truncatingIfNeeded: hash) & (count - 1)].withLock { body(&$0) }
  }

  @inline(__always) func prefetch(_ hash: UInt64) { (locks + (Int(truncatingIfNeeded: hash) & (count - 1))).prefetch() }

  func withEach(_ body: (inout Value) -> Void) {
    for index in 0..<count { with(UInt64(index), body) }
  }
}

/// Folds two words into one. It spreads keys over tables and detects damage; it is no defence against forgery.
func mix(_ state: UInt64, _ word: UInt64) -> UInt64 {
  let product = (state ^ word).multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
  return (product.high ^ product.low) &+ 0x632B_E59B_D9B4_E019
}
