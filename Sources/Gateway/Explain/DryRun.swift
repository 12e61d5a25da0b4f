import Addresses
import Admission
import Checks
import HTTP
import Model
import SealwickWire

/// Drives a captured request through the real checks, and goes on after each failure. It spends no nonce or rate limit,
/// binds no token, forwards nothing and is not counted.
final class DryRun: AnswerListener {
  private let plan: WorkerPlan
  private let inquirer: Inquirer
  private let body: [UInt8]
  /// The time at which the request is judged.
  private let time: Int
  private let completion: (Explanation) -> Void
  private var request = RequestHead()
  private var admission: Admission
  private var hasInspectedBody: Bool = false

  init(_ capture: CapturedRequest, at time: Int, on worker: Worker, completion: @escaping (Explanation) -> Void) {
    plan = worker.plan
    inquirer = Inquirer(store: worker.store, loop: worker.loop)
    body = capture.body
    self.time = time
    self.completion = completion
    admission = Admission(under: plan.rules)
    var flaw: Refusal?
    do { try capture.fill(&request) } catch { flaw = error }
    admission.begin(Arrival(isPostQuantum: true, flaw: flaw), under: plan.rules)
  }

  func start() { advance(given: nil) }

  func answered(_ answer: Answer) { advance(given: answer) }

  private func advance(given answer: Answer?) {
    var answer = answer
    // What a route would let pass without the store is not shown as checked.
    if case .key(.unconfirmed) = answer { answer = .unavailable }
    body.withBytes { body in
      switch admission.advance(given: answer, for: request, now: time) {
      case .need(let question): if let answer = ask(question, body: body) { advance(given: answer) }
      // A capture does not say who sent it or how, so the fence is not held against it.
      case .refuse(let rejection) where rejection.check != nil || rejection.step == .fence: advance(given: nil)
      case .refuse(let rejection): conclude(refusal: isWorthShowing(rejection) ? rejection.refusal : nil)
      case .admit: conclude(refusal: nil)
      }
    }
  }

  private func ask(_ question: Question, body: Bytes) -> Answer? {
    switch question {
    case .entrance: return .unavailable
    case .turn: return .turn(hasWaited: false)
    case .limit: return .limit(.allowed)
    case .claim: return .claim(.fresh(ClaimReceipt()))
    case .standing(let token, let presenter, _):
      return inquirer.ask(.standing(token, presenter: presenter, bind: false), tokenKeys: [], for: self)
    case .link(var request):
      request.isTrial = true
      inquirer.link(request, for: self)
      return nil
    case .key, .tokenKeys: return inquirer.ask(question, tokenKeys: plan.tokenKeys, for: self)
    case .body:
      do { if !exchange(&hasInspectedBody, with: true) { try admission.inspect(body) } } catch {
        return .bodyNotHeld(error)
      }
      return .body(body)
    }
  }

  /// A seal cannot open after a failed check, and that failure is what should be shown.
  private func isWorthShowing(_ rejection: Rejection) -> Bool {
    guard let step = rejection.step else { return false }
    return step != .seal || admission.facts.route.seal == .off || admission.facts.verdict.firstFailure == nil
  }

  private func conclude(refusal: Refusal?) {
    let facts = admission.facts
    var explanation = Explanation(route: plan.routes[facts.route.index].name, time: time)
    explanation.refusal = refusal.map { "\($0.code.name.string): \($0.detail.string)" }
    facts.verdict.visit { check, result in
      let isUnspent = check == .nonce && result == .pass
      let detail =
        isUnspent ? "Nonces and counters are not looked up, so that none is spent." : admission.detail(of: check)
      explanation.checks.append(
        Explanation.Result(
          check: check.name(listsPlatforms: facts.route.listsPlatforms).string, mode: facts.modes[check].name,
          result: isUnspent ? "skipped" : result.name.string,
          detail: detail?.string))
    }
    explanation.base = admission.signed.base
    explanation.approval = admission.approvalText(of: request)
    explanation.created = admission.signed.created
    explanation.key = facts.key?.id
    explanation.device = facts.key?.deviceID
    admission.end()
    completion(explanation)
  }
}
