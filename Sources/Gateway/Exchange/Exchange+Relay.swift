import HTTP
import Net
import SealwickWire

/// Carries a request that has passed to an upstream server, and its answer back.
extension Exchange: UpstreamClient {
  struct RelayProgress {
    var triedServers = Balancer.Tried()
    var attempts = 0
    var startedAt = 0
    var expectsContinue = false
    var hasSentHead = false
    /// How much of the held body the current attempt has sent.
    var heldOffset = 0
    /// The held body is sent, and the rest goes straight through.
    var isStreaming = false
    var hasSentEnd = false
    /// The upstream's final head has come.
    var hasAnswered = false
    /// All of the body so far is held, so it could be sent again.
    var isRepeatable = true
    var isUpstreamFull = false
    var isDownstreamFull = false
    var isTunnel = false
  }

  private static let attemptLimit: Int = 8
  /// How much of a streamed body is kept in case its connection turns out to be closed.
  private static let repeatableBodyLimit: Int = 64 << 10

  func forward() {
    if let limit = route.streamedBodyLimit, case .exactly(let length) = request.bodyLength, length > limit {
      return refuse(.bodyTooLarge)
    }
    if state.body.hasEnded, request.bodyLength == .unknown { request.bodyLength = .exactly(body.count) }
    state.relay.expectsContinue = request.fields.list(.expect, contains: "100-continue")
    state.relay.startedAt = now.uptimeMicroseconds
    prepareForUpstream(&request)
    returnWorkspace()
    state.wait = .upstream
    connect(mayReuse: true)
  }

  private func connect(mayReuse: Bool) {
    while state.relay.attempts < Self.attemptLimit,
      let chosen = route.balancer?.choose(avoiding: state.relay.triedServers, now: now)
    {
      state.relay.attempts += 1
      do {
        // An HTTP/2 client may stall many streams at once, so each holds less.
        let readSize = request.version == .http2 ? Connection.largestRead / 2 : Connection.largestRead
        let made = try chosen.pool.makeLink(for: self, mayReuse: mayReuse, readSize: readSize)
        (link, server) = (made, chosen)
        chosen.pool.activeCount += 1
        if made.isReady { upstreamReady() } else { timer.pause() }
        return
      } catch {
        guard error.kind != .noResources else { return shed(because: error.reason) }
        blame(chosen, for: error.reason)
      }
    }
    refuse(.upstreamFailed)
  }

  private func shed(because reason: String) {
    upstreamProblem = reason
    // A client repeats what is answered `overloaded`, so that is only for a request that has gone nowhere.
    guard state.outcome != .forwarded else { return refuse(.upstreamFailed) }
    releaseClaim()
    refuse(Refusal(.overloaded, "The gateway cannot open another connection now. Try again shortly."))
  }

  func upstreamReady() {
    guard let link else { return }
    scratch.removeAll()
    if route.stripsPrefix { plan.routeTable.appendStripped(target: request.target, route: route.index, to: &scratch) }
    let target = route.stripsPrefix ? scratch.bytes : request.target
    if let host = route.upstreamHost ?? (request.authority.isEmpty ? server?.member.authority : nil) {
      host.withBytes { link.send(request, target: target, authority: $0) }
    } else {
      link.send(request, target: target, authority: request.authority)
    }
    (state.outcome, state.relay.hasSentHead) = (.forwarded, true)
    state.relay.hasSentEnd = !request.bodyLength.mayHaveContent
    sendBody()
  }

  /// Sends what is held, and then ends the request or lets the rest stream.
  func sendBody() {
    guard let link, state.relay.hasSentHead else { return }
    while !state.relay.hasSentEnd {
      state.relay.isUpstreamFull = link.isCongested
      if state.relay.isUpstreamFull, !state.relay.isStreaming { break }
      switch state.relay.isStreaming ? .end : body.piece(at: state.relay.heldOffset) {
      case .content(let content):
        link.send(content: content)
        state.relay.heldOffset += content.count
        continue
      case .pending: break
      case .unreadable: return refuse(.noRoomForBody)
      case .end where state.body.hasEnded:
        prepareTrailersForUpstream()
        link.endRequest(trailers: trailers)
        state.relay.hasSentEnd = true
      case .end:
        state.relay.isStreaming = true
        if !state.relay.isUpstreamFull { askForBody() }
      }
      break
    }
    restartRelayTimer()
  }

  /// Passes on a piece of a body that is not held, or of a tunnel.
  func relay(_ content: Bytes) {
    guard let link, state.relay.isStreaming else { return refuse(.upstreamFailed) }
    if let limit = route.streamedBodyLimit, !state.relay.isTunnel, state.body.receivedBytes > limit {
      return refuse(.bodyTooLarge)
    }
    link.send(content: content)
    if state.relay.isRepeatable, !body.keepCopy(of: content, limit: Self.repeatableBodyLimit) {
      state.relay.isRepeatable = false
      body.removeAll()
    }
    state.relay.isUpstreamFull = link.isCongested
    if state.relay.isUpstreamFull { downstream?.pauseBody() }
    restartRelayTimer()
  }

  func upstreamDrained() { sendBody() }

  func upstreamSent(head: inout ResponseHead) {
    // The gateway has answered Expect itself.
    guard head.status != 100 else { return }
    if sealedAnswer != nil { return hold(&head) }
    prepareForClient(&head)
    downstream?.send(head)
    guard !head.isInterim || head.status == 101 else { return }
    state.status = head.status
    noteUpstreamAnswered()
    if head.status == 101 {
      (state.body.hasEnded, state.relay.hasSentEnd) = (false, false)
      (state.relay.isTunnel, state.relay.isStreaming) = (true, true)
      downstream?.resumeBody()
    }
    restartRelayTimer()
  }

  func noteUpstreamAnswered() {
    (state.relay.hasAnswered, state.relay.isRepeatable) = (true, false)
    server?.member.succeeded()
    route.metrics.upstreamTime.observe(now.uptimeMicroseconds - state.relay.startedAt)
  }

  func upstreamSent(content: Bytes) {
    if let sealedAnswer { return hold(content, in: sealedAnswer) }
    guard let downstream else { return }
    downstream.send(content: content)
    state.sentBytes += content.count
    if downstream.isCongested {
      state.relay.isDownstreamFull = true
      link?.pauseResponse()
    }
    restartRelayTimer()
  }

  func downstreamDrained() {
    if let sealedAnswer { return continueSending(sealedAnswer) }
    guard state.relay.isDownstreamFull else { return }
    state.relay.isDownstreamFull = false
    link?.resumeResponse()
    restartRelayTimer()
  }

  func upstreamFinished(trailers: inout Fields) {
    link = nil
    if let sealedAnswer { return sendHeld(sealedAnswer) }
    prepareForClient(trailers: &trailers)
    downstream?.endResponse(trailers: trailers)
    finish()
  }

  func upstreamFailed(_ failure: UpstreamFailure) {
    link = nil
    upstreamProblem = failure.reason
    let isServersFault = failure.kind == .notConnected || (failure.kind == .broken && !state.relay.hasAnswered)
    if isServersFault, let server { blame(server, for: failure.reason) }
    dropLink(isSuspect: false)
    guard mayRepeat(after: failure) else { return refuse(.upstreamFailed) }
    downstream?.pauseBody()
    (state.relay.hasSentHead, state.relay.isStreaming, state.relay.heldOffset) = (false, false, 0)
    connect(mayReuse: isServersFault)
  }

  /// A request that may have reached a server goes out again only if running it twice is harmless (RFC 9110 section
  /// 9.2.2). The replay check is already behind it.
  private func mayRepeat(after failure: UpstreamFailure) -> Bool {
    guard state.relay.isRepeatable else { return false }
    switch (failure.kind, request.method) {
    case (.notConnected, _), (.undelivered, _): return true
    case (_, "GET"), (_, "HEAD"), (_, "OPTIONS"), (_, "TRACE"), (_, "PUT"), (_, "DELETE"): return true
    default: return false
    }
  }

  private func blame(_ server: Balancer.Server, for reason: String) {
    upstreamProblem = reason
    state.relay.triedServers.insert(server)
    server.member.failed(reason, now: now)
  }

  private var isWaitingForClient: Bool {
    state.relay.isStreaming && !state.relay.hasSentEnd && !state.relay.isUpstreamFull && state.status == 0
  }

  private func restartRelayTimer() {
    // A client that does not read is timed by its connection or stream.
    guard !state.relay.isDownstreamFull else { return timer.pause() }
    let limit =
      state.relay.isTunnel
      ? plan.limits.tunnelTimeout : isWaitingForClient ? plan.limits.bodyTimeout : route.responseTimeout
    timer.start(milliseconds: limit.milliseconds, for: self)
  }

  func relayTimedOut() {
    if isWaitingForClient { return refuse(.slowBody) }
    if !state.relay.hasAnswered, let server { blame(server, for: "it did not answer in time") }
    dropLink(isSuspect: !state.relay.hasAnswered)
    refuse(Refusal(.upstreamTimeout, "The API behind the gateway did not answer in time."))
  }

  func dropLink(isSuspect: Bool) {
    link.take()?.abandon(isSuspect: isSuspect)
    server.take()?.pool.activeCount -= 1
  }
}

extension Refusal {
  static let upstreamFailed = Refusal(.upstreamFailed, "The API behind the gateway could not be reached, or broke off.")
}
