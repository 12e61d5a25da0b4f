import SealwickWire
import Testing

struct SealingTests {
  @Test func aRequestHeaderIsADictionary() throws {
    let header = Sealing.RequestHeader(keyID: "2027a", encapsulation: [1, 2, 3])
    #expect(try header.value() == "key=\"2027a\", enc=:AQID:")
    #expect(Sealing.RequestHeader(parsing: "enc=:AQID:,later=1, key=\"2027a\"") == header)
    let wrong: [Bytes] = ["", "?1", "key=\"a\"", "enc=:AQID:", "key=a, enc=:AQID:", "key=\"a\", enc=\"AQID\""]
    for text in wrong { #expect(Sealing.RequestHeader(parsing: text) == nil) }
  }

  @Test func aResponseHeaderIsTrueOrBytes() {
    #expect(Sealing.ResponseHeader(parsing: "?1") == .inBody)
    #expect(Sealing.ResponseHeader(parsing: ":AQID:") == .inHeader([1, 2, 3]))
    for text in ["", "?0", "1", "?1, ?1"] as [Bytes] { #expect(Sealing.ResponseHeader(parsing: text) == nil) }
  }
}
