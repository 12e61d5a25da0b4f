import Foundation

/// What to do about a `DCError`.
enum AttestRemedy: Equatable {
  enum Step {
    case attesting, asserting
  }

  /// Once in a call: the key is dead.
  case replaceKey
  /// Later, with the same key and the same `clientDataHash`.
  case retry
  case enrolUnattested
  case giveUp

  static let errorDomain: String = "com.apple.devicecheck.error"

  init(code: Int, during step: Step) {
    switch code {
    // unknownSystemFailure. Replacing keys while attesting would never end.
    case 0: self = step == .asserting ? .replaceKey : .giveUp
    // featureUnsupported
    case 1: self = step == .attesting ? .enrolUnattested : .giveUp
    // invalidInput, which is also given for stale keys, and invalidKey
    case 2, 3: self = .replaceKey
    // serverUnavailable
    case 4: self = .retry
    default: self = .giveUp
    }
  }

  init(for error: any Error, during step: Step) {
    let error = error as NSError
    self = error.domain == Self.errorDomain ? AttestRemedy(code: error.code, during: step) : .giveUp
  }
}

/// Apple limits attestations for each app and counts them against each device, so whatever goes wrong, a device must
/// not attest in a loop.
struct AttestBudget: Codable, Sendable {
  private static let free: Int = 3
  private static let forgottenAfter: Int = 86400

  private var count: Int = 0
  private var last: Int = 0
  private var pause: Int = 0

  /// Zero if an attestation may be made now. A clock that has stepped back ends the pause.
  func wait(now: Int) -> Int { now < last - pause ? 0 : pause == 0 ? 0 : max(last + pause - now, 0) }

  mutating func spend(now: Int) {
    count = now - last > Self.forgottenAfter ? 1 : count + 1
    last = now
    let longest = count < Self.free ? 0 : min(30 << min(count - Self.free, 7), 3600)
    pause = .random(in: longest / 2...longest)
  }
}
