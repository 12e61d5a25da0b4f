import FoundationEssentials
import SealwickWire
import Telemetry
import Testing

struct JSONLineTests {
  private func quoted(_ bytes: [UInt8]) -> [UInt8] {
    var buffer = ByteBuffer()
    bytes.withBytes { buffer.append(jsonString: $0) }
    return buffer.bytes.array
  }

  @Test(arguments: [
    "": "", "plain /~": "plain /~", "a\"b\\": #"a\"b\\"#, "\r\n\0": #"\u000d\u000a\u0000"#, "é😀": "é😀",
    "\u{1B}[2J\u{7F}\u{9B}": #"\u001b[2J\u007f\u009b"#, "\u{2028}\u{202E}\u{2066}": #"\u2028\u202e\u2066"#,
  ])
  func escapesWhatCouldBreakALineOrSteerATerminal(text: String, escaped: String) {
    #expect(quoted(Array(text.utf8)) == Array("\"\(escaped)\"".utf8))
  }

  @Test func anyByteGivesJSONThatAnotherParserReadsBack() throws {
    for byte in UInt8.min...UInt8.max {
      let text = try JSONDecoder().decode(String.self, from: Data(quoted([0x61, byte, 0x62])))
      #expect(text.unicodeScalars.map(\.value) == [0x61, byte < 0x80 ? UInt32(byte) : 0xFFFD, 0x62])
    }
  }

  @Test func writesTimesInUTC() {
    var timestamps = Timestamps()
    var buffer = ByteBuffer()
    timestamps.appendISO(unixMilliseconds: 951_782_400_007, to: &buffer)
    let (iso, http) = (buffer.bytes.string, timestamps.httpDate(unixSeconds: 784_111_777).string)
    #expect(iso == "2000-02-29T00:00:00.007Z")
    #expect(http == "Sun, 06 Nov 1994 08:49:37 GMT")
  }
}

struct ExpositionTests {
  @Test func writesFamiliesAndEscapesLabels() {
    var page = Exposition()
    page.begin("a_total", .counter, help: "As.")
    page.sample(3, [("route", "x\"\\\ny"), ("outcome", "forwarded")])
    page.single("b", .gauge, 0.5, help: "Bs.")
    #expect(
      page.text == #"""
        # HELP a_total As.
        # TYPE a_total counter
        a_total{route="x\"\\\ny",outcome="forwarded"} 3
        # HELP b Bs.
        # TYPE b gauge
        b 0.5

        """#)
  }

  @Test func mergesThreadsIntoCumulativeBucketsWithInclusiveBounds() {
    let scale = Histogram.Scale(bounds: [500, 2000], unit: 1000)
    let parts = [Histogram(scale), Histogram(scale)]
    for value in [500, 501] { parts[0].observe(value) }
    for value in [2000, 2999] { parts[1].observe(value) }
    var page = Exposition()
    page.begin("t_seconds", .histogram, help: "Ts.")
    page.sample(merging: parts, [("route", "/")])
    #expect(
      page.text == """
        # HELP t_seconds Ts.
        # TYPE t_seconds histogram
        t_seconds_bucket{route="/",le="0.5"} 1
        t_seconds_bucket{route="/",le="2"} 3
        t_seconds_bucket{route="/",le="+Inf"} 4
        t_seconds_sum{route="/"} 6.0
        t_seconds_count{route="/"} 4

        """)
  }
}
