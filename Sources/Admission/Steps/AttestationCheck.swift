import Checks
import HTTP
import Model
import SealwickCrypto
import SealwickWire

/// One thread's way to Google's status list.
package protocol StatusListProviding: AnyObject {
  /// Nil until it has first been fetched.
  var current: StatusList? { get }
}

/// One thread's way to judge whether a key's device is genuine.
package final class AttestationCheck {
  private let apple: AppAttestSettings?
  private let android: (settings: AndroidSettings, statusList: any StatusListProviding)?
  private let debugTokens: DebugTokens
  private var scratch = ByteBuffer()

  package init(
    apple: AppAttestSettings? = nil, android: (settings: AndroidSettings, statusList: any StatusListProviding)? = nil,
    debugTokens: DebugTokens = DebugTokens()
  ) {
    self.apple = apple
    self.android = android
    self.debugTokens = debugTokens
  }

  /// Returns the counter of an App Attest assertion, if there is one. `base` is what the request's signature signed.
  func verify(
    _ request: borrowing RequestHead, signedBy key: KeyRecord, base: Bytes, for policy: Guards.AppAttest, now: Int
  ) throws(Refusal) -> UInt32? {
    guard let platform = key.platform else { throw .deviceUnattested }
    guard policy.platforms?.contains(platform) ?? (platform == .apple) else {
      throw Refusal(.deviceUnattested, "This route does not take the platform that attested this device.")
    }
    switch key.platformFacts {
    case nil: return try verifyApple(request, key: key, base: base, for: policy)
    case .debug(let facts): try debugTokens.checkStillTrusted(facts, now: now)
    case .deviceCheck(let facts):
      try facts.checkStillTrusted(by: apple)
      guard policy.level == .device else {
        throw Refusal(.assertionMissing, "This route needs an assertion, which DeviceCheck cannot give.")
      }
    case .android(let facts):
      guard let android else { throw .deviceUnattested }
      try android.settings.checkStillTrusted(facts, statusList: android.statusList.current)
    }
    // The device key is the attested one here, so its signature is the assertion.
    if policy.level == .assertion, key.kind != .device {
      throw Refusal(.assertionMissing, "Sign this route's requests with the device key, not an HMAC key.")
    }
    return nil
  }

  /// Throws unless one of `platforms` has attested the key's device, and it still counts.
  func checkDevice(of key: KeyRecord, among platforms: [Platform], now: Int) throws(Refusal) {
    // At this level nothing of a request is read.
    let policy = Guards.AppAttest(mode: .enforce, level: .device, platforms: platforms)
    _ = try verify(RequestHead(), signedBy: key, base: "", for: policy, now: now)
  }

  private func verifyApple(
    _ request: borrowing RequestHead, key: KeyRecord, base: Bytes, for policy: Guards.AppAttest
  ) throws(Refusal) -> UInt32? {
    guard let apple, let app = key.attestedApp else { throw .deviceUnattested }
    guard policy.level == .assertion else {
      try app.judge(settings: apple, rules: policy.rules)
      return nil
    }
    // Under `attestation`, only a device that still counts is asked for an assertion.
    if policy.platforms != nil { try app.checkStillTrusted(by: apple) }
    guard !request.fields.isRepeated(.sealwickAssertion) else {
      throw Refusal(.assertionInvalid, "Send Sealwick-Assertion once.")
    }
    // No such request asks for a brief record. If one did, it must not pass for an unattested device's.
    if key.isBrief, request.fields.has(.sealwickAssertion) { throw .storeUnavailable }
    return try Assertion.check(
      header: request.fields.first(.sealwickAssertion), baseHash: SHA256.hash(base), key: key.attestedKey,
      settings: apple,
      rules: policy.rules, scratch: &scratch)
  }
}

extension Refusal {
  fileprivate static var deviceUnattested: Refusal {
    Refusal(.deviceUnattested, "The signing key belongs to no attested device.")
  }
}
