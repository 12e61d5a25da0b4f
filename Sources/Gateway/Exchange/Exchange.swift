import Admission
import Config
import HTTP
import Model
import Net
import Proxy
import SealwickWire
import Tracing

/// Drives one request from its head to its log line: it answers the admission's questions, and then hands the request
/// to the relay or an endpoint. The worker keeps these for reuse. Every outcome ends in `finish`.
final class Exchange: RequestHandler, AnswerListener, BodyListener, RelayOwner {
  private enum Phase {
    case idle
    /// The store or the token's issuer has a question.
    case asking
    case collectingBody
    case relaying
    case atEndpoint
    /// The reply has all of a sealed or a long response, and waits for the client to take it.
    case sending
  }

  let request: ClientRequest
  let reply: Reply
  let relay: Relay
  private(set) var admission: Admission
  /// The configuration under which the request began; a reload does not change it midway.
  private(set) var plan: WorkerPlan
  private(set) var startedAt: Int = 0
  private(set) var outcome: RequestOutcome = .abandoned
  /// Why it was refused or cut short.
  private(set) var detail: Literal = ""
  /// The memory that its last request left it.
  private(set) var keptBytes: Int = 0
  private let worker: Worker
  private let inquirer: Inquirer
  private let collector: BodyCollector
  private var phase: Phase = .idle
  private var endpointCall: EndpointCall?
  private var watchedAt: Int?
  private var span: SpanContext?

  init(worker: Worker) {
    self.worker = worker
    plan = worker.plan
    request = ClientRequest(on: worker.frontend)
    reply = Reply(to: request)
    relay = Relay(for: request, reply: reply)
    collector = BodyCollector(for: request)
    inquirer = Inquirer(store: worker.store, loop: worker.loop)
    admission = Admission(under: plan.rules)
    watchedAt = worker.streams.add(self)
  }

  var route: ServedRoute { plan.routes[admission.facts.route.index] }
  var heldBytes: Int { request.heldBytes + relay.heldBytes }

  /// Whether content is on its way in either direction. A whole request that waits for its answer is left to get it.
  var isStreaming: Bool {
    phase == .collectingBody || (phase == .relaying && (reply.progress.status != 0 || !request.progress.hasBodyEnded))
  }

  /// For one that `isStreaming`.
  func cutShort(_ refusal: Refusal) { refuse(refusal) }

  /// For an exchange that will not be used again.
  func retire() {
    relay.retire()
    collector.retire()
    if let place = watchedAt.take() { worker.streams.remove(at: place) }
  }

  func begin(from downstream: any Downstream, peer: Peer, flaw: Refusal?) {
    worker.exchangeBegan()
    if plan !== worker.plan { plan = worker.plan }
    startedAt = worker.loop.now.uptimeMicroseconds
    request.begin(from: downstream, peer: peer, keptBytes: keptBytes)
    span = plan.tracer?.begin(request)
    let arrival = Arrival(
      client: request.progress.client, isPostQuantum: peer.tlsGroup?.isPostQuantum == true, flaw: flaw,
      turnTaking: worker.frontend.costlyWork.turnTaking)
    admission.begin(arrival, under: plan.rules)
    advance(given: nil)
  }

  // MARK: Admission

  /// Goes on until a question must wait, or the request is decided.
  private func advance(given answer: Answer?) {
    var answer = answer
    repeat {
      switch admission.advance(given: answer, for: request.head, now: worker.loop.now.unixSeconds) {
      case .need(.body(let inMemory)): answer = collectBody(keepingInMemory: inMemory)
      case .need(.entrance): answer = .entrance(request.entrance)
      case .need(.link(let link)):
        phase = .asking
        return inquirer.link(link, for: self) { [worker, plan] in worker.audit(link, under: plan) }
      case .need(.turn(let cost)):
        phase = .asking
        answer = inquirer.askForTurn(cost: cost, of: request, in: worker.frontend.costlyWork, for: self)
      case .need(let question):
        phase = .asking
        answer = inquirer.ask(question, tokenKeys: plan.tokenKeys, for: self)
      case .refuse(let rejection):
        worker.tally(request, on: route, admission: admission, refusal: rejection.refusal.code)
        if let receipt = rejection.unspent { worker.store.release(receipt) }
        return refuse(rejection.refusal.hintingAtHost(of: request), retryAfter: rejection.retryAfter)
      case .admit(let admitted):
        worker.tally(request, on: route, admission: admission, refusal: nil)
        return deliver(admitted)
      }
    } while answer != nil
  }

  func answered(_ answer: Answer) { advance(given: answer) }

  private func collectBody(keepingInMemory size: Int) -> Answer? {
    if request.progress.hasBodyEnded { return .body(request.body.bytes) }
    phase = .collectingBody
    let endpoint = admission.facts.route.endpoint
    collector.start(keepingInMemory: size, isEnrolment: endpoint == .enrol || endpoint == .addKey, for: self)
    return nil
  }

  func bodyCollected() { advance(given: .body(request.body.bytes)) }
  func bodyNotHeld(_ refusal: Refusal) { advance(given: .bodyNotHeld(refusal)) }

  // MARK: Delivery

  private func deliver(_ admitted: consuming Admitted) {
    if let opened = admitted.opened {
      if let plaintext = opened.plaintext { request.replaceBody(with: plaintext) }
      reply.seal(with: opened.answerCipher)
    }
    let route = route
    if route.responseRules != nil || route.answer != nil { reply.note(admitted) }
    if admitted.isPreflightToAnswer {
      reply.answerPreflight(admitted, rules: route.responseRules)
      noteAnswered()
    } else if let destination = route.destination {
      phase = .relaying
      plan.tracer?.propagate(span, in: request, forwardsSignature: admitted.keepsSignature)
      relay.start(admitted, to: destination, for: self)
    } else if let answer = route.answer {
      respond(to: admitted, with: answer, bodyLimit: route.streamedBodyLimit)
    } else {
      phase = .atEndpoint
      let call = EndpointCall(request, on: worker.loop, completion: endpointAnswered)
      endpointCall = call
      plan.endpoints.serve(admitted, call: call)
    }
    admission.returnWorkspace()
  }

  private func respond(to admitted: consuming Admitted, with answer: CannedAnswer, bodyLimit: Int?) {
    if let bodyLimit, admitted.limitsStreamedBody, case .exactly(let length) = request.head.bodyLength,
      length > bodyLimit
    {
      return refuse(.bodyTooLarge)
    }
    do { try reply.respond(to: admitted, with: answer, rules: route.responseRules) } catch { return refuse(error) }
    noteAnswered()
  }

  private func endpointAnswered(_ result: Result<OwnResponse, Refusal>) {
    do {
      try reply.send(result.get(), rules: route.responseRules)
    } catch {
      return refuse(error)
    }
    noteAnswered()
  }

  private func noteAnswered() {
    outcome = .answered
    finishOnceSent()
  }

  func relayEnded(_ refusal: Refusal?) {
    guard let refusal else { return finishOnceSent() }
    // The client will send it again.
    if refusal.code == .overloaded, !relay.hasForwarded { releaseClaim() }
    refuse(refusal)
  }

  // MARK: The client

  func bodyArrived(_ content: Bytes) {
    request.progress.receivedBytes += content.count
    switch phase {
    case .relaying: relay.stream(content)
    case .collectingBody:
      request.body.append(content)
      do {
        try admission.inspect(content)
      } catch {
        collector.stop()
        return bodyNotHeld(error)
      }
      collector.advance()
    case .idle, .asking, .atEndpoint, .sending: refuse(.upstreamFailed)
    }
  }

  func bodyEnded() {
    request.endBody()
    if phase == .collectingBody { collector.advance() } else { relay.sendBody() }
  }

  func bodyBroke(_ refusal: Refusal) {
    if phase == .collectingBody { releaseClaim() }
    refuse(request.progress.hasBodyEnded ? .noRoomForBody : refusal)
  }

  func downstreamDrained() {
    guard phase == .sending else { return relay.downstreamDrained() }
    reply.continueSending()
    finishOnceSent()
  }

  func downstreamClosed() {
    if !request.progress.hasBodyEnded, !relay.hasForwarded, outcome == .abandoned {
      inquirer.releasePendingClaim()
      releaseClaim()
    }
    finish()
  }

  // MARK: The end

  /// Lets the sender try again with the same signature. Only for a request of which nothing went upstream.
  private func releaseClaim() { if let receipt = admission.takeReceipt() { worker.store.release(receipt) } }

  private func refuse(_ refusal: Refusal, retryAfter: Int = 1) {
    detail = refusal.detail
    if reply.progress.status == 0 { outcome = .refused(refusal.code) }
    reply.refuse(
      refusal, retryAfter: retryAfter, loginWithin: plan.loaded.configuration.stepUp.loginWithin,
      rules: route.responseRules)
    finish()
  }

  private func finishOnceSent() { if reply.progress.isComplete { finish() } else { phase = .sending } }

  private func finish() {
    if outcome == .abandoned, relay.hasForwarded { outcome = .forwarded }
    let ending = Ending(
      request: request, reply: reply.progress, route: route, outcome: outcome, detail: detail, startedAt: startedAt,
      span: span, upstreamMicroseconds: span == nil ? nil : relay.upstreamMicroseconds, upstreamError: relay.problem)
    worker.record(ending, admission: admission, under: plan)
    switch phase {
    case .asking: inquirer.cancel()
    case .collectingBody: collector.cancel()
    case .idle, .relaying, .atEndpoint, .sending: endpointCall.take()?.cancel()
    }
    phase = .idle
    outcome = .abandoned
    detail = ""
    relay.reset()
    reply.reset()
    admission.end()
    request.end()
    keptBytes = request.capacity &+ reply.capacity &+ relay.capacity
    worker.putBack(self)
  }
}
