import HTTP
import SealwickWire
import Testing

struct WritingTests {
  @Test(arguments: [
    ("GET", BodyLength.none, ""), ("POST", .none, "Content-Length: 0\r\n"),
    ("PUT", .exactly(12), "Content-Length: 12\r\n"),
    ("POST", .unknown, "Transfer-Encoding: chunked\r\n"),
  ])
  func aRequestGetsOneFramingLine(method: String, length: BodyLength, framing: String) {
    var request = RequestHead(method: method, target: "/old", authority: "old", fields: [("A", "b")])
    request.bodyLength = length
    var output = ByteBuffer()
    output.append(http1: request, target: "/new?q", authority: "new")
    let text = output.bytes.string
    #expect(text == "\(method) /new?q HTTP/1.1\r\nHost: new\r\n\(framing)A: b\r\n\r\n")
  }

  @Test func aChunkedResponseEndsWithItsTrailers() {
    var response = ResponseHead()
    var trailers = Fields()
    var output = ByteBuffer()
    response.reset(status: 299)
    trailers.append(name: "Sum", value: "1")
    output.append(http1: response, isChunked: true, connectionLines: "Connection: close\r\n")
    output.append(chunk: "abcdefghijklmnopqrstuvwxyz")
    output.append(lastChunkWith: trailers)
    let text = output.bytes.string
    #expect(
      text == "HTTP/1.1 299 \r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        + "1a\r\nabcdefghijklmnopqrstuvwxyz\r\n0\r\nSum: 1\r\n\r\n")
  }

  @Test func everyKnownNameIsFoundInAnyLetterCase() {
    for name in FieldName.allCases {
      #expect(name.text.string.uppercased().withBytes { FieldName($0) } == name)
      #expect((name.text.string + "x").withBytes { FieldName($0) } == .other)
    }
    #expect(FieldName.allCases.count <= 64, "a FieldSet has 64 bits")
  }

  @Test func droppingLinesKeepsTheOrderAndForgetsTheNames() {
    var fields = Fields()
    for name: Bytes in ["a", "Host", "Cookie", "b", "cookie"] { fields.append(name: name, value: "1") }
    fields.keep { $0.known != .host && $0.name != "cookie" }
    let (lines, hasHost, repeatsCookie) = (fields.lines, fields.has(.host), fields.isRepeated(.cookie))
    #expect(lines == ["a=1", "Cookie=1", "b=1"])
    #expect(!hasHost && !repeatsCookie)
  }
}
