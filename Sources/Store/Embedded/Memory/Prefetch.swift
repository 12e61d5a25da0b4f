import CLinux
import Model

// With many devices, each table that a request reads costs it a wait for memory. These hints let the waits overlap.
// A hint reads nothing and cannot fault.

extension Array {
  @inline(__always) func prefetch(at index: Int, lines: Int = 1) {
    withUnsafeBufferPointer {
      hint(UInt(bitPattern: $0.baseAddress) &+ UInt(index * MemoryLayout<Element>.stride), lines)
    }
  }
}

extension UnsafeMutablePointer where Pointee: ~Copyable {
  @inline(__always) func prefetch() { hint(UInt(bitPattern: UnsafeRawPointer(self)), 1) }
}

extension KeyRecord {
  /// The fields and both IDs fit into these lines.
  @inline(__always) func prefetch() { hint(address, 5) }
}

@inline(__always) private func hint(_ address: UInt, _ lines: Int) {
  for line in 0..<UInt(lines) { prefetch_line(address &+ line &* 64) }
}
