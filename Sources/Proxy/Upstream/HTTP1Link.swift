import HTTP
import Net
import SealwickWire

/// A head or trailer section is parsed only when it is whole, and is passed on in the same call. So all the links of a
/// pool can use one place for it.
final class ParsedResponse {
  var head = ResponseHead()
  var trailers = Fields()
}

/// An HTTP/1.1 connection to an upstream server, which serves one request at a time and waits in a pool between them.
final class HTTP1Link: UpstreamLink, ConnectionDelegate, TimerTarget {
  private enum Phase {
    case connecting, connected, idle, awaitingHead, readingBody
    /// The server has closed; whether it saw the request is not known yet.
    case settling
    case closed
  }

  private struct State {
    var phase: Phase = .connecting
    var isReused = false
    var isHeadRequest = false
    var wantsUpgrade = false
    var isTunnel = false
    var sendsChunks = false
    var isRequestComplete = false
    var hasAnswerBegun = false
    var allowsReuse = false
    var interimCount = 0
    var settlingChecks = 0
    var sentMark = 0
    var idleMilliseconds = 0
  }

  private static let interimLimit: Int = 16
  private static let settling = (milliseconds: 20, checks: 25)

  private let connection: Connection
  private let timer: Timer
  private let pool: ServerPool?
  private var client: (any UpstreamClient)?
  private var state = State()
  private var parser = HeadParser()
  private var decoder = BodyDecoder()
  private var writeMilliseconds: Int = 0
  private let parsed: ParsedResponse

  /// Without a pool it closes after one request.
  init(_ dial: Dial, pool: ServerPool?, client: any UpstreamClient, on loop: EventLoop) throws(UpstreamFailure) {
    connection = try dial.connect(application: "http/1.1", on: loop)
    timer = Timer(on: loop)
    self.pool = pool
    self.client = client
    parsed = pool?.parsed ?? ParsedResponse()
    state.idleMilliseconds = dial.idleMilliseconds
    connection.delegate = self
    // While there is a request, its client times the wait, by its route's limit.
    writeMilliseconds = exchange(&connection.writeTimeoutMilliseconds, with: .max / 2)
  }

  var isReady: Bool { state.phase != .connecting }
  var isCongested: Bool { connection.isCongested }
  var heldBytes: Int { connection.heldBytes }

  func reuse(for client: any UpstreamClient) {
    self.client = client
    state.phase = .connected
    state.isReused = true
    timer.pause()
  }

  func limitReads(to size: Int) { connection.readLimit = size }

  func send(_ request: borrowing RequestHead, target: Bytes, authority: Bytes) {
    state.phase = .awaitingHead
    connection.batchesInput = true
    state.hasAnswerBegun = false
    state.interimCount = 0
    state.sentMark = connection.sentMark
    state.isHeadRequest = request.method == "HEAD"
    state.wantsUpgrade = request.fields.has(.upgrade)
    state.sendsChunks = request.bodyLength == .unknown
    state.isRequestComplete = !request.bodyLength.mayHaveContent
    connection.write { $0.append(http1: request, target: target, authority: authority) }
  }

  func send(content: Bytes) {
    guard !content.isEmpty else { return }
    if state.sendsChunks { connection.write { $0.append(chunk: content) } } else { connection.write(content) }
  }

  func endRequest(trailers: borrowing Fields) {
    if state.sendsChunks { connection.write { $0.append(lastChunkWith: trailers) } }
    state.isRequestComplete = true
  }

  func pauseResponse() { connection.pauseReading() }
  func resumeResponse() { connection.resumeReading() }

  func abandon(isSuspect: Bool) {
    // The last bytes that a client sent into a tunnel are still delivered.
    close(gracefully: state.wantsUpgrade && state.phase == .readingBody && !isSuspect)
  }

  func close(gracefully: Bool = false) {
    if state.phase == .idle { pool?.forget(self) }
    state.phase = .closed
    client = nil
    timer.cancel()
    connection.writeTimeoutMilliseconds = writeMilliseconds
    if gracefully { connection.finish(lingering: false) } else { connection.close() }
  }

  func connectionOpened() {
    state.phase = .connected
    client?.upstreamReady()
  }

  func outputDrained() { client?.upstreamDrained() }

  func willRead() {
    Prefetch.object(self, lines: 4)
    Prefetch.object(timer, lines: 1)
    client?.upstreamWillSend()
  }

  func received(_ bytes: Bytes) -> Int {
    var rest = bytes
    do throws(Refusal) {
      guard state.phase == .awaitingHead || state.phase == .readingBody else {
        throw Refusal(.upstreamFailed, "It sent bytes that no request asked for.")
      }
      state.hasAnswerBegun = true
      while state.phase == .awaitingHead, try readHead(from: &rest) {}
      while state.phase == .readingBody, try readBody(from: &rest) {}
    } catch {
      parsed.trailers.removeAll()
      fail(.broken, "the answer is not valid HTTP/1.1: \(error.detail.string)")
    }
    return bytes.count - rest.count
  }

  private func readHead(from bytes: inout Bytes) throws(Refusal) -> Bool {
    guard let length = try parser.parse(bytes, answeringHead: state.isHeadRequest, into: &parsed.head) else {
      return false
    }
    bytes = bytes.slice(from: length)
    try expectBody(after: parsed.head)
    client?.upstreamSent(head: &parsed.head)
    return true
  }

  private func expectBody(after response: borrowing ResponseHead) throws(Refusal) {
    if response.status == 101 {
      guard state.wantsUpgrade else { throw Refusal(.upstreamFailed, "It switched protocols unasked.") }
      state.isTunnel = true
      state.phase = .readingBody
      decoder = BodyDecoder(.unknown, isChunked: false)
      state.allowsReuse = false
    } else if response.isInterim {
      state.interimCount += 1
      guard state.interimCount <= Self.interimLimit else {
        throw Refusal(.upstreamFailed, "It sent too many 1xx heads.")
      }
    } else {
      decoder = BodyDecoder(after: response)
      state.phase = .readingBody
      state.allowsReuse = response.allowsReuse
      if let hint = response.fields.first(.keepAlive) { honour(keepAlive: hint) }
    }
  }

  /// Gives a connection up a little before the server says that it will.
  private func honour(keepAlive: Bytes) {
    keepAlive.forEachMember { member in
      guard member.hasPrefix("timeout="), let seconds = member.slice(from: 8).decimal, seconds < 86_400 else { return }
      state.idleMilliseconds = min(state.idleMilliseconds, max(seconds * 1000 - 1000, seconds * 500))
    }
  }

  private func readBody(from bytes: inout Bytes) throws(Refusal) -> Bool {
    switch try decoder.next(from: &bytes, trailers: &parsed.trailers) {
    case .content(let content): client?.upstreamSent(content: content)
    case .framing: break
    case .incomplete: return false
    case .end: finish(isClean: bytes.isEmpty)
    }
    return true
  }

  private func finish(isClean: Bool) {
    let finished = client.take()
    if isClean, state.allowsReuse, state.isRequestComplete, !connection.hasUnsentOutput, pool?.keep(self) == true {
      state.phase = .idle
      // Bytes that nobody asked for must close it before another request can take it, and them for its answer.
      connection.batchesInput = false
      connection.resumeReading()
      timer.start(milliseconds: state.idleMilliseconds, for: self)
    } else {
      close()
    }
    finished?.upstreamFinished(trailers: &parsed.trailers)
    if parsed.trailers.count > 0 { parsed.trailers.removeAll() }
  }

  func inputEnded(_ end: Connection.End) {
    if state.phase == .readingBody, decoder.endsWithConnection, end == .closed {
      if state.isTunnel || connection.tls?.hasCloseNotify != false { return finish(isClean: false) }
      return fail(.broken, "its answer has no length and ended without TLS's close_notify, so it may be cut short")
    }
    if state.phase == .awaitingHead, !state.hasAnswerBegun { return settle() }
    fail(.broken, "it closed the connection in the middle of its answer")
  }

  private func settle() {
    let reason = "it closed the connection without an answer"
    state.phase = .settling
    state.settlingChecks += 1
    switch connection.delivery(since: state.sentMark) {
    case .never: fail(state.isReused ? .undelivered : .notConnected, reason)
    case .undecided where state.settlingChecks < Self.settling.checks:
      timer.start(milliseconds: Self.settling.milliseconds, for: self)
    default: fail(state.isReused ? .droppedOnReuse : .broken, reason)
    }
  }

  func timerExpired() { if state.phase == .settling { settle() } else { close(gracefully: true) } }

  func connectionFailed(_ reason: String) { fail(state.phase == .connecting ? .notConnected : .broken, reason) }

  private func fail(_ kind: UpstreamFailure.Kind, _ reason: String) {
    let failed = client
    close()
    failed?.upstreamFailed(UpstreamFailure(kind: kind, reason: reason))
  }
}
