import Admission
import Checks
import Config
import Model
import Net
import SealwickCrypto
import SealwickWire
import Store
import Telemetry

/// Enrols devices, gives them keys, and lets them revoke themselves and their tokens.
final class DeviceEndpoints {
  private let settings: EnrolmentSettings
  private let users: UserSettings?
  private let proofs: ProofVerifier
  private let stepUp: StepUpEndpoint
  private let audit: ClientAudit
  private let services: Services
  private let store: any StoreSession
  private let loop: EventLoop

  init(
    _ loaded: LoadedConfiguration, attestation: AttestationCheck, services: Services, store: any StoreSession,
    loop: EventLoop
  ) {
    settings = loaded.configuration.enrolment
    users = loaded.configuration.users
    proofs = ProofVerifier(loaded, services: services, loop: loop)
    stepUp = StepUpEndpoint(
      StepUpEligibility(loaded.configuration.stepUp, attestation: attestation), proofs: proofs, services: services,
      store: store, loop: loop)
    audit = ClientAudit(log: services.audit)
    self.services = services
    self.store = store
    self.loop = loop
  }

  func issueChallenge(_ call: EndpointCall) {
    let challenge = services.challenges.issue(now: loop.now.unixSeconds)
    call.answer(status: 200) { json in
      json.append(member: "challenge", text: challenge.text)
      json.append(member: "expires_at", number: challenge.expiresAt)
    }
  }

  func enrol(_ call: EndpointCall, _ admitted: borrowing Admitted) throws(Refusal) {
    guard let request = admitted.enrolment else { throw Refusal(.badRequest, "The body must be an enrolment in JSON.") }
    let challenge = try services.challenges.verify(request.challenge, now: loop.now.unixSeconds)
    let user = admitted.token?.user
    let keep = { [self] (verified: ProofVerifier.Verified?) in
      guard call.isWanted else { return }
      var enrolment = Enrolment(
        key: request.publicKey, challenge: challenge.text, challengeExpiresAt: challenge.expiresAt,
        attestation: verified?.attestation, receipt: verified?.receipt, user: user?.name)
      enrolment.issuer = user?.issuer
      enrolment.users = users
      enrolment.isReceiptAccepted = verified?.isReceiptAccepted ?? false
      store.enrol(
        enrolment, now: loop.now,
        completion: audit.change("enrol", of: request.publicKey.keyID, for: call) { enrolled in
          if verified?.hasFailedReceipt == true { self.services.unverifiedReceipts.add(1, ordering: .relaxed) }
          self.answer(call, with: enrolled, proof: verified?.attestation)
        })
    }
    guard let proof = request.proof else {
      try checkUnattestedEnrolment(hasToken: admitted.token != nil)
      return keep(nil)
    }
    // Google empties the verdicts of a token that it has decoded before, so a retry must not ask again.
    let hasPassedPlay = admitted.signer?.platformFacts?.android?.playIntegrity == .passed
    let subject = ProofVerifier.Subject(
      key: request.publicKey, challenge: challenge, sender: call.address,
      settledPlayResult: hasPassedPlay ? .passed : nil,
      deviceCheck: admitted.signer?.platformFacts?.deviceCheck)
    proofs.verify(proof, for: subject, completion: call.awaiting(keep))
  }

  func addKey(_ call: EndpointCall, _ admitted: borrowing Admitted) throws(Refusal) {
    guard let signer = admitted.signer else { throw SignatureCheck.missing }
    let device = signer.deviceID ?? ""
    // Without the settings no assertion was checked, and an attested device must never get a key without one.
    guard signer.attestedApp == nil || admitted.verdict[.appAttest] == .pass else {
      throw Refusal(.assertionInvalid, "This gateway has no app_attest settings, so it can verify no assertion.")
    }
    switch try KeyRequest(json: call.body, deviceID: device) {
    case .hmac:
      let completion = audit.change("issue_key", of: signer.id, for: call) { (issued: IssuedKey) in
        self.audit("key_issued", [("device_id", device), ("key_id", issued.keyID)], of: call)
        call.answer(status: 201) { json in
          json.append(member: "key_id", text: issued.keyID)
          json.append(member: "secret", text: Base64.encode(issued.secret))
          json.append(member: "expires_at", number: issued.expiresAt)
        }
      }
      store.issueKey(signer: signer, lifetime: settings.hmacKeyLifetime.seconds, now: loop.now, completion: completion)
    case .stepUp(let key, let attested): try stepUp.register(key, attested: attested, by: signer, call, admitted)
    case .rotation(let next, let attested):
      // A retry changes nothing, and must not fail for a challenge or a token that its first copy has used.
      guard let attested, signer.replacedBy != next.keyID else { return rotate(Rotation(to: next), by: signer, call) }
      try rotate(to: next, proof: attested.proof, challenge: attested.challenge, by: signer, call)
    }
  }

  private func rotate(to key: PublicKey, proof: Proof, challenge: String, by signer: KeyRecord, _ call: EndpointCall)
    throws(Refusal)
  {
    let challenge = try services.challenges.verify(challenge, now: loop.now.unixSeconds)
    // A device that becomes attested here, or does so again, meets Play Integrity unless it has passed before.
    let played = signer.platformFacts?.android?.playIntegrity
    let settled = played == .passed || proofs.trustsAsAndroid(signer) ? played : nil
    let subject = ProofVerifier.Subject(
      key: key, challenge: challenge, sender: call.address, settledPlayResult: settled)
    let completion = call.awaiting { [self] (verified: ProofVerifier.Verified) in
      guard call.isWanted else { return }
      let attested = Rotation.Attested(
        verified.attestation, challenge: challenge, isDeviceTrusted: proofs.trustsAsAndroid(signer))
      rotate(Rotation(to: key, attested: attested), by: signer, call)
    }
    proofs.verify(proof, for: subject, completion: completion)
  }

  private func rotate(_ rotation: Rotation, by signer: KeyRecord, _ call: EndpointCall) {
    let details =
      [("device_id", signer.deviceID ?? ""), ("key_id", rotation.key.keyID)]
      + (rotation.attested?.attestation.auditDetails ?? [])
    let completion = audit.change("rotate_key", of: signer.id, for: call) { (keyID: String) in
      self.audit("key_rotated", details, of: call)
      call.answer(status: 201) { $0.append(member: "key_id", text: keyID) }
    }
    store.rotate(rotation, signer: signer, now: loop.now, completion: completion)
  }

  func revokeDevice(_ call: EndpointCall, _ admitted: borrowing Admitted) throws(Refusal) {
    guard let signer = admitted.signer else { throw SignatureCheck.missing }
    store.revokeDevice(signer: signer, now: loop.now, completion: confirmRevoking("device", by: signer, to: call))
  }

  func revokeSession(_ call: EndpointCall, _ admitted: borrowing Admitted) throws(Refusal) {
    guard let token = admitted.token else { throw Refusal(.routeUnknown, "This gateway checks no tokens.") }
    store.revokeToken(
      TokenIdentity(token), now: loop.now, completion: confirmRevoking("token", by: admitted.signer, to: call))
  }

  private func checkUnattestedEnrolment(hasToken: Bool) throws(Refusal) {
    switch settings.unattested {
    case .open: return
    case .token where hasToken: return
    case .token: throw Refusal(.tokenMissing, "Enrolling without an attestation needs a token.")
    case .refuse: throw Refusal(.deviceUnattested, "This gateway enrols only attested devices.")
    }
  }

  private func answer(_ call: EndpointCall, with enrolled: Enrolled, proof: StoredAttestation?) {
    if enrolled.isNew || enrolled.didChange {
      audit(
        enrolled.isNew ? "device_enrolled" : "device_updated",
        [("device_id", enrolled.deviceID), ("attested", "\(enrolled.isAttested)")] + (proof?.auditDetails ?? []),
        of: call)
    }
    call.answer(status: enrolled.isNew ? 201 : 200) { json in
      json.append(member: "device_id", text: enrolled.deviceID)
      json.append(member: "key_id", text: enrolled.keyID)
      json.append(member: "attested", flag: enrolled.isAttested)
      if let platform = enrolled.platform, platform != .apple { json.append(member: "platform", platform.name) }
    }
  }

  private func confirmRevoking(_ what: String, by signer: KeyRecord?, to call: EndpointCall) -> StoreCompletion<Void> {
    audit.change("revoke_\(what)", of: signer?.id ?? "", for: call) { _ in
      self.audit("\(what)_revoked", [("device_id", signer?.deviceID ?? ""), ("key_id", signer?.id ?? "")], of: call)
      call.answerWithNoContent()
    }
  }
}

extension StoredAttestation {
  fileprivate var auditDetails: [(String, String)] {
    [("platform", platform.rawValue)] + (PlatformFacts(self)?.debug.map { [("debug_token", $0.name)] } ?? [])
  }
}
