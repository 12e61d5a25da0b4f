import HTTP
import SealwickWire
import Testing

/// Knuth's linear congruential generator, so that a failing case repeats.
private struct Seeded: RandomNumberGenerator {
  var state: UInt64

  mutating func next() -> UInt64 {
    state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
    return state ^ state >> 32
  }
}

struct MutationTests {
  /// The writer copies runs of tidy lines in one piece, so a line that was dropped must not come along.
  @Test func onlyTheKeptLinesAreWrittenHoweverTheyWereSpaced() throws {
    var random = Seeded(state: 2)
    let blanks = [" ", " ", " ", "", "\t", "  "]
    for _ in 0..<2000 {
      let lines = (0..<Int.random(in: 0...8, using: &random)).map {
        (
          name: "N\($0)", value: ["", "v", "a b"].randomElement(using: &random) ?? "",
          isKept: Bool.random(using: &random)
        )
      }
      var text = "HTTP/1.1 200 OK\r\n"
      for line in lines {
        let (before, after) = (blanks.randomElement(using: &random) ?? "", Int.random(in: 0..<5, using: &random))
        text += "\(line.name):\(before)\(line.value)\(after == 0 ? " " : "")\r\n"
      }
      var head = ResponseHead()
      var parser = HeadParser()
      _ = try (text + "\r\n").withBytes { try parser.parse($0, answeringHead: false, into: &head) }
      head.fields.append(name: "Dropped", value: "1")
      head.fields.append(name: "Added") { $0.append("2") }
      let kept = lines.filter(\.isKept)
      head.fields.keep { field in field.name == "Added" || kept.contains { $0.name == field.name.string } }
      var output = ByteBuffer()
      output.append(http1: head, isChunked: false, connectionLines: "")
      let written = output.bytes.string
      #expect(
        written == "HTTP/1.1 200 OK\r\n" + kept.map { "\($0.name): \($0.value)\r\n" }.joined() + "Added: 2\r\n\r\n")
    }
  }

  @Test(arguments: [
    "POST https://a:443/b?c HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\nabc",
    "PUT / HTTP/1.1\r\nHost: [::1]:1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\nT: 1\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok",
    "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0123456789\r\n0\r\n\r\n",
  ])
  func aDamagedMessageNeverTrapsAndReadsTheSameHoweverItIsSplit(original: String) {
    let kind: MessageReader.Kind = original.hasPrefix("HTTP") ? .response : .request
    let delimiters = Array("\r\n\0\t :;,/?[]0f".utf8)
    var random = Seeded(state: 1)
    var (accepted, refused) = (0, 0)
    for _ in 0..<3000 {
      var bytes = Array(original.utf8)
      for _ in 0...Int.random(in: 0..<3, using: &random) {
        let place = Int.random(in: bytes.indices, using: &random)
        let delimiter = delimiters[Int.random(in: delimiters.indices, using: &random)]
        switch Int.random(in: 0..<5, using: &random) {
        case 0: bytes[place] = .random(in: 0...255, using: &random)
        case 1: bytes[place] = delimiter
        case 2: bytes.insert(delimiter, at: place)
        case 3: bytes.insert(contentsOf: bytes[place...].prefix(20), at: place)
        default: bytes.removeSubrange(place..<min(place + .random(in: 1...8, using: &random), bytes.count))
        }
      }
      let cut = Int.random(in: bytes.indices, using: &random)
      let whole = MessageReader.read(kind, pieces: [bytes[...]])
      #expect(MessageReader.read(kind, pieces: [bytes[..<cut], bytes[cut...]]) == whole, "\(bytes) at \(cut)")
      let kept = ([whole.line] + whole.fields + whole.trailers).flatMap(\.utf8)
      #expect(!kept.contains { $0 == 0 || $0 == 0x0A || $0 == 0x0D }, "\(bytes)")
      if whole.isComplete { accepted += 1 }
      if whole.refusal != nil { refused += 1 }
    }
    #expect(accepted > 50 && refused > 50)
  }
}
