import Admission
import Checks
import HTTP
import Net
import Proxy
import SealwickWire
import Tracing

/// Drives the admission of a request that another proxy asks about, and answers with a pass or a refusal. It forwards
/// nothing, so a body is only hashed and measured.
final class CheckExchange: RequestHandler, AnswerListener, BodyListener {
  private enum Phase {
    case idle, asking
    /// For a check, which wants up to this many bytes whole.
    case readingBody(keeping: Int)
    /// The request has passed. The proxy may not read an answer before it has sent the rest.
    case finishingBody(limit: Int?)
  }

  let request: ClientRequest
  var proxy: AskingProxy
  private(set) var keptBytes: Int = 0
  private let desk: CheckDesk
  private let worker: Worker
  private let reply: Reply
  private let inquirer: Inquirer
  private let collector: BodyCollector
  private var admission: Admission
  private var plan: WorkerPlan
  private var pass = Pass()
  private var phase: Phase = .idle
  private var startedAt: Int = 0
  private var span: SpanContext?

  init(desk: CheckDesk, worker: Worker, proxy: AskingProxy) {
    self.desk = desk
    self.worker = worker
    self.proxy = proxy
    plan = worker.plan
    request = ClientRequest(on: worker.frontend)
    reply = Reply(to: request)
    collector = BodyCollector(for: request)
    inquirer = Inquirer(store: worker.store, loop: worker.loop)
    admission = Admission(under: plan.rules)
  }

  var heldBytes: Int { request.heldBytes }
  private var route: ServedRoute { plan.routes[admission.facts.route.index] }

  func retire() { collector.retire() }

  func begin(from downstream: any Downstream, peer: Peer, flaw: Refusal?) {
    desk.exchangeBegan()
    if plan !== worker.plan { plan = worker.plan }
    startedAt = worker.loop.now.uptimeMicroseconds
    request.begin(from: downstream, peer: peer, keptBytes: keptBytes)
    reply.address(to: proxy)
    span = plan.tracer?.begin(request)
    let flaw = flaw ?? restoreRequest()
    // The connection's key exchange is the proxy's, not the client's.
    let arrival = Arrival(
      client: request.progress.client, isPostQuantum: false, flaw: flaw,
      purpose: .verdict(showsBody: proxy.showsWholeBody(of: request.head)),
      turnTaking: worker.frontend.costlyWork.turnTaking)
    admission.begin(arrival, under: plan.rules)
    advance(given: nil)
  }

  private func restoreRequest() -> Refusal? {
    guard request.progress.isFromTrustedProxy else {
      return Refusal(.addressNotAllowed, "This listener answers only the addresses in trusted_proxies.")
    }
    do { try proxy.restore(&request.head) } catch { return error }
    return nil
  }

  // MARK: Admission

  private func advance(given answer: Answer?) {
    var answer = answer
    repeat {
      phase = .asking
      switch admission.advance(given: answer, for: request.head, now: worker.loop.now.unixSeconds) {
      case .need(.body(let inMemory)): answer = readBody(keeping: inMemory)
      // A certificate on this connection is the proxy's.
      case .need(.entrance): answer = .entrance(Entrance(listener: request.entrance.listener))
      case .need(.link(let link)):
        return inquirer.link(link, for: self) { [worker, plan] in worker.audit(link, under: plan) }
      case .need(.turn(let cost)):
        answer = inquirer.askForTurn(cost: cost, of: request, in: worker.frontend.costlyWork, for: self)
      case .need(let question): answer = inquirer.ask(question, tokenKeys: plan.tokenKeys, for: self)
      case .refuse(let rejection):
        worker.tally(request, on: route, admission: admission, refusal: rejection.refusal.code)
        if let receipt = rejection.unspent { worker.store.release(receipt) }
        return refuse(rejection.refusal.hintingAtHost(of: request), retryAfter: rejection.retryAfter)
      case .admit(let admitted): return preparePass(admitted)
      }
    } while answer != nil
  }

  func answered(_ answer: Answer) { advance(given: answer) }

  private func preparePass(_ admitted: consuming Admitted) {
    do { try pass.prepare(for: request, as: admitted, rules: route.requestHeaders) } catch {
      worker.tally(request, on: route, admission: admission, refusal: error.code)
      return withdraw(error)
    }
    worker.tally(request, on: route, admission: admission, refusal: nil)
    let limit = admitted.limitsStreamedBody ? route.streamedBodyLimit : nil
    if let limit, case .exactly(let length) = request.head.bodyLength, length > limit { return withdraw(.bodyTooLarge) }
    guard proxy.sendsBody, !request.progress.hasBodyEnded else { return sendPass() }
    phase = .finishingBody(limit: limit)
    collector.start(keepingInMemory: 0, isEnrolment: false, for: self)
  }

  private func sendPass() {
    do { try pass.checkTrailers(of: request) } catch { return withdraw(error) }
    reply.send(&pass)
    finish(.answered)
  }

  // MARK: The body

  private func readBody(keeping size: Int) -> Answer? {
    if request.progress.hasBodyEnded { return wholeBody(keeping: size) }
    phase = .readingBody(keeping: size)
    collector.start(keepingInMemory: size, isEnrolment: false, for: self)
    return nil
  }

  private func wholeBody(keeping size: Int) -> Answer {
    .body(request.progress.receivedBytes <= size ? request.body.bytes : nil)
  }

  func bodyArrived(_ content: Bytes) {
    request.progress.receivedBytes += content.count
    switch phase {
    case .readingBody(let size):
      if request.progress.receivedBytes <= size { request.body.append(content) }
      do { try admission.inspect(content) } catch {
        collector.stop()
        return bodyNotHeld(error)
      }
    case .finishingBody(let limit):
      if request.progress.receivedBytes > limit ?? .max { return withdraw(.bodyTooLarge) }
    case .idle, .asking: return withdraw(.noRoomForBody)
    }
    collector.advance()
  }

  func bodyEnded() {
    request.endBody()
    switch phase {
    case .readingBody, .finishingBody: collector.advance()
    case .idle, .asking: break
    }
  }

  func bodyCollected() {
    if case .readingBody(let size) = phase { advance(given: wholeBody(keeping: size)) } else { sendPass() }
  }

  func bodyNotHeld(_ refusal: Refusal) {
    guard case .readingBody = phase else { return withdraw(refusal) }
    // `monitor` goes on, and what was kept must not stop it again.
    request.body.removeAll()
    advance(given: .bodyNotHeld(refusal))
  }

  func bodyBroke(_ refusal: Refusal) { withdraw(refusal) }

  // MARK: The end

  func downstreamDrained() {}

  /// The proxy has had no pass, so it has forwarded nothing.
  func downstreamClosed() {
    inquirer.releasePendingClaim()
    releaseClaim()
    finish(.abandoned)
  }

  /// For a refusal that is no check's. Its sender may try again with the same signature.
  private func withdraw(_ refusal: Refusal) {
    releaseClaim()
    refuse(refusal)
  }

  private func releaseClaim() { if let receipt = admission.takeReceipt() { worker.store.release(receipt) } }

  private func refuse(_ refusal: Refusal, retryAfter: Int = 1) {
    reply.refuse(refusal, retryAfter: retryAfter, rules: route.responseRules)
    finish(.refused(refusal.code), detail: refusal.detail)
  }

  private func finish(_ outcome: RequestOutcome, detail: Literal = "") {
    let ending = Ending(
      request: request, reply: reply.progress, route: route, outcome: outcome, detail: detail, startedAt: startedAt,
      span: span)
    worker.record(ending, admission: admission, under: plan)
    inquirer.cancel()
    collector.cancel()
    phase = .idle
    reply.reset()
    admission.end()
    request.end()
    keptBytes = request.capacity &+ reply.capacity &+ pass.capacity
    desk.putBack(self)
  }
}
