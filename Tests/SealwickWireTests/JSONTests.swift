import SealwickWire
import Testing

struct JSONTests {
  @Test func readsEveryKindOfValue() {
    let value = JSON(parsing: #" { "a" : [ -0.5e+3, true, false, null, {}, [ ] ], "\u0062": "\ud83d\ude00\n\/é" } "#)
    #expect(value?["a"] == .array([.number("-0.5e+3"), .bool(true), .bool(false), .null, .object([:]), .array([])]))
    #expect(value?["b"]?.isText("😀\n/é") == true)
    #expect(JSON.string("\u{212A}").isText("K") == false)
  }

  @Test(arguments: [
    "", "{", "[1,]", #"{"a":1,}"#, #"{"a":1,"\u0061":2}"#, "01", "1.", "-", "1e", "+1", "1 2", "tru", "\"\t\"",
    #""\ud83d""#, #""\ude00""#, #""\x""#, #""\u12"#, #""\"#, "{a:1}",
    String(repeating: "[", count: 33) + String(repeating: "]", count: 33),
  ])
  func refusesWhatIsNotStrictJSON(text: String) {
    #expect(text.withBytes { JSON(parsing: $0) } == nil)
  }

  @Test func refusesInvalidUTF8() {
    #expect([0x22, 0xC0, 0xAF, 0x22].withBytes { JSON(parsing: $0) } == nil)
  }
}
