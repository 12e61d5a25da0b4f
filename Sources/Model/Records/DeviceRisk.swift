import Checks
import SealwickWire

/// What an Apple device's receipts have shown, so that a request needs none of them.
package struct DeviceRisk: Codable, Equatable, Sendable {
  /// We or Apple have accepted a receipt for its present App Attest key.
  package var isReceiptAccepted: Bool
  package var metric: Int?
  /// When Apple gave `metric`.
  package var metricAt: Int?
  /// When to ask Apple next; nil for never.
  package var dueAt: Int?
  /// When the receipt was last looked at in the background.
  package var checkedAt: Int?
  /// The tries in a row that got no usable answer.
  package var failures: Int?

  package init(isReceiptAccepted: Bool, dueAt: Int?) {
    self.isReceiptAccepted = isReceiptAccepted
    self.dueAt = dueAt
  }

  private enum CodingKeys: String, CodingKey {
    case metric, failures
    case isReceiptAccepted = "receipt_accepted"
    case metricAt = "metric_at"
    case dueAt = "due_at"
    case checkedAt = "checked_at"
  }
}

/// What a route's `max_risk` judges.
package enum RiskLevel: Hashable, Sendable {
  /// Apple has given no metric, or the device is not Apple's.
  case unknown
  case metric(Int)
  /// A junk receipt must not be a way to escape the metric.
  case noReceipt

  init(of device: StoredDevice?, attestedFor app: AttestedApp?) {
    guard let app, let risk = device?.risk(attestedFor: app) else {
      self = .unknown
      return
    }
    self = risk.isReceiptAccepted ? risk.metric.map(Self.metric) ?? .unknown : .noReceipt
  }
}

extension StoredDevice {
  /// Nil if Apple is not to be asked. The embedded store's index has the same rule in SQL.
  package var receiptDueAt: Int? {
    guard attestation?.platform == .apple, revokedAt == nil else { return nil }
    return risk == nil ? updatedAt : risk?.dueAt
  }

  /// Without the member, a real device came with a receipt that verified, and a simulated one did not.
  package func risk(attestedBy key: AttestedKey) -> DeviceRisk { risk(attestedFor: key.app) }

  fileprivate func risk(attestedFor app: AttestedApp) -> DeviceRisk {
    risk ?? DeviceRisk(isReceiptAccepted: app.testRoot == nil, dueAt: updatedAt)
  }

  /// For a new App Attest key. The metric is the phone's, so attesting again does not shed it.
  package mutating func restartRisk(attestedBy key: AttestedKey, isReceiptAccepted: Bool, now: Int) {
    var next = DeviceRisk(isReceiptAccepted: isReceiptAccepted, dueAt: now)
    next.metric = risk?.metric
    next.metricAt = risk?.metricAt
    next.checkedAt = risk?.checkedAt
    updatedAt = now
    risk = nil
    if next != risk(attestedBy: key) { risk = next }
  }
}
