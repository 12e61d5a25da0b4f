import Admission
import Checks
import HTTP
import Net
import SealwickWire

package protocol RelayOwner: AnyObject {
  /// The upstream's part is over. Without a refusal, the reply has all of its response.
  func relayEnded(_ refusal: Refusal?)
}

/// Carries a request that has been admitted to an upstream server, and its response back.
package final class Relay: UpstreamClient, TimerTarget {
  private struct State {
    var streamedBodyLimit: Int?
    var triedServers = Balancer.Tried()
    var attempts = 0
    var startedAt: Int?
    var answeredAt: Int?
    var allowsTrailers = false
    /// Some attempt has sent the head.
    var hasForwarded = false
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
  /// OpenSSL's state for one connection.
  private static let tlsBytes: Int = 48 << 10

  /// Why the last attempt failed, for the log.
  package private(set) var problem: String?
  private let request: ClientRequest
  private let reply: Reply
  private let loop: EventLoop
  private let timer: Timer
  private var state = State()
  private var upstreamView = UpstreamView()
  private var clientView = ClientView()
  private var target = ByteBuffer()
  private var owner: (any RelayOwner)?
  private var destination: Destination?
  private var link: (any UpstreamLink)?
  private var server: Balancer.Server?

  package init(for request: ClientRequest, reply: Reply) {
    self.request = request
    self.reply = reply
    loop = request.frontend.loop
    timer = Timer(on: loop)
  }

  /// Whether anything of the request may have reached a server.
  package var hasForwarded: Bool { state.hasForwarded }

  /// From forwarding to the upstream's head, or to now if none has come.
  package var upstreamMicroseconds: Int? {
    state.startedAt.map { (state.answeredAt ?? loop.now.uptimeMicroseconds) - $0 }
  }

  /// The memory that it keeps between requests.
  package var capacity: Int { target.capacity &+ upstreamView.capacity &+ clientView.capacity }
  package var heldBytes: Int { link?.heldBytes ?? 0 }

  package func start(_ admitted: consuming Admitted, to destination: Destination, for owner: any RelayOwner) {
    self.owner = owner
    self.destination = destination
    state.streamedBodyLimit = admitted.limitsStreamedBody ? destination.streamedBodyLimit : nil
    if let limit = state.streamedBodyLimit, case .exactly(let length) = request.head.bodyLength, length > limit {
      return end(.bodyTooLarge)
    }
    if request.head.bodyLength == .unknown, request.progress.hasBodyEnded {
      request.head.bodyLength = .exactly(request.body.count)
    }
    state.startedAt = loop.now.uptimeMicroseconds
    state.allowsTrailers = admitted.allowsTrailers
    upstreamView.rewrite(request, as: admitted, for: destination)
    if request.body.isSpooled { request.body.whenDiskIsDone = sendBody }
    connect(mayReuse: true)
  }

  /// Gives up whatever is in flight, and is then ready for another request.
  package func reset() {
    dropLink(isSuspect: false)
    timer.pause()
    state = State()
    owner = nil
    destination = nil
    problem = nil
  }

  private func end(_ refusal: Refusal?) {
    dropLink(isSuspect: false)
    // A client that does not read is timed by its connection or stream.
    timer.pause()
    owner?.relayEnded(refusal)
  }

  private func connect(mayReuse: Bool) {
    while state.attempts < Self.attemptLimit,
      let chosen = destination?.balancer.choose(avoiding: state.triedServers, now: loop.now)
    {
      state.attempts += 1
      do {
        // An HTTP/2 client may stall many streams at once, so each holds less.
        let readSize = request.head.version == .http2 ? Connection.largestRead / 2 : Connection.largestRead
        let made = try chosen.pool.makeLink(for: self, mayReuse: mayReuse, readSize: readSize)
        link = made
        server = chosen
        chosen.pool.activeCount += 1
        // One HTTP/2 connection can make the gateway open many.
        if request.head.version == .http2, state.attempts == 1, chosen.pool.hasTLSForEachRequest {
          request.hold(more: Self.tlsBytes)
        }
        if made.isReady { upstreamReady() } else { timer.pause() }
        return
      } catch {
        guard error.kind != .noResources else { return shed(because: error.reason) }
        blame(chosen, for: error.reason)
      }
    }
    end(.upstreamFailed)
  }

  private func shed(because reason: String) {
    problem = reason
    request.frontend.shortages.descriptorsRanOut(now: loop.now)
    // A client repeats what is answered `overloaded`, so that is only for a request that has gone nowhere.
    guard !state.hasForwarded else { return end(.upstreamFailed) }
    end(Refusal(.overloaded, "The gateway cannot open another connection now. Try again shortly."))
  }

  func upstreamReady() {
    guard let link, let destination else { return }
    var path = request.head.target
    if let rewrite = destination.rewrite {
      target.removeAll(keepingUpTo: 4 << 10)
      rewrite.append(rewriting: path, to: &target)
      path = target.bytes
    }
    if let host = destination.upstreamHost ?? (request.head.authority.isEmpty ? server?.member.authority : nil) {
      host.withBytes { link.send(request.head, target: path, authority: $0) }
    } else {
      link.send(request.head, target: path, authority: request.head.authority)
    }
    state.hasForwarded = true
    state.hasSentHead = true
    state.hasSentEnd = !request.head.bodyLength.mayHaveContent
    sendBody()
  }

  /// Sends what is held, and then ends the request or lets the rest stream.
  package func sendBody() {
    guard let link, let destination, state.hasSentHead else { return }
    while !state.hasSentEnd {
      state.isUpstreamFull = link.isCongested
      if state.isUpstreamFull, !state.isStreaming { break }
      switch state.isStreaming ? .end : request.body.piece(at: state.heldOffset) {
      case .content(let content):
        link.send(content: content)
        state.heldOffset += content.count
        continue
      case .pending: break
      case .unreadable: return end(.noRoomForBody)
      case .end where request.progress.hasBodyEnded:
        UpstreamView.rewrite(trailers: &request.trailers, allowsAny: state.allowsTrailers, for: destination)
        link.endRequest(trailers: request.trailers)
        state.hasSentEnd = true
      case .end:
        state.isStreaming = true
        if !state.isUpstreamFull { request.askForBody() }
      }
      break
    }
    restartTimer()
  }

  /// Passes on a piece of a body that is not held, or of a tunnel.
  package func stream(_ content: Bytes) {
    guard let link, state.isStreaming else { return end(.upstreamFailed) }
    if let limit = state.streamedBodyLimit, !state.isTunnel, request.progress.receivedBytes > limit {
      return end(.bodyTooLarge)
    }
    link.send(content: content)
    if state.isRepeatable, !request.body.keepCopy(of: content, limit: Self.repeatableBodyLimit) {
      state.isRepeatable = false
      request.body.removeAll()
    }
    state.isUpstreamFull = link.isCongested
    if state.isUpstreamFull { request.downstream?.pauseBody() }
    restartTimer()
  }

  func upstreamDrained() { sendBody() }

  func upstreamWillSend() {
    Prefetch.object(self, lines: 7)
    Prefetch.object(timer, lines: 1)
    Prefetch.object(reply, lines: 5)
    Prefetch.object(request, lines: 7)
    if let owner { Prefetch.object(owner, lines: 12) }
    request.downstream?.willSend()
  }

  func upstreamSent(head: inout ResponseHead) {
    // The gateway has answered Expect itself.
    guard head.status != 100, let destination else { return }
    if let sealed = reply.sealed { return hold(&head, in: sealed, from: destination) }
    if head.isInterim, head.status != 101, !destination.passesEarlyHints, !isNavigation { return }
    clientView.rewrite(&head, rules: destination.responseRules, for: reply)
    reply.send(head)
    guard !head.isInterim || head.status == 101 else { return }
    noteAnswered(by: destination)
    if head.status == 101 {
      request.progress.hasBodyEnded = false
      state.hasSentEnd = false
      state.isTunnel = true
      state.isStreaming = true
      request.downstream?.resumeBody()
    }
    restartTimer()
  }

  /// Browsers understand interim responses. Many HTTP libraries take one for the answer, and are then out of step.
  private var isNavigation: Bool {
    request.head.fields.first(named: "sec-fetch-mode")?.equalsIgnoringCase("navigate") == true
  }

  /// An interim response has no body to carry a seal, so it is dropped.
  private func hold(_ head: inout ResponseHead, in sealed: SealedResponse, from destination: Destination) {
    guard !head.isInterim else { return }
    noteAnswered(by: destination)
    do { try sealed.check(head, answeringHead: reply.answersHead) } catch { return end(error) }
    clientView.rewrite(&head, rules: destination.responseRules, for: reply)
    sealed.hold(head)
    // Content does not start it again, so a response that trickles cannot keep its memory for ever.
    timer.start(milliseconds: destination.responseTimeout.milliseconds, for: self)
  }

  private func noteAnswered(by destination: Destination) {
    state.hasAnswered = true
    state.isRepeatable = false
    server?.member.succeeded()
    state.answeredAt = loop.now.uptimeMicroseconds
    destination.upstreamTime.observe(upstreamMicroseconds ?? 0)
  }

  func upstreamSent(content: Bytes) {
    if let sealed = reply.sealed {
      do { return try sealed.hold(content) } catch { return end(error) }
    }
    if !reply.send(content: content) {
      state.isDownstreamFull = true
      link?.pauseResponse()
    }
    restartTimer()
  }

  package func downstreamDrained() {
    guard state.isDownstreamFull else { return }
    state.isDownstreamFull = false
    link?.resumeResponse()
    restartTimer()
  }

  func upstreamFinished(trailers: inout Fields) {
    link = nil
    if let sealed = reply.sealed {
      // Its trailers are left out, since the seal would not cover them.
      do { try sealed.seal(answeringHead: reply.answersHead) } catch { return end(error) }
      reply.startSending(sealed)
    } else {
      if trailers.count > 0 { ClientView.rewrite(trailers: &trailers, rules: destination?.responseRules) }
      reply.end(trailers: trailers)
    }
    end(nil)
  }

  func upstreamFailed(_ failure: UpstreamFailure) {
    link = nil
    problem = failure.reason
    let isServersFault = failure.kind == .notConnected || (failure.kind == .broken && !state.hasAnswered)
    if isServersFault, let server { blame(server, for: failure.reason) }
    dropLink(isSuspect: false)
    guard mayRepeat(after: failure) else { return end(.upstreamFailed) }
    request.downstream?.pauseBody()
    state.hasSentHead = false
    state.isStreaming = false
    state.heldOffset = 0
    connect(mayReuse: isServersFault)
  }

  /// A request that may have reached a server goes out again only if running it twice is harmless (RFC 9110 section
  /// 9.2.2). The replay check is already behind it.
  private func mayRepeat(after failure: UpstreamFailure) -> Bool {
    guard state.isRepeatable else { return false }
    switch (failure.kind, request.head.method) {
    case (.notConnected, _), (.undelivered, _): return true
    case (_, "GET"), (_, "HEAD"), (_, "OPTIONS"), (_, "TRACE"), (_, "PUT"), (_, "DELETE"): return true
    default: return false
    }
  }

  private func blame(_ server: Balancer.Server, for reason: String) {
    problem = reason
    state.triedServers.insert(server)
    server.member.failed(reason, now: loop.now)
    destination?.balancer.group.lookUpAgain(after: server.member, now: loop.now)
  }

  private var isWaitingForClient: Bool {
    state.isStreaming && !state.hasSentEnd && !state.isUpstreamFull && reply.progress.status == 0
  }

  private func restartTimer() {
    // A client that does not read is timed by its connection or stream.
    guard !state.isDownstreamFull, let destination else { return timer.pause() }
    let limit =
      state.isTunnel
      ? request.settings.limits.tunnelTimeout
      : isWaitingForClient ? request.settings.limits.bodyTimeout : destination.responseTimeout
    timer.start(milliseconds: limit.milliseconds, for: self)
  }

  package func timerExpired() {
    if isWaitingForClient { return end(.slowBody) }
    if !state.hasAnswered, let server { blame(server, for: "it did not answer in time") }
    dropLink(isSuspect: !state.hasAnswered)
    end(Refusal(.upstreamTimeout, "The API behind the gateway did not answer in time."))
  }

  private func dropLink(isSuspect: Bool) {
    link.take()?.abandon(isSuspect: isSuspect)
    server.take()?.pool.activeCount -= 1
  }

  /// For a relay that will not be used again.
  package func retire() { timer.cancel() }
}

extension Refusal {
  package static var upstreamFailed: Refusal {
    Refusal(.upstreamFailed, "The API behind the gateway could not be reached, or broke off.")
  }
}
