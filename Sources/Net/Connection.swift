import Addresses
import CLinux
import Glibc
import SealwickWire

/// Receives a connection's events. They come from the loop, never from inside a call to the connection.
package protocol ConnectionDelegate: AnyObject {
  /// The connection is made and its handshake, if any, is done. Not sent for an accepted plain connection.
  func connectionOpened()
  /// If not, the handshake's input is kept, and this is asked again after `resumeReading`.
  func mayContinueHandshake() -> Bool
  /// The socket is about to be read, which gives the processor time to fetch what `received` will need.
  func willRead()
  /// Returns how many bytes it used. The rest is offered again with the next bytes, or after `resumeReading`.
  func received(_ bytes: Bytes) -> Int
  /// The last chance to write in this turn, after `requestFlush`.
  func willFlush()
  /// Output has fallen below the congestion mark.
  func outputDrained()
  /// The peer sends no more. The delegate must close the connection, now or later.
  func inputEnded(_ end: Connection.End)
  /// The connection has been closed because it could not be made or could not write in time.
  func connectionFailed(_ reason: String)
}

extension ConnectionDelegate {
  package func connectionOpened() {}
  package func mayContinueHandshake() -> Bool { true }
  package func willRead() {}
  package func willFlush() {}
  package func outputDrained() {}
}

/// A non-blocking stream socket, with or without TLS. Writes are gathered and sent once at the end of the turn.
package final class Connection: EventSource, TimerTarget {
  package enum End: Sendable {
    /// An orderly close, which may delimit a message.
    case closed
    /// A reset or a TLS error: what came before may be cut short.
    case broken
  }

  enum Phase {
    case connecting, handshaking, open
    /// Sending what is left, and then discarding input for a while if it lingers.
    case finishing, lingering
    case closed
  }

  struct State {
    var phase: Phase
    var isReadable = false
    var isWritable = true
    var isPaused = false
    var isQueued = false
    var isQueuedToSend = false
    var isQueuedForNextTurn = false
    var hasUnofferedInput = false
    var unreadIsCiphertext = false
    var wantsFlushCall = false
    var wasCongested = false
    var peerHungUp = false
    var wasReset = false
    var cannotWrite = false
    var shouldLinger = false
    var end: End?
    var hasReportedEnd = false
    var readLimit = Connection.largestRead
    var bytesSent = 0
    var lingerDeadline = 0
    /// OpenSSL keeps a handshake message until it is whole.
    var handshakeBytes = 0
    var holding = Holding()
  }

  package static let largestRead: Int = 128 << 10
  /// The size of reads and the congestion mark while memory is tight: one TLS record.
  static let tightSize: Int = 16 << 10
  /// What fits the pool's smallest buffers. More gains nothing from waiting for its stage, and would leave the cache.
  static let smallSize: Int = 4 << 10
  var congestionMark: Int { loop.memory.isTight ? Self.tightSize : 64 << 10 }

  package let loop: EventLoop
  /// Kept until the connection closes.
  package var delegate: (any ConnectionDelegate)? {
    get { currentDelegate }
    set { currentDelegate = newValue }
  }
  /// How long the peer may accept no output.
  package var writeTimeoutMilliseconds: Int = 30_000
  package var readLimit: Int {
    get { state.readLimit }
    set { state.readLimit = newValue }
  }
  /// Reports the peer's close even while reading is paused, for a client whose request is no use once it has left.
  package var endsOnHangUp: Bool = false
  /// Offers small input only once the turn's other sockets have been read.
  package var batchesInput: Bool = false
  package var tls: TLSSession? { session }

  private var currentDelegate: (any ConnectionDelegate)?
  private var session: TLSSession?
  let descriptor: Int32
  let timer: Timer
  var state: State
  /// Received and not yet used by the delegate.
  var unread = ByteBuffer()
  /// Written and not yet encrypted, or not yet sent where there is no TLS.
  var output = ByteBuffer()
  var ciphertext = ByteBuffer()

  init(adopting descriptor: Int32, on loop: EventLoop, phase: Phase = .open) throws(SystemError) {
    self.loop = loop
    self.descriptor = descriptor
    timer = Timer(on: loop)
    state = State(phase: phase)
    super.init()
    do {
      try loop.watch(descriptor, for: EPOLLIN.rawValue | EPOLLOUT.rawValue | EPOLLRDHUP.rawValue, by: self)
    } catch {
      Glibc.close(descriptor)
      throw error
    }
  }

  /// Starts connecting. The delegate gets `connectionOpened` or `connectionFailed` within the time-out.
  package static func connect(
    to address: SocketAddress, tls: TLSSession?, timeoutMilliseconds: Int, mayUseReserve: Bool = true,
    on loop: EventLoop
  ) throws(SystemError) -> Connection {
    let descriptor = try Socket.open(for: address)
    if !mayUseReserve { try DescriptorReserve.keepOut(descriptor, madeFor: "socket") }
    if address.withRaw({ Glibc.connect(descriptor, $0, $1) }) < 0, case let code = errno, code != EINPROGRESS {
      Glibc.close(descriptor)
      throw SystemError("connect", code: code)
    }
    let connection = try Connection(adopting: descriptor, on: loop, phase: .connecting)
    connection.session = tls
    connection.timer.start(milliseconds: timeoutMilliseconds, for: connection)
    return connection
  }

  /// Reads all further input, and what the delegate has left unread, as a client's TLS handshake.
  package func acceptTLS(_ session: TLSSession) {
    self.session = session
    state.phase = .handshaking
    state.unreadIsCiphertext = true
    queue()
  }

  package var isOpen: Bool { state.phase == .open }
  /// What it has in its loop's memory ledger.
  package var heldBytes: Int { state.holding.bytes }

  func account() {
    let buffers = unread.capacity &+ output.capacity &+ ciphertext.capacity
    state.holding.set(state.phase == .handshaking ? buffers + state.handshakeBytes : buffers, in: loop.memory)
  }

  /// While memory is tight a buffer gets only what it needs, since a spare one may be large.
  func lendMemory(to buffer: inout ByteBuffer) { if !loop.memory.isTight { loop.buffers.lend(to: &buffer) } }

  package func close() {
    guard state.phase != .closed else { return }
    state.phase = .closed
    timer.cancel()
    loop.buffers.reclaim(&unread)
    loop.buffers.reclaim(&output)
    loop.buffers.reclaim(&ciphertext)
    account()
    loop.closeWatched(descriptor)
    delegate = nil
    whenClosed.take()?()
  }

  /// Closes with a reset, by which the peer can tell that what it got is not whole.
  package func reset() {
    guard state.phase != .closed else { return }
    var option = linger(l_onoff: 1, l_linger: 0)
    setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &option, socklen_t(MemoryLayout<linger>.size))
    close()
  }

  /// Runs once the descriptor is closed, which after `finish` may be long after the delegate has let go.
  package var whenClosed: (() -> Void)?

  /// Sends what has been written and closes, with no more calls to the delegate. Closing with unread input resets the
  /// connection and can destroy the answer, so where the peer may still be sending, linger (RFC 9112 section 9.6).
  package func finish(lingering: Bool) {
    guard state.phase == .open else { return state.phase == .finishing || state.phase == .lingering ? () : close() }
    encryptOutput()
    tls?.sendCloseNotify(into: &ciphertext)
    state.phase = .finishing
    state.shouldLinger = lingering
    state.isPaused = false
    delegate = nil
    timer.start(milliseconds: writeTimeoutMilliseconds, for: self)
    queue()
  }

  package func timerExpired() {
    fail(state.phase == .connecting || state.phase == .handshaking ? "connecting timed out" : "writing timed out")
  }

  func fail(_ reason: String) {
    let listener = delegate
    if state.phase == .open || state.phase == .finishing { reset() } else { close() }
    listener?.connectionFailed(reason)
  }

  func queue() {
    guard !state.isQueued else { return }
    state.isQueued = true
    loop.serviceSoon(self)
  }

  override func abandon() { close() }

  override func handle(events: UInt32) {
    let hungUp = events & (EPOLLRDHUP.rawValue | EPOLLHUP.rawValue | EPOLLERR.rawValue) != 0
    if hungUp { state.peerHungUp = true }
    if hungUp || events & EPOLLIN.rawValue != 0 { state.isReadable = true }
    if !state.isWritable, hungUp || events & EPOLLOUT.rawValue != 0 {
      state.isWritable = true
      queue()
    }
    if state.phase == .connecting { finishConnecting() }
    readInput()
  }

  private func finishConnecting() {
    if case let code = Socket.takeError(of: descriptor), code != 0 {
      return fail(SystemError("connect", code: code).description)
    }
    guard tls == nil else {
      state.phase = .handshaking
      return decrypt("")
    }
    opened()
  }

  func opened() {
    state.phase = .open
    timer.pause()
    delegate?.connectionOpened()
  }

  func readAgain() {
    state.isQueuedForNextTurn = false
    readInput()
  }

  /// Does what was put off until the turn's sockets had been read.
  func service() {
    offerUnread()
    if state.wantsFlushCall {
      state.wantsFlushCall = false
      delegate?.willFlush()
    }
    // What the calls above wrote goes out now; anything else that they asked for needs another visit.
    state.isQueued = false
    if state.hasUnofferedInput || state.wantsFlushCall, state.phase == .open { queue() }
    account()
    guard hasUnsentOutput || state.phase == .finishing || state.wasCongested else { return readAgainLater() }
    if !exchange(&state.isQueuedToSend, with: true) { loop.sendAtEndOfTurn(self) }
  }

  func sendGathered() {
    state.isQueuedToSend = false
    flush()
    account()
    readAgainLater()
  }
}
