import SealwickWire

/// Spare buffer memory of one thread, so that idle connections own none and busy ones allocate none.
package struct BufferPool: ~Copyable {
  private static let capacity: Int = 512
  private static let smallSize: Int = 4 << 10
  private static let byteLimit: Int = 16 << 20

  private let spares = UnsafeMutablePointer<ByteBuffer>.allocate(capacity: capacity)
  private var count: Int = 0
  private var byteCount: Int = 0

  package init() {}

  deinit {
    spares.deinitialize(count: count)
    spares.deallocate()
  }

  /// Gives `buffer` memory if it has none.
  package mutating func lend(to buffer: inout ByteBuffer) {
    guard buffer.capacity == 0 else { return }
    guard count > 0 else { return buffer.reserve(Self.smallSize) }
    count -= 1
    buffer = (spares + count).move()
    byteCount -= buffer.capacity
  }

  /// Takes the memory of `buffer`, dropping its contents.
  package mutating func reclaim(_ buffer: inout ByteBuffer) {
    guard buffer.capacity > 0 else { return }
    var spare = ByteBuffer()
    swap(&spare, &buffer)
    guard count < Self.capacity, byteCount + spare.capacity <= Self.byteLimit else { return }
    spare.removeAll()
    byteCount += spare.capacity
    (spares + count).initialize(to: spare)
    count += 1
  }
}
