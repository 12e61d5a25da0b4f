import CLinux
import SealwickWire

/// Asks the processor for memory that will be written soon. With hundreds of requests in flight, what one of them left
/// is no longer in the nearest caches, and these hints let the waits for it overlap. A hint cannot fault.
package enum Prefetch {
  @inline(__always) package static func object(_ object: AnyObject, lines: Int) {
    hint(UInt(bitPattern: ObjectIdentifier(object)), lines: lines)
  }

  @inline(__always) static func room(in buffer: borrowing ByteBuffer, lines: Int) {
    hint(UInt(bitPattern: buffer.bytes.start), lines: min(lines, buffer.capacity / 64))
  }

  /// An empty head's buffers.
  package static func room(in head: borrowing RequestHead) {
    room(in: head.line, lines: 1)
    room(in: head.fields.entries, lines: 4)
    room(in: head.fields.text, lines: 16)
  }

  @inline(__always) private static func hint(_ address: UInt, lines: Int) {
    for line in 0..<lines { prefetch_line(address &+ UInt(truncatingIfNeeded: line) &* 64) }
  }
}
