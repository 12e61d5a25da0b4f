import HTTP
import SealwickWire

/// Stands in for the client while a captured request goes through the real checks. An exchange that has one notes
/// each result and goes on, spends no nonce or rate limit, binds no token, forwards nothing and is not counted.
final class Rehearsal: Downstream {
  /// The time at which the request is judged.
  let unixSeconds: Int
  private let request: CapturedRequest
  private let worker: Worker
  private var completion: ((Explanation) -> Void)?
  private var details: [Check: String] = [:]
  private var exchange: Exchange?

  init(_ request: CapturedRequest, at unixSeconds: Int, on worker: Worker) {
    (self.request, self.unixSeconds, self.worker) = (request, unixSeconds, worker)
  }

  func start(completion: @escaping (Explanation) -> Void) {
    let exchange = Exchange(worker: worker)
    (self.completion, self.exchange, exchange.rehearsal) = (completion, exchange, self)
    var flaw: Refusal?
    do { try request.fill(&exchange.request) } catch { flaw = error }
    // A capture does not say how it was sent, so the group is taken to be good.
    exchange.begin(from: self, peer: Peer(address: .init(v4: 0x7F00_0001), tlsGroup: .x25519MLKEM768), refusing: flaw)
  }

  func note(_ refusal: Refusal, in check: Check) { details[check] = refusal.detail.string }

  /// The request has been refused before its checks, or would now be delivered.
  func conclude(_ exchange: Exchange) {
    var explanation = Explanation(route: exchange.route.name, time: unixSeconds)
    if case .refused(let code) = exchange.state.outcome {
      explanation.refusal = "\(code.name.string): \(exchange.state.detail.string)"
    }
    exchange.state.verdict.visit { check, result in
      let isUnspent = check == .nonce && result == .pass
      explanation.checks.append(
        Explanation.Result(
          check: check.name.string, mode: exchange.route.mode(of: check).name,
          result: isUnspent ? "skipped" : result.name.string,
          detail: isUnspent ? "Nonces and counters are not looked up, so that none is spent." : details[check]))
    }
    let base =
      exchange.workspace.signature.base.isEmpty ? exchange.workspace.xSignature.base : exchange.workspace.signature.base
    explanation.base = base.isEmpty ? nil : base.string
    explanation.created = exchange.workspace.signature.created ?? exchange.workspace.xSignature.created
    (explanation.key, explanation.device) = (exchange.key?.id, exchange.key?.deviceID)
    exchange.finish()
    self.exchange = nil
    completion.take()?(explanation)
  }

  func resumeBody() {
    worker.loop.mailbox.post { [self] in
      guard let exchange, exchange.state.wait == .body, !exchange.state.body.hasEnded else { return }
      if exchange.state.body.receivedBytes == 0 { request.body.withBytes(exchange.bodyArrived) }
      if self.exchange != nil, exchange.state.wait == .body { exchange.bodyEnded() }
    }
  }

  var isCongested: Bool { false }
  func pauseBody() {}
  func send(_ head: borrowing ResponseHead) {}
  func send(content: Bytes) {}
  func endResponse(trailers: borrowing Fields) {}
  func abort() {}
}
