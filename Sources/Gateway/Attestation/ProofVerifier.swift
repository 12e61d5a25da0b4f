import Addresses
import Checks
import Config
import Model
import Net
import SealwickCrypto
import SealwickWire

/// One worker's way to have any platform's proof verified. What is slow runs off the loop.
final class ProofVerifier {
  /// What a proof is for.
  struct Subject: Sendable {
    let key: PublicKey
    let challenge: Challenge
    let sender: IPAddress
    /// What Play Integrity has said of this device, if it is not to be asked again.
    let settledPlayResult: PlayResult?
    /// The hardware must ask for a face or a fingerprint before each use of the key.
    var needsBiometric: Bool = false
    /// What DeviceCheck has said of this device before.
    var deviceCheck: DeviceCheckFacts?

    /// What Apple's attestation and Google's token are made for.
    var binding: Digest256 { EnrolmentRequest.clientDataHash(challenge: challenge.text, keyID: key.keyID) }
  }

  struct Verified: Sendable {
    let attestation: StoredAttestation
    var receipt: AttestationReceipt?
    /// It was checked, which a simulated device's is not, and did not pass.
    var hasFailedReceipt: Bool = false
    var isReceiptAccepted: Bool = false
  }

  typealias Completion = (Result<Verified, Refusal>) -> Void

  private let apple: AppAttestSettings?
  private let appleAPI: AppleAPI?
  private let android: LoadedAndroid?
  private let debugTokens: DebugTokens
  private let services: Services
  private let loop: EventLoop

  init(_ loaded: LoadedConfiguration, services: Services, loop: EventLoop) {
    apple = loaded.configuration.appAttest?.settings
    appleAPI = loaded.apple
    android = loaded.android
    debugTokens = loaded.configuration.enrolment.debugTokens
    self.services = services
    self.loop = loop
  }

  /// `completion` runs once, on the loop, and maybe before this returns.
  func verify(_ proof: Proof, for subject: Subject, completion: @escaping Completion) {
    func counted(as platform: Platform) -> Completion {
      { [services] result in
        services.proofs.count(platform, refusal: { if case .failure(let refusal) = result { refusal } else { nil } }())
        completion(result)
      }
    }
    switch proof {
    case .apple(let keyID, let attestation):
      verifyApple(attestation, keyID: keyID, for: subject, completion: counted(as: .apple))
    case .android(let chain, let playToken):
      verifyAndroid(chain, playToken: playToken, for: subject, completion: counted(as: .android))
    case .deviceCheck(let token): verifyDeviceCheck(token, for: subject, completion: counted(as: .deviceCheck))
    case .debug(let token): verifyDebug(token, completion: counted(as: .debug))
    }
  }

  /// Whether the device behind this key still counts as an attested Android phone.
  func trustsAsAndroid(_ key: KeyRecord) -> Bool {
    guard let android, let facts = key.platformFacts?.android else { return false }
    return (try? android.settings.checkStillTrusted(facts, statusList: android.statusList.status.list)) != nil
  }

  private func verifyApple(_ cbor: [UInt8], keyID: [UInt8], for subject: Subject, completion: @escaping Completion) {
    guard let apple else {
      let refusal = Refusal(
        .attestationInvalid, "This gateway has no app_attest settings, so it can verify no attestation.")
      return completion(.failure(refusal))
    }
    let now = loop.now.unixSeconds
    services.slowChecks.run(for: subject.sender, notifying: loop.mailbox, completion: completion) {
      () throws(Refusal) in
      let key = try cbor.withBytes { (cbor) throws(Refusal) in try Attestation(cbor) }
        .verify(keyID: keyID, clientDataHash: subject.binding.array, settings: apple, now: now)
      return Verified(
        attestation: StoredAttestation(key),
        receipt: AttestationReceipt(key.receipt, isVerified: !key.receiptStanding.hasFailed),
        hasFailedReceipt: key.receiptStanding.hasFailed,
        isReceiptAccepted: key.receiptStanding == .verified
          || (key.testRoot != nil && (try? Receipt(verifying: key.receipt, for: key, settings: apple)) != nil))
    }
  }

  private func verifyAndroid(
    _ chain: [[UInt8]], playToken: String?, for subject: Subject, completion: @escaping Completion
  ) {
    guard let android else {
      let refusal = Refusal(.attestationInvalid, "This gateway has no android settings, so it can verify no chain.")
      return completion(.failure(refusal))
    }
    let now = loop.now.unixSeconds
    // The chain comes first, so that only real phones can use up the quota at Google.
    let next = { [self] (result: Result<AndroidFacts, Refusal>) in
      switch result {
      case .success(let facts): askPlay(playToken, about: facts, for: subject, completion: completion)
      case .failure(let refusal): completion(.failure(refusal))
      }
    }
    services.slowChecks.run(for: subject.sender, notifying: loop.mailbox, completion: next) { () throws(Refusal) in
      let attestation = try AndroidAttestation(
        verifying: chain, key: subject.key, challenge: AndroidAttestation.challenge(for: subject.challenge.text),
        settings: android.settings, statusList: android.statusList.status.list, now: now)
      guard !subject.needsBiometric || attestation.description.needsBiometricForEveryUse else {
        throw Refusal(.attestationInvalid, "Key: the hardware must demand a biometric, and no passcode, for each use.")
      }
      return attestation.facts
    }
  }

  private func askPlay(
    _ token: String?, about facts: AndroidFacts, for subject: Subject, completion: @escaping Completion
  ) {
    func pass(with result: PlayResult) {
      var facts = facts
      facts.playIntegrity = result
      completion(.success(Verified(attestation: PlatformFacts.android(facts).stored)))
    }
    guard let play = android?.playIntegrity, subject.settledPlayResult == nil else {
      return pass(with: subject.settledPlayResult ?? .notAsked)
    }
    play.run(
      token, binding: subject.binding, packageName: facts.packageName, events: services.events, notifying: loop.mailbox
    ) { [services] outcome in
      services.proofs.count(outcome.result)
      if let refusal = outcome.refusal { completion(.failure(refusal)) } else { pass(with: outcome.result) }
    }
  }

  private func verifyDeviceCheck(_ token: [UInt8], for subject: Subject, completion: @escaping Completion) {
    guard let appleAPI, let teamID = apple?.deviceCheckTeamID else {
      let refusal = Refusal(.attestationInvalid, "DeviceCheck: this gateway has no `services`, so it cannot ask Apple.")
      return completion(.failure(refusal))
    }
    let finish = { (result: Result<DeviceCheckFacts, Refusal>) in
      completion(result.map { Verified(attestation: PlatformFacts.deviceCheck($0).stored) })
    }
    // Apple may refuse a token that it has seen, so a retry must not ask again.
    if let known = subject.deviceCheck, known.isAbout(token: token), (try? known.checkStillTrusted(by: apple)) != nil {
      return finish(.success(known))
    }
    services.deviceCheck.run(token, teamID: teamID, asking: appleAPI, notifying: loop.mailbox, completion: finish)
  }

  private func verifyDebug(_ token: String, completion: Completion) {
    do {
      let facts = try debugTokens.verify(token, now: loop.now.unixSeconds)
      completion(.success(Verified(attestation: PlatformFacts.debug(facts).stored)))
    } catch {
      completion(.failure(error))
    }
  }
}
