import FoundationEssentials
import Glibc
import SealwickWire
import Telemetry
import Testing

final class LogWriterTests {
  private let path: String = FileManager.default.temporaryDirectory.path + "/sealwick-log-\(UUID())"

  deinit { for suffix in ["", ".1"] { unlink(path + suffix) } }

  private func output() throws -> LogWriter.Output { try #require(LogWriter.Output(.file(path))) }

  private func contents(_ suffix: String = "") throws -> String {
    try String(contentsOfFile: path + suffix, encoding: .utf8)
  }

  @Test func aBlockedPipeDropsWholeLinesAndCountsEveryOne() throws {
    try #require(mkfifo(path, 0o600) == 0)
    let reader = open(path, O_RDONLY | O_NONBLOCK)
    defer { close(reader) }
    let writer = LogWriter(name: "log", output: try output())
    let (count, line) = (12_000, [UInt8](repeating: 0x61, count: 999) + [0x0A])
    for _ in 0..<count { line.withBytes { writer.write($0) } }
    let dropped = writer.droppedLines
    #expect(dropped > 0)

    var (received, room) = (0, [UInt8](repeating: 0, count: 1 << 16))
    var readable = pollfd(fd: reader, events: Int16(POLLIN), revents: 0)
    while received < (count - dropped) * line.count {
      try #require(poll(&readable, 1, 60_000) == 1)
      received += max(read(reader, &room, room.count), 0)
    }
    #expect(received == (count - dropped) * line.count)

    writer.write("next\n")
    try #require(poll(&readable, 1, 60_000) == 1)
    let length = read(reader, &room, room.count)
    #expect(Array(room.prefix(max(length, 0))) == Array("next\n".utf8))
    #expect(writer.droppedLines == dropped)
  }

  @Test func aFullDiskCountsItsLines() throws {
    let full: LogWriter.Output = try #require(LogWriter.Output(.file("/dev/full")))
    let writer = LogWriter(name: "log", output: full)
    for _ in 0..<3 { writer.write("line\n") }
    writer.flush(withinMilliseconds: 60_000)
    #expect(writer.droppedLines == 3)
  }

  @Test func reopeningFollowsARenamedFile() throws {
    let writer = LogWriter(name: "log", output: try output())
    writer.write("old\n")
    writer.flush(withinMilliseconds: 60_000)
    try #require(rename(path, path + ".1") == 0)
    writer.use(try output())
    writer.write("new\n")
    writer.flush(withinMilliseconds: 60_000)
    #expect(try [contents(".1"), contents()] == ["old\n", "new\n"])
  }

  @Test func aPipeWithoutAReaderFailsToOpenInsteadOfWaiting() throws {
    try #require(mkfifo(path, 0o600) == 0)
    #expect(LogWriter.Output(.file(path)) == nil)
  }

  @Test func anEventIsOneLineOfJSON() throws {
    let log = EventLog(writer: LogWriter(name: "log", output: try output()))
    log.write(.warning, "reload_failed", "two\nlines", [("file", "a\"b")])
    log.writer.flush(withinMilliseconds: 60_000)
    let text = try contents()
    var members = try JSONDecoder().decode([String: String].self, from: Data(text.utf8))
    #expect(members.removeValue(forKey: "time")?.count == 24)
    #expect(members == ["level": "warning", "event": "reload_failed", "message": "two\nlines", "file": "a\"b"])
    #expect(text.utf8.count { $0 == 0x0A } == 1)
  }
}
