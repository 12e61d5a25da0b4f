import HTTP
import Net
import SealwickWire

/// One request on an `HTTP2Server`. The worker keeps these for reuse.
final class HTTP2Downstream: Downstream, HTTP2StreamObserver, TimerTarget {
  private struct State {
    var hasBegun = false
    var isBodyPaused = true
    var hasReportedEnd = false
    var isWide = false
    var wasCongested = false
    var isTimed = false
    /// The size of the stream's output when it was last written or looked at.
    var waitingBytes = 0
    /// The size of the request's head, if it is large.
    var largeHead = 0
    /// nghttp2 keeps a copy of the answer's heads until they are sent.
    var answerHeadBytes = 0
    var discarded: DiscardedBody?
  }

  private static let ordinaryHead: Int = 8 << 10
  /// This object, nghttp2's stream, and those that serve its request.
  private static let objectBytes: Int = 6 << 10

  let stream = HTTP2Stream()
  /// Its place in the server's list.
  var position: Int = 0
  private let frontend: Frontend
  let timer: Timer
  private var server: HTTP2Server?
  private var handler: (any RequestHandler)?
  private var state = State()
  private var holding = Holding()

  init(frontend: Frontend) {
    self.frontend = frontend
    timer = Timer(on: frontend.loop)
  }

  func attach(to server: HTTP2Server, at position: Int) {
    self.server = server
    self.position = position
    stream.observer = self
  }

  var heldBytes: Int { holding.bytes + (handler?.heldBytes ?? 0) }

  private func account() {
    holding.set(Self.objectBytes &+ stream.capacity &+ state.answerHeadBytes, in: frontend.loop.memory)
  }

  /// The stream or its connection has closed.
  func detach() {
    handler.take()?.downstreamClosed()
    server = nil
    stream.observer = nil
    state = State()
    timer.pause()
    stream.reset()
    frontend.streamBuffers.reclaim(&stream.output)
    holding.set(0, in: frontend.loop.memory)
    frontend.putBack(self)
  }

  func streamChanged() {
    guard let server else { return }
    let facts = stream.state
    guard facts.closure == nil else {
      server.remove(streamAt: position, wasWide: state.isWide, largeHead: state.largeHead)
      return detach()
    }
    guard facts.hasHead else {
      return timer.start(milliseconds: frontend.settings.limits.headTimeout.milliseconds, for: self)
    }
    if !state.hasBegun { begin(on: server) }
    deliverBody(on: server)
    if stream.output.count < state.waitingBytes { outputProgressed(on: server) }
    if state.discarded != nil { discardBody(on: server) }
    if frontend.loop.memory.isTight { releaseEmptyBuffers() }
    account()
  }

  private func releaseEmptyBuffers() {
    if stream.input.isEmpty { stream.input = ByteBuffer() }
    if stream.output.isEmpty { stream.output = ByteBuffer() }
  }

  private func discardBody(on server: HTTP2Server) {
    guard var discarded = state.discarded else { return }
    defer { state.discarded = discarded }
    let count = stream.input.count
    stream.input = ByteBuffer()
    discarded.add(count)
    if discarded.wantsMore { server.session.consumed(count, on: stream) }
    guard stream.state.isAnsweredEarly, count > 0 || !discarded.isWaiting else { return }
    if !discarded.isWaiting { server.session.widenWindow(of: stream, to: DiscardedBody.window) }
    guard let wait = discarded.nextWait(now: frontend.loop.now.uptimeMilliseconds) else { return stopDiscarding() }
    timer.start(milliseconds: wait, for: self)
  }

  private func stopDiscarding() {
    server?.session.reset(stream, .answered)
    server?.connection.requestFlush()
  }

  private func begin(on server: HTTP2Server) {
    guard let next = frontend.nextHandler(for: server.peer) else { return abort() }
    swap(&next.request.head, &stream.request)
    handler = next
    state.hasBegun = true
    state.hasReportedEnd = !next.request.head.bodyLength.mayHaveContent
    timer.pause()
    let flaw = stream.state.flaw ?? takeRoom(forHeadOf: next.request.head.byteCount, on: server)
    next.begin(from: self, peer: server.peer, flaw: flaw)
  }

  private func takeRoom(forHeadOf size: Int, on server: HTTP2Server) -> Refusal? {
    guard size > Self.ordinaryHead else { return nil }
    guard server.takeRoom(forLargeHead: size) else {
      return Refusal(.overloaded, "The gateway has no room for more large heads on this connection. Try again shortly.")
    }
    state.largeHead = size
    return nil
  }

  private func deliverBody(on server: HTTP2Server) {
    guard !state.hasReportedEnd, !state.isBodyPaused, handler != nil else { return }
    if case let content = stream.input.bytes, !content.isEmpty {
      handler?.request.progress.isLastPiece = stream.state.hasInputEnded
      handler?.bodyArrived(content)
      stream.input.removeAll()
      server.session.consumed(content.count, on: stream)
    }
    guard let handler else { return }
    if stream.state.hasInputEnded {
      state.hasReportedEnd = true
      swap(&handler.request.trailers, &stream.trailers)
      handler.bodyEnded()
    } else if !state.isWide, !state.isBodyPaused {
      state.isWide = server.widenWindow(of: stream)
    }
  }

  private func outputProgressed(on server: HTTP2Server) {
    server.noteProgress()
    state.isTimed = false
    if stream.output.isEmpty, !stream.state.hasOutputEnded {
      state.waitingBytes = 0
      timer.pause()
    } else {
      outputAdded()
    }
    guard state.wasCongested, stream.output.count < HTTP2Session.streamCongestionMark else { return }
    state.wasCongested = false
    handler?.downstreamDrained()
  }

  private func outputAdded() {
    state.waitingBytes = stream.output.count
    server?.connection.requestFlush()
    guard !state.isTimed else { return }
    state.isTimed = true
    timer.start(milliseconds: frontend.settings.limits.writeTimeout.milliseconds, for: self)
  }

  func timerExpired() {
    guard let server else { return }
    // Nothing else can be read while a header block is open.
    guard state.hasBegun else { return server.drop(.timeout) }
    if state.discarded?.isWaiting == true { return stopDiscarding() }
    let limit = frontend.settings.limits.writeTimeout.milliseconds
    // A stream that merely waits its turn on a busy connection is not stalled.
    if server.session.hasSendWindow(stream), frontend.loop.now.uptimeMilliseconds - server.lastProgress < limit {
      return timer.start(milliseconds: limit, for: self)
    }
    frontend.metrics.count(.slowReader)
    handler.take()?.downstreamClosed()
    abort()
  }

  var isCongested: Bool {
    state.wasCongested = state.wasCongested || stream.output.count >= HTTP2Session.streamCongestionMark
    return state.wasCongested
  }

  func resumeBody() {
    state.isBodyPaused = false
    server?.session.noteChange(of: stream)
    server?.connection.requestFlush()
  }

  func pauseBody() { state.isBodyPaused = true }

  func willSend() {
    Prefetch.object(self, lines: 3)
    Prefetch.object(stream, lines: 11)
    Prefetch.object(timer, lines: 1)
  }

  func send(_ head: borrowing ResponseHead) {
    guard stream.state.closure == nil else { return }
    server?.session.send(head, on: stream)
    state.answerHeadBytes += head.fields.byteCount
    if state.answerHeadBytes > Self.ordinaryHead { account() }
    server?.connection.requestFlush()
  }

  func send(content: Bytes) {
    guard !content.isEmpty, stream.state.closure == nil else { return }
    if !frontend.loop.memory.isTight { frontend.streamBuffers.lend(to: &stream.output) }
    server?.session.send(content: content, on: stream)
    account()
    outputAdded()
  }

  func endResponse(trailers: borrowing Fields) {
    handler = nil
    guard stream.state.closure == nil else { return }
    server?.session.endOutput(of: stream, trailers: trailers)
    outputAdded()
    guard !stream.state.hasInputEnded else { return }
    state.discarded = DiscardedBody()
    server?.session.noteChange(of: stream)
  }

  func abort() {
    handler = nil
    server?.session.reset(stream, .failed)
    server?.connection.requestFlush()
  }
}
