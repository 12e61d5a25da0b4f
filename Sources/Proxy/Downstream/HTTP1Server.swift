import HTTP
import Net
import SealwickWire

/// A client's HTTP/1.1 connection. Requests are served one at a time; pipelined ones wait unread.
final class HTTP1Server: Downstream, ConnectionDelegate, TimerTarget, ClientConnection {
  private enum Phase {
    case idle
    /// Part of a head has arrived.
    case readingHead
    case serving
    /// The answer is sent, and the short rest of the request's body is being skipped.
    case skippingBody
    case closed
  }

  private struct Message {
    var isRequestComplete = true
    var isBodyPaused = true
    var isHTTP10 = false
    var clientKeepsAlive = false
    var keepsAlive = false
    var awaitsContinue = false
    var sendsChunks = false
    var isCloseDelimited = false
  }

  private static let skippedBodyLimit: Int = 256 << 10

  private let connection: Connection
  private let peer: Peer
  private let frontend: Frontend
  private let timer: Timer
  private var phase: Phase = .idle
  private var parser = HeadParser()
  private var decoder = BodyDecoder()
  private var message = Message()
  private var handler: (any RequestHandler)?

  init(_ connection: Connection, peer: Peer, frontend: Frontend) {
    self.connection = connection
    self.peer = peer
    self.frontend = frontend
    timer = Timer(on: frontend.loop)
    connection.batchesInput = true
    timer.start(milliseconds: frontend.settings.limits.headTimeout.milliseconds, for: self)
  }

  func received(_ bytes: Bytes) -> Int {
    var rest = bytes
    while advance(&rest) {}
    return bytes.count - rest.count
  }

  /// Returns whether there may be more to do.
  private func advance(_ bytes: inout Bytes) -> Bool {
    switch phase {
    case .closed: return false
    case .skippingBody: return skipBody(from: &bytes)
    case .serving where !message.isRequestComplete && (!message.isBodyPaused || decoder.remaining == 0):
      return readBody(from: &bytes)
    case _ where bytes.isEmpty: return false
    // Some clients end a body with an empty line, which starts no request (RFC 9112 section 2.2).
    case .idle where bytes == "\r" || bytes == "\r\n": return false
    // A client that pipelines without reading must not make answers pile up.
    case .idle where !connection.isCongested, .readingHead: return readHead(from: &bytes)
    case .serving, .idle:
      connection.pauseReading()
      return false
    }
  }

  private func readHead(from bytes: inout Bytes) -> Bool {
    guard let next = frontend.nextHandler(for: peer) else { return false }
    do {
      guard let length = try parser.parse(bytes, limit: frontend.settings.limits.headSize, into: &next.request.head)
      else {
        if phase == .idle { timer.start(milliseconds: frontend.settings.limits.headTimeout.milliseconds, for: self) }
        phase = .readingHead
        return false
      }
      bytes = bytes.slice(from: length)
    } catch {
      refuseAndClose(error, through: next)
      return false
    }
    beginMessage(next.request.head)
    phase = .serving
    handler = next
    timer.pause()
    next.begin(from: self, peer: peer, flaw: nil)
    return true
  }

  private func beginMessage(_ request: borrowing RequestHead) {
    let keepsAlive = request.fields.keepsAlive(byDefault: request.version != .http10)
    decoder = BodyDecoder(request.bodyLength)
    message = Message(
      isRequestComplete: !request.bodyLength.mayHaveContent, isHTTP10: request.version == .http10,
      clientKeepsAlive: keepsAlive, keepsAlive: keepsAlive, awaitsContinue: request.fields.has(.expect))
  }

  /// After a framing error nothing more on the connection can be trusted.
  private func refuseAndClose(_ refusal: Refusal, through next: any RequestHandler) {
    phase = .serving
    handler = next
    decoder = BodyDecoder(.unknown)
    message = Message(isRequestComplete: false)
    next.begin(from: self, peer: peer, flaw: refusal)
  }

  private func readBody(from bytes: inout Bytes) -> Bool {
    guard let handler else { return false }
    do {
      switch try decoder.next(from: &bytes, trailers: &handler.request.trailers) {
      case .content(let content): handler.bodyArrived(content)
      case .framing: break
      case .incomplete: return false
      case .end:
        message.isRequestComplete = true
        handler.bodyEnded()
      }
    } catch {
      message.keepsAlive = false
      handler.bodyBroke(error)
    }
    return true
  }

  private func skipBody(from bytes: inout Bytes) -> Bool {
    var trailers = Fields()
    if (try? decoder.next(from: &bytes, trailers: &trailers)) != nil, decoder.remaining == 0 {
      becomeIdle()
    }
    return phase == .idle
  }

  var isCongested: Bool { connection.isCongested }

  func resumeBody() {
    message.isBodyPaused = false
    connection.resumeReading()
  }

  func pauseBody() { message.isBodyPaused = true }

  func send(_ head: borrowing ResponseHead) {
    var lines: Bytes = ""
    if head.status == 101 {
      decoder = BodyDecoder(.unknown, isChunked: false)
      message = Message(isRequestComplete: false)
      connection.endsOnHangUp = false
      lines = "Connection: Upgrade\r\n"
    } else if head.isInterim {
      if message.isHTTP10 { return }
      if head.status == 100 { message.awaitsContinue = false }
    } else {
      lines = chooseFraming(for: head.bodyLength)
    }
    let isChunked = message.sendsChunks
    connection.write { $0.append(http1: head, isChunked: isChunked, connectionLines: lines) }
  }

  /// Returns the `Connection` line.
  private func chooseFraming(for length: BodyLength) -> Bytes {
    message.sendsChunks = length == .unknown && !message.isHTTP10
    message.isCloseDelimited = length == .unknown && message.isHTTP10
    let canSkipRest = !message.awaitsContinue && (decoder.remaining ?? .max) <= Self.skippedBodyLimit
    if message.isCloseDelimited || frontend.isDraining || !(message.isRequestComplete || canSkipRest) {
      message.keepsAlive = false
    }
    return !message.keepsAlive ? "Connection: close\r\n" : message.isHTTP10 ? "Connection: keep-alive\r\n" : ""
  }

  func send(content: Bytes) {
    guard !content.isEmpty else { return }
    if message.sendsChunks { connection.write { $0.append(chunk: content) } } else { connection.write(content) }
  }

  func endResponse(trailers: borrowing Fields) {
    if message.sendsChunks { connection.write { $0.append(lastChunkWith: trailers) } }
    handler = nil
    guard message.keepsAlive else { return close(lingering: message.clientKeepsAlive || !message.isRequestComplete) }
    guard !message.isRequestComplete, decoder.remaining != 0 else { return becomeIdle() }
    phase = .skippingBody
    timer.start(milliseconds: frontend.settings.limits.bodyTimeout.milliseconds, for: self)
    connection.resumeReading()
  }

  func abort() {
    handler = nil
    if message.isCloseDelimited { connection.reset() }
    close(lingering: !message.isRequestComplete)
  }

  private func becomeIdle() {
    phase = .idle
    let wait = frontend.isDraining ? Frontend.drainGraceMilliseconds : frontend.settings.limits.idleTimeout.milliseconds
    timer.start(milliseconds: wait, for: self)
    connection.resumeReading()
  }

  /// An idle connection gets a moment, because a request may be crossing the network.
  func drain() { if phase == .idle { becomeIdle() } }

  var heldBytes: Int { handler?.heldBytes ?? 0 }

  func evicted() { close(lingering: false) }

  func outputDrained() {
    if let handler { handler.downstreamDrained() } else { connection.resumeReading() }
  }

  func timerExpired() {
    guard phase == .readingHead, let next = frontend.nextHandler(for: peer) else { return close(lingering: false) }
    refuseAndClose(Refusal(.timeout, "The request's head did not arrive in time."), through: next)
  }

  func inputEnded(_ end: Connection.End) { close(lingering: false) }

  func connectionFailed(_ reason: String) {
    frontend.metrics.count(.slowReader)
    close(lingering: false)
  }

  private func close(lingering: Bool) {
    phase = .closed
    timer.cancel()
    connection.finish(lingering: lingering)
    handler.take()?.downstreamClosed()
  }
}
