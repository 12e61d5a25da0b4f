import Checks
import HTTP
import SealwickWire

/// For which of its work a request asks for a turn.
package enum TurnTaking: Sendable {
  case never
  /// Public-key signatures, assertions, approvals and seals.
  case evident
  /// Also a token that is not in the cache, which takes a look-up to find out.
  case all
}

/// Takes a turn for the costly work that a request's head announces. It comes before the signature is read, so the time,
/// the key and the token are all judged after the wait.
enum TurnStep {
  @inline(__always) static func applies(to request: borrowing RequestHead, facts: borrowing Facts) -> Bool {
    request.fields.hasAny([.sealwickAssertion, .sealwickSealed]) || facts.modes.stepUp != .off
      || facts.arrival.turnTaking == .all
  }

  static func run(_ request: borrowing RequestHead, given answer: Answer?, facts: inout Facts, rules: Rulebook)
    throws(Failure) -> Question?
  {
    guard let answer else {
      guard facts.arrival.turnTaking != .never else { return nil }
      let cost: Int = cost(of: request, facts: facts, rules: rules)
      return cost > 0 ? .turn(cost: cost) : nil
    }
    _ = try hasWaited(answer)
    facts.hasTakenTurn = true
    return nil
  }

  /// The failure is no check's, since any verdict on work that was not done would be wrong.
  static func hasWaited(_ answer: Answer?) throws(Failure) -> Bool {
    guard case .turn(let hasWaited) = answer else {
      throw Failure(Refusal(.overloaded, "Too many requests are waiting to be verified. Try again shortly."))
    }
    return hasWaited
  }

  private static func cost(of request: borrowing RequestHead, facts: borrowing Facts, rules: Rulebook) -> Int {
    var cost: Int = 0
    if facts.modes.attestation != .off, request.fields.has(.sealwickAssertion) { cost += 1 }
    if facts.modes.stepUp != .off, Approval.isOffered(in: request) { cost += 1 }
    if facts.route.seal != .off, request.fields.has(.sealwickSealed) { cost += 1 }
    // X-Signature finds its key by the token, whatever the token's mode.
    if facts.arrival.turnTaking == .all, facts.modes.token != .off || request.fields.has(.xSignature),
      let token = request.fields.first(.authorization).flatMap(Token.bearer), rules.issuers.wouldVerify(token)
    {
      cost += 1
    }
    return cost
  }
}

extension Facts {
  /// Whether a decided request's costly work was of use. Nil if there was none, or it shows nothing about the sender.
  @inline(__always) package func wasWorthItsCost(refusal: RefusalCode?) -> Bool? {
    hasTakenTurn || verdict[.token].isFailure || verdict[.signature].isFailure ? judgeCost(refusal: refusal) : nil
  }

  private func judgeCost(refusal: RefusalCode?) -> Bool? {
    // `monitor` lets these pass. An expired token is verified each time, since it never enters the cache.
    func blamesToken(_ check: Check) -> Bool {
      verdict[check] == .failed(.tokenInvalid) || verdict[check] == .failed(.tokenExpired)
    }
    // X-Signature verifies a token to find its key.
    if blamesToken(.token) || blamesToken(.signature) { return false }
    guard hasTakenTurn, refusal != .overloaded, refusal != .storeUnavailable else { return nil }
    // A forgery that is dated ahead is verified, and then called stale.
    let isForged: Bool =
      verdict[.signature] == .failed(.signatureInvalid) || verdict[.signature] == .failed(.signatureStale)
    if refusal != nil || isForged || verdict[.nonce] == .failed(.replayed)
      || verdict[.appAttest] == .failed(.assertionInvalid) || verdict[.stepUp] == .failed(.stepUpInvalid)
    {
      return false
    }
    return signer != nil || verdict[.token] == .pass ? true : nil
  }
}
