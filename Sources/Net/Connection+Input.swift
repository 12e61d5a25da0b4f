import Glibc
import SealwickWire

extension Connection {
  package func pauseReading() { state.isPaused = true }

  /// Unread bytes are offered again later in this turn.
  package func resumeReading() {
    guard state.isPaused else { return }
    state.isPaused = false
    state.hasUnofferedInput = true
    queue()
  }

  private var wantsInput: Bool {
    state.isReadable && !state.isPaused && state.end == nil && state.phase != .closed && state.phase != .connecting
  }

  /// One `recv` a turn. A short read has emptied the socket, so none is spent on `EAGAIN`.
  func readInput() {
    guard wantsInput, !state.unreadIsCiphertext else { return reportHangUpIfPaused() }
    delegate?.willRead()
    var received = ByteBuffer()
    swap(&received, &loop.received)
    var (count, code): (Int, Int32) = (0, 0)
    let readLimit = loop.memory.isTight ? Self.tightSize : readLimit
    received.removeAll()
    received.append(upTo: readLimit) { room in
      count = recv(descriptor, room, readLimit, 0)
      if count < 0 { code = errno }
      return max(count, 0)
    }
    if count < readLimit, !state.peerHungUp || code == EAGAIN, code != EINTR { state.isReadable = false }
    if count > 0 {
      take(received.bytes)
    } else if code != EAGAIN, code != EINTR {
      if code == ECONNRESET { state.wasReset = true }
      state.end = state.wasReset || (code != 0 && code != EPIPE) ? .broken : .closed
    }
    swap(&received, &loop.received)
    account()
    reportEndIfDue()
    readAgainLater()
  }

  /// No further event would come for it.
  private func reportHangUpIfPaused() {
    if state.isPaused, state.peerHungUp, endsOnHangUp { reportEnd(.closed) }
  }

  func readAgainLater() {
    reportHangUpIfPaused()
    guard wantsInput, !state.isQueuedForNextTurn else { return }
    state.isQueuedForNextTurn = true
    loop.serviceNextTurn(self)
  }

  private func take(_ bytes: Bytes) {
    switch state.phase {
    case .finishing: return
    case .lingering: keepLingering()
    default: if tls == nil { offer(bytes) } else { decrypt(bytes) }
    }
  }

  func decrypt(_ bytes: Bytes) {
    guard let tls else { return }
    if state.phase == .handshaking, delegate?.mayContinueHandshake() == false {
      guard state.phase != .closed else { return }
      keep(bytes)
      (state.unreadIsCiphertext, state.isPaused) = (true, true)
      return
    }
    var plaintext = ByteBuffer()
    swap(&plaintext, &loop.decrypted)
    plaintext.removeAll()
    if state.phase == .handshaking { state.handshakeBytes += bytes.count }
    let progress = tls.receive(bytes, into: &plaintext, replies: &ciphertext)
    if !ciphertext.isEmpty { queue() }
    if progress == .failed, state.phase == .handshaking {
      flush()  // The alert tells the peer why.
      fail(tls.failure)
    } else {
      if state.phase == .handshaking, progress != .handshaking { opened() }
      if progress == .closed { state.end = .closed }
      if progress == .failed { state.end = .broken }
      if !plaintext.isEmpty { offer(plaintext.bytes) }
    }
    swap(&plaintext, &loop.decrypted)
  }

  private func offer(_ bytes: Bytes) {
    guard state.phase == .open else { return }
    guard unread.isEmpty, !state.isPaused else {
      keep(bytes)
      state.hasUnofferedInput = true
      return offerUnread()
    }
    if batchesInput, bytes.count <= Self.smallSize, state.end == nil {
      keep(bytes)
      state.hasUnofferedInput = true
      return queue()
    }
    let used = delegate?.received(bytes) ?? bytes.count
    if used < bytes.count, state.phase != .closed { keep(bytes.slice(from: used)) }
  }

  private func keep(_ bytes: Bytes) {
    lendMemory(to: &unread)
    unread.append(bytes)
  }

  func offerUnread() {
    guard state.hasUnofferedInput || state.unreadIsCiphertext else { return }
    state.hasUnofferedInput = false
    guard !state.isPaused, state.phase == .open || state.phase == .handshaking else { return }
    // The delegate may close the connection, so the bytes are moved out of its reach first.
    var held = ByteBuffer()
    swap(&held, &unread)
    if state.unreadIsCiphertext {
      state.unreadIsCiphertext = false
      if !held.isEmpty { decrypt(held.bytes) }
    } else if !held.isEmpty {
      held.consume(delegate?.received(held.bytes) ?? held.count)
      if !held.isEmpty, state.phase != .closed { swap(&held, &unread) }
    }
    loop.buffers.reclaim(&held)
    reportEndIfDue()
  }

  private func reportEndIfDue() {
    guard let end = state.end, endsOnHangUp || !(state.isPaused || state.hasUnofferedInput) else { return }
    reportEnd(end)
  }

  private func reportEnd(_ end: End) {
    if state.phase == .lingering { return close() }
    guard !state.hasReportedEnd, state.phase != .closed else { return }
    state.hasReportedEnd = true
    if state.phase == .handshaking { return fail("closed during the TLS handshake") }
    delegate?.inputEnded(end)
  }
}
