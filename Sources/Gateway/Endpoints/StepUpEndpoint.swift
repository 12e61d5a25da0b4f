import Admission
import Checks
import Model
import Net
import SealwickCrypto
import SealwickWire
import Store
import Telemetry

/// Serves a `POST keys` that registers a step-up key.
final class StepUpEndpoint {
  private let eligibility: StepUpEligibility
  private let proofs: ProofVerifier
  private let services: Services
  private let store: any StoreSession
  private let loop: EventLoop

  init(
    _ eligibility: StepUpEligibility, proofs: ProofVerifier, services: Services, store: any StoreSession,
    loop: EventLoop
  ) {
    self.eligibility = eligibility
    self.proofs = proofs
    self.services = services
    self.store = store
    self.loop = loop
  }

  func register(
    _ key: PublicKey, attested: (proof: Proof, challenge: String)?, by signer: KeyRecord, _ call: EndpointCall,
    _ admitted: borrowing Admitted
  ) throws(Refusal) {
    do throws(Refusal) {
      let user: UserName = try eligibility.user(of: admitted, signer: signer, now: loop.now.unixSeconds)
      guard (attested != nil) == (signer.platform?.attestsEachKey == true) else {
        throw Refusal(.attestationInvalid, "An Android device's step-up key, and no other, needs `android`.")
      }
      guard let attested else { return keep(StepUpRegistration(key, of: user), by: signer, call) }
      let challenge: Challenge = try services.challenges.verify(attested.challenge, now: loop.now.unixSeconds)
      var subject = ProofVerifier.Subject(
        key: key, challenge: challenge, sender: call.address,
        settledPlayResult: signer.platformFacts?.android?.playIntegrity)
      subject.needsBiometric = true
      let completion = call.awaiting { [self] (_: ProofVerifier.Verified) in
        if call.isWanted { keep(StepUpRegistration(key, of: user, challenge: challenge), by: signer, call) }
      }
      proofs.verify(attested.proof, for: subject, completion: countingRefusals(of: signer, completion))
    } catch {
      services.stepUpKeys.count(signer.platform, refusal: error)
      throw error
    }
  }

  private func keep(_ registration: StepUpRegistration, by signer: KeyRecord, _ call: EndpointCall) {
    let key: PublicKey = registration.key
    let audit = ClientAudit(log: services.audit)
    let completion: StoreCompletion<Void> = audit.change("add_step_up_key", of: signer.id, for: call) { [services] _ in
      services.stepUpKeys.count(signer.platform, refusal: nil)
      // The public key is there so that evidence can be checked after the store has dropped or erased it.
      let details = [("device_id", signer.deviceID ?? ""), ("key_id", key.keyID), ("spki", Base64.encode(key.spki))]
      audit("step_up_key_registered", details, of: call)
      call.answer(status: 201) { $0.append(member: "key_id", text: key.keyID) }
    }
    store.addStepUpKey(
      registration, signer: signer, now: loop.now, completion: countingRefusals(of: signer, completion))
  }

  private func countingRefusals<Value>(of signer: KeyRecord, _ completion: @escaping StoreCompletion<Value>)
    -> StoreCompletion<Value>
  {
    { [services] result in
      if case .failure(let refusal) = result { services.stepUpKeys.count(signer.platform, refusal: refusal) }
      completion(result)
    }
  }
}
