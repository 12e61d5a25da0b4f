import Glibc

/// Turns signals into values that an ordinary thread waits for.
package enum Signals {
  nonisolated(unsafe) private static var ends: (read: Int32, write: Int32) = (-1, -1)

  /// From now on these signals queue up for `next`. Call it once.
  package static func trap(_ numbers: [Int32]) throws(SystemError) {
    var made: [Int32] = [-1, -1]
    try SystemError.check("socketpair") {
      socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &made)
    }
    ends = (made[0], made[1])
    for number in numbers {
      signal(number) { received in
        let saved = errno
        var byte = UInt8(truncatingIfNeeded: received)
        send(Signals.ends.write, &byte, 1, Int32(MSG_DONTWAIT))
        errno = saved
      }
    }
  }

  package static func next() -> Int32 {
    var byte: UInt8 = 0
    while read(ends.read, &byte, 1) != 1 {}
    return Int32(byte)
  }
}
