import HTTP
import SealwickWire
import Testing

struct ResponseParsingTests {
  @Test func readsACountedBodyAndKeepsRepeatedLines() {
    let text = "HTTP/1.1 200 Très bien\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 2\r\n\r\nokHTTP"
    let expected = Message(
      line: "200", fields: ["Set-Cookie=a=1", "Set-Cookie=b=2", "Content-Length=2"], length: .exactly(2),
      body: Array("ok".utf8), isComplete: true, rest: Array("HTTP".utf8))
    #expect(MessageReader.everyReading(.response, text) == [expected])
  }

  @Test func readsChunksAndTrailers() {
    let text = "HTTP/1.1 201\r\nTransfer-Encoding: Chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\nGrpc-Status: 0\r\n\r\n"
    let expected = Message(
      line: "201", fields: ["Transfer-Encoding=Chunked"], length: .unknown, body: Array("abc".utf8),
      trailers: ["Grpc-Status=0"], isComplete: true)
    #expect(MessageReader.everyReading(.response, text) == [expected])
  }

  @Test(arguments: ["HTTP/1.1 200 ", "HTTP/1.0 200 OK"])
  func aBodyWithoutALengthEndsWithTheConnection(line: String) {
    let expected = Message(line: "200", length: .unknown, allowsReuse: false, body: Array("0\r\n\r\n".utf8))
    #expect(MessageReader.everyReading(.response, line + "\r\n\r\n0\r\n\r\n") == [expected])
  }

  @Test(arguments: [100, 103, 204, 304, 200], ["Content-Length: 4", "Transfer-Encoding: chunked", "A: b"])
  func someAnswersEndWithTheirHead(status: Int, field: String) {
    let kind: MessageReader.Kind = status == 200 ? .answerToHead : .response
    let readings = MessageReader.everyReading(kind, "HTTP/1.1 \(status) X\r\n\(field)\r\n\r\nnext")
    #expect(readings.map(\.rest) == [Array("next".utf8)])
    #expect(readings.allSatisfy { $0.isComplete && $0.allowsReuse && $0.length == .none })
  }

  @Test(arguments: [
    "HTTP/1.1 200 OK\r\nConnection: close": false, "HTTP/1.0 200 OK": false,
    "HTTP/1.0 200 OK\r\nConnection: keep-alive": true,
  ])
  func decidesWhetherTheConnectionCanBeReused(lines: String, allowsReuse: Bool) {
    #expect(MessageReader.read(.response, lines + "\r\nContent-Length: 0\r\n\r\n").allowsReuse == allowsReuse)
  }

  @Test(arguments: [
    "", "HTTP/1.1", "HTTP/1.1 20", "HTTP/1.1 2000", "HTTP/1.1 099 X", "HTTP/1.1 +20 X", "HTTP/1.1  200",
    "HTTP/2 200 OK",
    "ICY 200 OK", "HTTP/1.1 200 O\0K", "HTTP/1.1 200 OK\nA: b", "HTTP/1.1 200 OK\r\nA: b\r\n c",
    "HTTP/1.1 200 OK\r\nA : b",
    "HTTP/1.1 200 OK\r\nContent-Length: -1", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip",
    "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked",
  ])
  func refusesAHead(head: String) {
    #expect(MessageReader.everyReading(.response, head + "\r\n\r\n").map(\.refusal) == [.badRequest])
  }

  @Test func limitsTheHead() {
    let text = "HTTP/1.1 200 OK\r\nA: " + String(repeating: "a", count: 64 << 10)
    #expect(MessageReader.read(.response, text).refusal == .headTooLarge)
  }
}
