import HTTP
import Model
import Net
import SealwickWire

/// A client's HTTP/2 connection.
final class HTTP2Server: ConnectionDelegate, HTTP2StreamSource, TimerTarget, ClientConnection {
  private enum Phase {
    case awaitingPreface, open
    /// The first GOAWAY is sent; requests that crossed it are still served.
    case announcedShutdown
    case goingAway, closed
  }

  /// How many streams at once get a window wide enough for a fast upload.
  private static let wideStreamLimit: Int = 4
  private static let wideWindow: Int = 1 << 20
  private static let queuedFrameLimit: Int = 1000
  /// For the large heads of one connection's open streams, while memory is tight.
  private static let largeHeadShare: Int = 256 << 10

  let connection: Connection
  let session: HTTP2Session
  let peer: Peer
  /// When any stream last sent content.
  private(set) var lastProgress: Int = 0
  private let frontend: Frontend
  private let timer: Timer
  private var phase: Phase = .awaitingPreface
  private var streams: [HTTP2Downstream] = []
  private var wideStreamCount: Int = 0
  private var largeHeadBytes: Int = 0
  private var holding = Holding()
  private var resets = FrameAllowance()
  private var controlFrames = FrameAllowance()

  init?(_ connection: Connection, peer: Peer, frontend: Frontend) {
    let limits = frontend.settings.limits
    guard let session = HTTP2Session(role: .server(streamLimit: limits.streams), headLimit: limits.headSize) else {
      return nil
    }
    self.connection = connection
    self.session = session
    self.peer = peer
    self.frontend = frontend
    timer = Timer(on: frontend.loop)
    session.source = self
    connection.batchesInput = true
    timer.start(milliseconds: limits.headTimeout.milliseconds, for: self)
    connection.requestFlush()
  }

  func makeStream() -> HTTP2Stream {
    let downstream = frontend.takeStream()
    downstream.attach(to: self, at: streams.count)
    streams.append(downstream)
    if phase != .announcedShutdown { timer.pause() }
    if phase == .awaitingPreface { phase = .open }
    return downstream.stream
  }

  func allows(_ frame: HTTP2Session.CheapFrame) -> Bool {
    let now = frontend.loop.now.uptimeMicroseconds
    switch frame {
    case .reset: return resets.spend(under: frontend.settings.limits.http2Resets, now: now)
    case .control: return controlFrames.spend(under: frontend.settings.limits.http2ControlFrames, now: now)
    }
  }

  /// gRPC clients send a PING for each answer, to measure the link, so content earns a control frame.
  func noteProgress() {
    lastProgress = frontend.loop.now.uptimeMilliseconds
    controlFrames.refund()
  }

  /// Returns whether the stream got a wide window, which it holds until it closes.
  func widenWindow(of stream: HTTP2Stream) -> Bool {
    guard wideStreamCount < Self.wideStreamLimit, !frontend.loop.memory.isTight else { return false }
    wideStreamCount += 1
    session.widenWindow(of: stream, to: Self.wideWindow)
    return true
  }

  /// Returns whether the stream may keep a head of this size until it closes.
  func takeRoom(forLargeHead size: Int) -> Bool {
    guard largeHeadBytes + size <= Self.largeHeadShare || !frontend.loop.memory.isTight else { return false }
    largeHeadBytes += size
    return true
  }

  func remove(streamAt position: Int, wasWide: Bool, largeHead: Int) {
    largeHeadBytes -= largeHead
    if wasWide { wideStreamCount -= 1 }
    streams.swapAt(position, streams.count - 1)
    streams[position].position = position
    streams.removeLast()
    if streams.isEmpty, phase == .open { startIdling() }
  }

  private func startIdling() { timer.start(milliseconds: frontend.settings.limits.idleTimeout.milliseconds, for: self) }

  func received(_ bytes: Bytes) -> Int {
    session.receive(bytes)
    if phase == .awaitingPreface, session.state.hasPeerSettings {
      phase = .open
      startIdling()
    }
    if phase == .announcedShutdown, session.state.hasPingAnswer { goAway() }
    // Requests that came in a flood, or before a connection error, could not be answered, so they are not started.
    if session.state.hasFailed {
      endStreams()
    } else {
      session.reportChanges()
    }
    connection.requestFlush()
    return bytes.count
  }

  func willFlush() {
    session.flush(to: connection)
    for _ in 0..<session.takeMalformedCount() {
      if let next = frontend.nextHandler(for: peer) { ResetStream.record(from: peer, through: next) }
    }
    holding.set(session.heldBytes, in: frontend.loop.memory)
    if session.state.wasFlooded { frontend.metrics.count(.flood) }
    if session.isFinished { return close(lingering: true) }
    // A client that sends without reading must not make frames pile up.
    if session.queuedFrameCount > Self.queuedFrameLimit, connection.isCongested { connection.pauseReading() }
  }

  func outputDrained() {
    connection.resumeReading()
    connection.requestFlush()
  }

  var heldBytes: Int { streams.reduce(holding.bytes) { $0 + $1.heldBytes } }

  func evicted() { close(lingering: false) }

  func drain() {
    guard phase == .open || phase == .awaitingPreface else { return }
    phase = .announcedShutdown
    session.announceShutdown()
    connection.requestFlush()
    timer.start(milliseconds: Frontend.drainGraceMilliseconds, for: self)
  }

  func timerExpired() { if phase == .awaitingPreface { drop(.timeout) } else { goAway() } }

  private func goAway() {
    phase = .goingAway
    timer.cancel()
    session.goAway()
    connection.requestFlush()
  }

  func inputEnded(_ end: Connection.End) { close(lingering: false) }
  func connectionFailed(_ reason: String) { drop(.slowReader) }

  func drop(_ reason: ConnectionMetrics.Drop) {
    frontend.metrics.count(reason)
    close(lingering: false)
  }

  private func endStreams() {
    session.forgetStreams(streams.lazy.map(\.stream))
    while let downstream = streams.popLast() { downstream.detach() }
  }

  private func close(lingering: Bool) {
    phase = .closed
    timer.cancel()
    connection.finish(lingering: lingering)
    endStreams()
    holding.set(0, in: frontend.loop.memory)
    session.source = nil
  }
}

/// A token bucket, kept as the time at which it will be full again.
private struct FrameAllowance {
  private var fullAt: Int = 0
  private var cost: Int = 0

  mutating func refund() { fullAt -= cost }

  mutating func spend(under rule: RateRule, now: Int) -> Bool {
    cost = max(min(rule.period, 86_400) * 1_000_000 / rule.rate, 1)
    fullAt = max(fullAt, now) + cost
    return (fullAt - now + cost - 1) / cost <= rule.burst
  }
}
