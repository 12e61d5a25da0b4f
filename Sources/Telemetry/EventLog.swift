import Glibc
import SealwickWire

/// JSON lines about what happens to the gateway itself, as opposed to single requests.
package struct EventLog: Sendable {
  package enum Level: String, Sendable { case info, warning, error }

  package let writer: LogWriter

  package init(writer: LogWriter) { self.writer = writer }

  /// `event` is a stable name to search for; `message` is for people.
  package func write(_ level: Level, _ event: String, _ message: String, _ details: [(String, String)] = []) {
    var clock = timespec()
    clock_gettime(CLOCK_REALTIME, &clock)
    var timestamps = Timestamps()
    var line = ByteBuffer("{\"time\":\"")
    timestamps.appendISO(unixMilliseconds: clock.tv_sec * 1000 + clock.tv_nsec / 1_000_000, to: &line)
    line.append("\"")
    for (name, text) in [("level", level.rawValue), ("event", event), ("message", message)] + details {
      name.withBytes { name in text.withBytes { line.append(member: name, $0) } }
    }
    line.append("}\n")
    writer.write(line.bytes)
  }
}
