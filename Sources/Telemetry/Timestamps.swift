import Glibc
import SealwickWire

/// The current time as text, formatted at most once a second.
package struct Timestamps: ~Copyable {
  private var second: Int = .min
  private var iso = ByteBuffer()
  private var http = ByteBuffer()

  package init() {}

  /// RFC 3339 in UTC, with milliseconds.
  package mutating func appendISO(unixMilliseconds time: Int, to output: inout ByteBuffer) {
    update(to: time / 1000)
    output.append(iso.bytes)
    output.append((time % 1000).magnitude, radix: 10, width: 3)
    output.append("Z")
  }

  /// The IMF-fixdate of RFC 9110 section 5.6.7, valid until the next call.
  package mutating func httpDate(unixSeconds: Int) -> Bytes {
    update(to: unixSeconds)
    return http.bytes
  }

  private mutating func update(to unixSeconds: Int) {
    guard unixSeconds != second else { return }
    second = unixSeconds
    var parts = tm()
    gmtime_r([unixSeconds], &parts)
    Self.format(parts, as: "%Y-%m-%dT%H:%M:%S.", into: &iso)
    Self.format(parts, as: "%a, %d %b %Y %H:%M:%S GMT", into: &http)
  }

  /// The process never sets a locale, so the names are English.
  private static func format(_ parts: tm, as pattern: String, into text: inout ByteBuffer) {
    text.removeAll()
    text.append(upTo: 64) { room in
      room.withMemoryRebound(to: CChar.self, capacity: 64) { Int(strftime($0, 64, pattern, [parts])) }
    }
  }
}
