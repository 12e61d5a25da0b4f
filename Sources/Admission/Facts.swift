import Addresses
import Checks
import Model
import SealwickWire

/// How a request reached the gateway.
package struct Arrival {
  /// After `trusted_proxies`.
  package let client: IPAddress
  package let isPostQuantum: Bool
  /// Why its head could not be read whole.
  package let flaw: Refusal?
  package let purpose: Purpose
  let turnTaking: TurnTaking

  package init(
    client: IPAddress = IPAddress(v4: 0), isPostQuantum: Bool = false, flaw: Refusal? = nil,
    purpose: Purpose = .delivery, turnTaking: TurnTaking = .never
  ) {
    self.turnTaking = turnTaking
    self.purpose = purpose
    self.client = client
    self.isPostQuantum = isPostQuantum
    self.flaw = flaw
  }
}

/// What the steps have found out about one request. Only they can change it.
package struct Facts {
  enum Scheme { case none, rfc9421, xSignature }

  package let arrival: Arrival
  package private(set) var route: RoutePolicy
  package private(set) var modes = Modes()
  package internal(set) var verdict = Verdict()
  package internal(set) var shortfalls = Shortfalls()
  package internal(set) var app = AppName()
  package internal(set) var hasReachedChecks: Bool = false
  /// By `on_store_error: pass`.
  package internal(set) var hasPassedWithoutStore: Bool = false
  /// Set once a signature has verified under it.
  package internal(set) var key: KeyRecord?
  /// Set while the verdict's step-up is a pass.
  package internal(set) var approval: Approval?
  /// The seconds between the signature's time and ours, up to two days.
  package internal(set) var clockSkew: Int?

  /// Neither admitted nor refused yet.
  var isOpen: Bool = false
  /// Set on a route with shares.
  private(set) var caller: Caller?
  var isUncheckedPreflight: Bool = false
  var hasTakenTurn: Bool = false
  /// The name in the client's certificate that the route let it in by.
  var certificateName: SubjectName?
  /// Set once the signature's fields have been read.
  var scheme: Scheme = .none
  var isDatedAhead: Bool = false
  /// The signature verified under it, but the key or the date was refused.
  var refusedKey: KeyRecord?
  var coversAuthorization: Bool = false
  /// The store is down, so the key may have been revoked since it was cached.
  var isKeyUnconfirmed: Bool = false
  var attestationRefusal: Refusal?
  /// Why the assertion's counter is not claimed, where it had to be.
  var unclaimedCounter: Failure.Cause?
  var receipt: ClaimReceipt?
  var opened: OpenedSeal?

  init(_ arrival: Arrival, route: RoutePolicy) {
    self.arrival = arrival
    self.route = route
  }

  /// The key whose signature is good and no replay.
  package var signer: KeyRecord? { verdict[.signature] == .pass && !verdict[.nonce].isFailure ? key : nil }

  /// The key under which the signature verified, whatever came of the request.
  package var verifiedKey: KeyRecord? { key ?? refusedKey }

  /// The device's platform, once its attestation has passed.
  package var attestedPlatform: Platform? { verdict[.appAttest] == .pass ? key?.platform : nil }

  mutating func enter(_ route: RoutePolicy) {
    self.route = route
    modes = route.modes
    verdict = route.blankVerdict
  }

  mutating func applyShares(to caller: Caller) {
    self.caller = caller
    let position = caller.position
    if let share = route.shares.signature { modes.signature = share.mode(at: position) }
    if let share = route.shares.attestation { modes.attestation = share.mode(at: position) }
    if let share = route.shares.token { modes.token = share.mode(at: position) }
    if let share = route.shares.stepUp { modes.stepUp = share.mode(at: position) }
  }

  mutating func ignoreToken() {
    modes.token = .off
    verdict[.token] = .off
  }

  /// For when the request turns out not to be the one that was signed.
  mutating func withdrawApproval() { if approval.take() != nil { verdict[.stepUp] = .skipped } }

  mutating func noteSkew(created: Int, now: Int) {
    clockSkew = abs(min(max(created, now - 86_400 * 2), now + 86_400 * 2) - now)
  }

  mutating func forget() {
    isOpen = false
    key = nil
    refusedKey = nil
    opened = nil
    approval = nil
  }
}
