import Admission
import Net
import Telemetry

/// What one worker counts of its clients' connections. Only that worker writes.
package final class ConnectionMetrics: Sendable {
  /// Why the gateway closed a connection or stream.
  package enum Drop: Int, CaseIterable {
    case connectionLimit, addressLimit, descriptors, proxyProtocol, handshake, timeout, slowReader, flood, memory

    package var name: String {
      switch self {
      case .connectionLimit: "connections"
      case .addressLimit: "connections_per_address"
      case .descriptors: "descriptors"
      case .proxyProtocol: "proxy_protocol"
      case .handshake: "handshake"
      case .timeout: "head_timeout"
      case .slowReader: "write_timeout"
      case .flood: "http2_flood"
      case .memory: "buffer_memory"
      }
    }
  }

  package let handshakes = Counters(count: TLSGroup.allCases.count)
  package let resumptions = Counters(count: 1)
  package let deferrals = Counters(count: Rank.allCases.count)
  package let drops = Counters(count: Drop.allCases.count)

  package init() {}

  func count(_ drop: Drop) { drops.add(at: drop.rawValue) }

  func countHandshake(_ group: TLSGroup, isResumed: Bool) {
    handshakes.add(at: Int(group.rawValue))
    if isResumed { resumptions.add(at: 0) }
  }
}
