import Glibc
import SealwickWire

extension Connection {
  /// What is known of bytes written to a peer that has since closed.
  package enum Delivery: Sendable {
    /// The peer had closed its socket before they arrived.
    case never
    /// The peer closed without acknowledging them; its reset would settle it.
    case undecided
    case possible
  }

  private static let recordSize: Int = 16 << 10
  private static let lingerMilliseconds = (silence: 5_000, total: 30_000)

  /// The writer should stop until `outputDrained`.
  package var isCongested: Bool {
    guard output.count + ciphertext.count >= congestionMark else { return false }
    state.wasCongested = true
    return true
  }

  package var hasUnsentOutput: Bool { !output.isEmpty || !ciphertext.isEmpty || state.cannotWrite }

  /// A position in the output, for `delivery(since:)`. Take it while nothing is waiting to be sent.
  package var sentMark: Int { state.bytesSent }

  /// `fill` must not use this connection.
  package func write(_ fill: (inout ByteBuffer) -> Void) {
    guard state.phase == .open else { return }
    lendMemory(to: &output)
    fill(&output)
    queue()
  }

  package func write(_ bytes: Bytes) {
    guard bytes.count >= Self.recordSize, tls != nil, state.phase == .open else { return write { $0.append(bytes) } }
    // Whole records gain nothing from being gathered, so they skip that copy.
    encryptOutput()
    encrypt(bytes)
    // Sending a large piece now, while it is in the cache, frees its buffer for the next connection.
    if ciphertext.count >= congestionMark { _ = send(&ciphertext) }
    queue()
  }

  /// Has the delegate's `willFlush` called at the end of this turn.
  package func requestFlush() {
    state.wantsFlushCall = true
    queue()
  }

  /// Tells a request that crossed the peer's close from one that it may have read. A FIN acknowledges all that its
  /// sender had received, and a socket that is fully closed answers later bytes with a reset.
  package func delivery(since mark: Int) -> Delivery {
    if state.bytesSent == mark { return .never }
    guard state.phase != .closed, let tcpState = Socket.tcpState(of: descriptor) else { return .possible }
    if Socket.takeError(of: descriptor) == ECONNRESET { state.wasReset = true }
    guard !state.wasReset, state.end == .closed, Socket.unacknowledgedBytes(of: descriptor) == state.bytesSent - mark
    else { return .possible }
    return tcpState == TCP_CLOSE ? .never : .undecided
  }

  func encryptIfSmall() { if output.count <= Self.smallSize { encryptOutput() } }

  func encryptOutput() {
    guard tls != nil, !output.isEmpty else { return }
    encrypt(output.bytes)
    loop.buffers.reclaim(&output)
  }

  private func encrypt(_ bytes: Bytes) {
    lendMemory(to: &ciphertext)
    if tls?.send(bytes, into: &ciphertext) == false { state.cannotWrite = true }
  }

  func flush() {
    guard state.phase != .closed, state.phase != .connecting, state.phase != .lingering else { return }
    encryptOutput()
    let left = tls == nil ? send(&output) : send(&ciphertext)
    if state.phase == .finishing {
      if left == 0 { outputFinished() }
    } else if state.wasCongested, left < congestionMark {
      state.wasCongested = false
      delegate?.outputDrained()
    }
  }

  /// Returns how many bytes are left.
  private func send(_ buffer: inout ByteBuffer) -> Int {
    if state.isWritable, !state.cannotWrite, !buffer.isEmpty {
      let count = Glibc.send(descriptor, buffer.bytes.start, buffer.count, Int32(MSG_NOSIGNAL))
      if count >= 0 {
        buffer.consume(count)
        state.bytesSent += count
      } else if errno != EAGAIN {
        // The peer may have answered before it closed, so the failure is left for reading to report.
        if errno == ECONNRESET { state.wasReset = true }
        state.cannotWrite = true
        state.isReadable = true
        state.peerHungUp = true
      }
      let isBlocked = !buffer.isEmpty && !state.cannotWrite
      state.isWritable = !isBlocked
      if state.phase != .handshaking {
        if isBlocked { timer.start(milliseconds: writeTimeoutMilliseconds, for: self) } else { timer.pause() }
      }
    }
    if buffer.isEmpty || state.cannotWrite { loop.buffers.reclaim(&buffer) }
    return buffer.count
  }

  private func outputFinished() {
    guard state.shouldLinger, state.end == nil, !state.cannotWrite else { return close() }
    shutdown(descriptor, Int32(SHUT_WR))
    state.phase = .lingering
    state.lingerDeadline = loop.now.uptimeMilliseconds + Self.lingerMilliseconds.total
    keepLingering()
  }

  func keepLingering() {
    let left = state.lingerDeadline - loop.now.uptimeMilliseconds
    timer.start(milliseconds: min(left, Self.lingerMilliseconds.silence), for: self)
  }
}
