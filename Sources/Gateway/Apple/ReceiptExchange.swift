import Checks
import Config
import Model
import Net
import Outbound
import SealwickWire
import Store
import Telemetry

/// Trades one device's receipt for a newer one, and stores what comes of it. Its calls block.
struct ReceiptExchange: Sendable {
  /// What the exchange says about Apple.
  enum Finding: Sendable {
    case notAsked, answered
    /// `isDoubtful` if the device's own junk may be the cause.
    case failed(String, isDoubtful: Bool)
    /// It asks the whole team to slow down, for at least that long.
    case busy(String, seconds: Int)
  }

  private struct Reply {
    let outcome: ReceiptRules.Outcome
    let result: AppleTally.Result
    var finding: Finding = .answered
  }

  private static let longestRetryAfter: Int = 3600

  let apple: AppleAPI
  let store: any Store
  let schedule: ReceiptSchedule
  let tally: AppleTally
  let events: EventLog

  /// An error is the store's.
  func refresh(_ device: StoredDevice) throws -> Finding {
    let now = Instant.now().unixSeconds
    guard let proofID = device.attestation?.proofID, let key = try? device.attestation?.attestedKey() else {
      try schedule.note(DeviceRisk(isReceiptAccepted: false, dueAt: nil), of: device)
      return .notAsked
    }
    // Apple knows nothing of simulated devices.
    guard (try? key.app.checkStillTrusted(by: apple.apps)) != nil, key.testRoot == nil || apple.settings.url != nil
    else {
      try schedule.note(ReceiptRules.postponed(device, key: key, now: now), of: device)
      return .notAsked
    }
    let bytes = try storedReceipt(ofProof: proofID)
    let held = try? Receipt(verifying: bytes, for: key, settings: apple.apps)
    let rules = ReceiptRules(device, key: key, held: held, now: now)
    guard !bytes.isEmpty, !rules.isTooEarly else {
      try schedule.note(rules.risk(after: bytes.isEmpty ? .refused : .tooEarly), of: device)
      return .notAsked
    }
    let (reply, renewed) = ask(with: bytes, for: key, isVerified: held != nil, deviceID: device.id)
    if let renewed {
      try store.replaceReceipt(ofProof: proofID, with: AttestationReceipt(renewed, isVerified: true), now: .now())
    }
    try schedule.note(rules.risk(after: reply.outcome), of: device)
    if case .renewed(let receipt) = reply.outcome, let metric = receipt.metric { tally.observe(risk: metric) }
    tally.count(.receipt, reply.result)
    return reply.finding
  }

  private func storedReceipt(ofProof id: String) throws -> [UInt8] {
    do { return try store.receipt(ofProof: id)?.bytes ?? [] } catch let error as StoreError
      where error.kind == .notFound
    {
      return []
    }
  }

  private func ask(with receipt: [UInt8], for key: AttestedKey, isVerified: Bool, deviceID: String)
    -> (Reply, renewed: [UInt8]?)
  {
    func failure(_ reason: String, _ result: AppleTally.Result = .unavailable, isDoubtful: Bool = false) -> Reply {
      Reply(outcome: .failed, result: result, finding: .failed(reason, isDoubtful: isDoubtful))
    }
    func refusal(_ reason: String) -> Reply {
      events.write(.warning, "receipt_refused", reason, [("device_id", deviceID), ("verified", "\(isVerified)")])
      return Reply(outcome: .refused, result: .refused)
    }
    let response: OutboundResponse
    do { response = try apple.exchange(receipt, of: key) } catch { return (failure("\(error)"), nil) }
    let answered = "Apple answered \(response.status)"
    switch response.status {
    case 200: break
    case 304: return (Reply(outcome: .tooEarly, result: .tooEarly), nil)
    case 404: return (Reply(outcome: .noData, result: .noData), nil)
    case 400: return (refusal(answered + "; this receipt is not sent again"), nil)
    // Another team's receipt gets 401 too.
    case 401, 403: return (failure("\(answered); \(AppleAPI.keyAdvice)", .unauthorized, isDoubtful: !isVerified), nil)
    case 429, 503:
      let seconds = min(Int(response["Retry-After"].flatMap { UInt32($0) } ?? 0), Self.longestRetryAfter)
      return (Reply(outcome: .failed, result: .unavailable, finding: .busy(answered, seconds: seconds)), nil)
    default: return (failure(answered, isDoubtful: !isVerified), nil)
    }
    let bytes = Base64.decode(String(decoding: response.body, as: UTF8.self).filter { !$0.isWhitespace }) ?? []
    do {
      let renewed = try Receipt(verifying: bytes, for: key, settings: apple.apps, freshAt: Instant.now().unixSeconds)
      return (Reply(outcome: .renewed(renewed), result: .accepted), bytes)
    } catch {
      let reason = "Apple's new receipt \(error.rawValue)"
      // The device has sent another device's receipt.
      return (error == .forAnotherKey && !isVerified ? refusal(reason) : failure(reason), nil)
    }
  }
}
