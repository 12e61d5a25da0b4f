import HTTP
import SealwickWire
import Testing

private let post: String = "POST / HTTP/1.1\r\nHost: a\r\n"
private let chunked: String = post + "Transfer-Encoding: chunked\r\n\r\n"

struct RequestParsingTests {
  private func outcomes(_ text: String, limit: Int = 64 << 10) -> [RefusalCode?] {
    MessageReader.everyReading(.request, text, limit: limit).map(\.refusal)
  }

  @Test func readsACountedBodyAndLeavesTheNextRequest() {
    let text =
      "\r\nPUT /a%20b?x=1?y HTTP/1.1\r\nhOsT:a.example:8443\r\nEmpty:\r\nPad: \t é\t1 \t\r\nContent-Length: 05\r\n\r\n"
    let expected = Message(
      line: "PUT|a.example:8443|/a%20b|?x=1?y",
      fields: ["hOsT=a.example:8443", "Empty=", "Pad=é\t1", "Content-Length=05"],
      length: .exactly(5), body: Array("hello".utf8), isComplete: true, rest: Array("GET /".utf8))
    #expect(MessageReader.everyReading(.request, text + "helloGET /") == [expected])
  }

  @Test func readsChunksWithExtensionsAndTrailers() {
    let body = "5;a=\"b\"\r\nhello\r\n00A ;c\r\n\r\n0\r\n\r\nabc\r\n0\r\nSum: 1\r\n\r\nGET"
    let expected = Message(
      line: "POST|a|/|", fields: ["Host=a", "Transfer-Encoding=chunked"], length: .unknown,
      body: Array("hello\r\n0\r\n\r\nabc".utf8), trailers: ["Sum=1"], isComplete: true, rest: Array("GET".utf8))
    #expect(MessageReader.everyReading(.request, chunked + body) == [expected])
  }

  @Test(arguments: [
    "GET https://a.example/x?y HTTP/1.1\r\nHost: A.example:443": "GET|a.example|/x|?y",
    "GET HTTP://a HTTP/1.1\r\nHost: a": "GET|a|/|",
    "GET http://a?q HTTP/1.1\r\nHost: a": "GET|a|/|?q",
    "GET //b/c HTTP/1.1\r\nHost: a": "GET|a|//b/c|",
    "OPTIONS * HTTP/1.1\r\nHost: [::1]:1": "OPTIONS|[::1]:1|*|",
    "M-SEARCH /? HTTP/1.0": "M-SEARCH||/|?",
  ])
  func readsEachFormOfTarget(head: String, line: String) {
    #expect(MessageReader.everyReading(.request, head + "\r\n\r\n").map(\.line) == [line])
  }

  @Test(arguments: [
    "HTTP/1.1": true, "HTTP/1.1\r\nConnection: x, CLOSE": false, "HTTP/1.1\r\nConnection: closed": true,
    "HTTP/1.0": false, "HTTP/1.0\r\nConnection: Keep-Alive": true,
    "HTTP/1.0\r\nConnection: keep-alive\r\nConnection: close": false,
  ])
  func decidesWhetherTheConnectionPersists(lines: String, persists: Bool) {
    #expect(MessageReader.read(.request, "GET / \(lines)\r\nHost: a\r\n\r\n").allowsReuse == persists)
  }

  @Test(arguments: [
    "", "GET", "GET /", "GET / ", "GET  / HTTP/1.1", " GET / HTTP/1.1", "GET / HTTP/1.1 ", "GET\t/ HTTP/1.1",
    "GET /a b HTTP/1.1", "GET /a\tb HTTP/1.1", "GET /\0 HTTP/1.1", "GET /\u{7F} HTTP/1.1", "GET /a#b HTTP/1.1",
    "GET /\r HTTP/1.1", "GET / http/1.1", "GET / HTTP/1.2", "GET / HTTP/2.0", "GET / HTTP/01.1", "G@T / HTTP/1.1",
    "GET a HTTP/1.1", "GET * HTTP/1.1", "CONNECT a:443 HTTP/1.1", "GET ftp://a/ HTTP/1.1", "GET http://b/ HTTP/1.1",
    "GET http://b@a/ HTTP/1.1", "GET http:/// HTTP/1.1", "\r\n\r\nGET / HTTP/1.1", "\nGET / HTTP/1.1",
  ])
  func refusesARequestLine(line: String) {
    #expect(outcomes("\r\n" + line + "\r\nHost: a\r\n\r\n") == [.badRequest])
  }

  @Test(arguments: [
    "A : b", "A\t: b", ": b", "A", " A: b", "A: b\r\n c", "A: b\r\n\tc", "A: b\nB: c", "A: b\rB: c", "A: b\r", "A: \0",
    "A: 0123456789\u{7F}", "A: \u{B}", "A\0: b", "Ä: b", "A(: b", "Host: a", "host: b",
  ])
  func refusesAFieldLine(line: String) { #expect(outcomes(post + line + "\r\n\r\n") == [.badRequest]) }

  @Test(arguments: [
    "", "Host:\r\n", "Host: a b\r\n", "Host: a,b\r\n", "Host: u@a\r\n", "Host: a/b\r\n", "Host: :1\r\n",
    "Host: a:x\r\n", "Host: a:1:2\r\n", "Host: [::1\r\n", "Host: []\r\n", "Host: [::1]x\r\n", "Host: a%2e\r\n",
  ])
  func refusesAHost(line: String) { #expect(outcomes("GET / HTTP/1.1\r\n\(line)\r\n") == [.badRequest]) }

  @Test(arguments: [
    "", "+1", "-1", "0x1", "1 1", "1,1", "1.0", "1e1", "١", "9223372036854775808", "1\r\nContent-Length: 1",
    "1\r\nContent-Length: 2", "1\r\nTransfer-Encoding: chunked",
  ])
  func refusesALength(value: String) { #expect(outcomes(post + "Content-Length: \(value)\r\n\r\n") == [.badRequest]) }

  @Test(arguments: [
    "", "identity", "gzip", "gzip, chunked", "chunked, gzip", "chunked, chunked", "chunked,", "xchunked",
    "\"chunked\"", "chunked;a=b", "chun\u{212A}ed", "chunked\r\nTransfer-Encoding: chunked",
    "chunked\r\nContent-Length: 0",
  ])
  func refusesATransferCoding(value: String) {
    #expect(outcomes(post + "Transfer-Encoding: \(value)\r\n\r\n") == [.badRequest])
  }

  @Test func refusesChunksOverHTTP10() {
    #expect(outcomes("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n") == [.badRequest])
  }

  @Test(arguments: [
    "\r\n", "\n", "1\na\r\n", " 1\r\n", "1 \r\n", "+1\r\n", "-1\r\n", "0x1\r\n", "g\r\n", "1_0\r\n", "1\r\r\n",
    "1;a\nb\r\n",
    "1;a\rb\r\n", "1;\0\r\n", "ffffffffffffffff\r\n", "10000000000000001\r\n", "1\r\nab\r\n", "1\r\na\n0\r\n",
    "1\r\na\r0",
    "0\r\n\n", "0\r\nA: b\n\r\n", "0\r\n A: b\r\n\r\n", "0\r\nGET / HTTP/1.1\r\n\r\n",
  ])
  func refusesChunkFraming(body: String) { #expect(outcomes(chunked + body) == [.badRequest]) }

  @Test func limitsTheHeadToTheByte() {
    let head = post + "\r\n"
    #expect(outcomes(head, limit: head.utf8.count) == [nil])
    #expect(outcomes(head, limit: head.utf8.count - 1) == [.headTooLarge])
    #expect(outcomes(String(repeating: "a", count: 100), limit: 100) == [.headTooLarge])
  }

  @Test(arguments: [255: nil, 256: RefusalCode.headTooLarge])
  func limitsTheNumberOfLines(more: Int, refusal: RefusalCode?) {
    #expect(MessageReader.read(.request, post + String(repeating: "A: b\r\n", count: more) + "\r\n").refusal == refusal)
  }

  @Test func limitsChunkExtensionsAndTrailers() {
    let filler = String(repeating: "x", count: 1000)
    func outcome(_ body: String) -> RefusalCode? { MessageReader.read(.request, chunked + body).refusal }
    #expect(outcome("1;" + filler + filler) == .badRequest)
    #expect(outcome(String(repeating: "1;\(filler)\r\na\r\n", count: 65)) == nil)
    #expect(outcome(String(repeating: "1;\(filler)\r\na\r\n", count: 66)) == .badRequest)
    #expect(outcome("0\r\n" + String(repeating: "A: \(filler)\r\n", count: 16) + "\r\n") == nil)
    #expect(outcome("0\r\n" + String(repeating: "A: \(filler)\r\n", count: 17) + "\r\n") == .headTooLarge)
  }

  /// The parser tests eight bytes at once, so each value is tried at each place in a word.
  @Test func acceptsExactlyTheValueBytesOfRFC9110() {
    for byte in UInt8.min...UInt8.max {
      let isAllowed = byte == 0x09 || (byte >= 0x20 && byte != 0x7F)
      for offset in 0..<17 {
        var value = [UInt8](repeating: 0x61, count: 24)
        value[offset] = byte
        let bytes = Array((post + "A:x").utf8) + value + Array("\r\n\r\n".utf8)
        #expect(MessageReader.read(.request, pieces: [bytes[...]]).isComplete == isAllowed, "\(byte) at \(offset)")
      }
    }
  }

  @Test func acceptsExactlyTheTokenBytesOfRFC9110() {
    let tokens = "!#$%&'*+-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ^_`abcdefghijklmnopqrstuvwxyz|~"
    #expect((UInt8.min...UInt8.max).filter { [$0].withBytes { Syntax.isToken($0) } } == Array(tokens.utf8))
  }
}
