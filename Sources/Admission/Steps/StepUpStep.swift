import Checks
import HTTP
import Model
import SealwickWire

/// Judges a request's approval by the step-up key that its user has on its device.
enum StepUpStep {
  /// `user` is the token's, and `signature` is nil where none was read.
  static func run(
    _ request: borrowing RequestHead, given answer: Answer?, user: UserName?, signature: Workspace?,
    facts: inout Facts, rules: Rulebook, now: Int
  ) throws(Failure) -> Question? {
    guard Approval.isOffered(in: request) else {
      throw Failure(
        Refusal(.stepUpMissing, "This route needs the user's approval in Sealwick-Step-Up."), in: .stepUp,
        cause: .absent)
    }
    // The approval may have been used before, or its token revoked.
    if facts.hasPassedWithoutStore { throw storeDown }
    guard let signer = facts.signer, facts.verdict[.token] == .pass else {
      // The failure that was let pass, or refused, says more.
      if facts.modes.stepUp == .monitor || !facts.isOpen { return nil }
      throw Failure(Refusal(.stepUpInvalid, "An approval counts only with a signature and a token."), in: .stepUp)
    }
    guard facts.scheme == .rfc9421, let signature else {
      throw Failure(Refusal(.stepUpInvalid, "X-Signature cannot carry an approval. Sign with RFC 9421."), in: .stepUp)
    }
    guard let device = signer.deviceID, let name = user?.stepUpName(onDevice: device) else { throw keyUnknown }
    guard let answer else {
      try checkDevice(of: signer, rules: rules, now: now)
      return .key(.stepUp(name))
    }
    let key: KeyRecord = try usableKey(in: answer.key, platforms: rules.stepUpPlatforms)
    let text: [UInt8] = text(of: request, signedIn: signature)
    do { facts.approval = try Approval(of: request, text: text, key: key.key, keyID: key.id) } catch {
      throw Failure(error, in: .stepUp)
    }
    facts.verdict[.stepUp] = .pass
    return nil
  }

  /// What the approval must sign. Nil without an RFC 9421 signature.
  static func text(of request: borrowing RequestHead, signature workspace: Workspace?, facts: borrowing Facts)
    -> [UInt8]?
  {
    guard facts.scheme == .rfc9421, let workspace else { return nil }
    return text(of: request, signedIn: workspace)
  }

  private static func text(of request: borrowing RequestHead, signedIn workspace: Workspace) -> [UInt8] {
    Approval.text(
      of: request, base: workspace.signature.base,
      coversDigest: workspace.signature.covers("content-digest", inAnyForm: false))
  }

  /// Only its device's attestation says that a key needs a biometric, so the key counts no longer than that does.
  private static func checkDevice(of signer: KeyRecord, rules: Rulebook, now: Int) throws(Failure) {
    do { try rules.attestation.checkDevice(of: signer, among: rules.stepUpPlatforms, now: now) } catch {
      guard error.code != .storeUnavailable else { throw Failure(error, in: .stepUp, cause: .storeDown) }
      throw Failure(
        Refusal(.stepUpKeyUnknown, "A step-up key needs a device that counts as attested, by step_up.platforms."),
        in: .stepUp)
    }
  }

  private static func usableKey(in answer: KeyAnswer, platforms: [Platform]) throws(Failure) -> KeyRecord {
    switch answer {
    case .unavailable, .unconfirmed: throw storeDown
    case .unknown: throw keyUnknown
    case .found(let key):
      guard key.kind == .stepUp, !key.isRevoked, key.platform.map(platforms.contains) == true else { throw keyUnknown }
      return key
    }
  }

  private static var storeDown: Failure { Failure(.storeUnavailable, in: .stepUp, cause: .storeDown) }

  private static var keyUnknown: Failure {
    Failure(Refusal(.stepUpKeyUnknown, "This user has no step-up key on this device. Register one."), in: .stepUp)
  }
}
