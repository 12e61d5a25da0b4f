import Model

/// What one peer, or all together, may take. Sizes are in bytes, and nil means no limit.
package struct Limits: Equatable, Sendable {
  package static let largestHead: Int = 64 << 10

  /// Those of the management API.
  package static let manage: Limits = {
    var limits = Limits()
    limits.connections = 1024
    limits.connectionsPerAddress = 256
    limits.streams = 16
    limits.headSize = 16 << 10
    limits.bodyDeadline = .seconds(10)
    return limits
  }()

  package internal(set) var connections: Int = 50_000
  package internal(set) var connectionsPerAddress: Int?
  package internal(set) var streams: Int = 128
  package internal(set) var headSize: Int = Limits.largestHead
  package internal(set) var headTimeout: TimeSpan = .seconds(10)
  /// Between reads.
  package internal(set) var bodyTimeout: TimeSpan = .seconds(30)
  /// For a whole checked body.
  package internal(set) var bodyDeadline: TimeSpan = .hours(1)
  package internal(set) var writeTimeout: TimeSpan = .seconds(30)
  package internal(set) var idleTimeout: TimeSpan = .seconds(120)
  package internal(set) var tunnelTimeout: TimeSpan = .hours(1)
  /// For one body, before it goes to disk.
  package internal(set) var bodyMemory: Int = 256 << 10
  package internal(set) var bodyMemoryTotal: Int = 64 << 20
  /// The plaintext of a sealed request or answer.
  package internal(set) var sealedBody: Int = 4 << 20
  package internal(set) var spool: Int = 8 << 30
  package internal(set) var http2Resets: RateRule = RateRule(rate: 200, burst: 1000)
  package internal(set) var http2ControlFrames: RateRule = RateRule(rate: 200, burst: 1000)
  package internal(set) var nonces: Int = 20_000_000
  package internal(set) var cachedKeys: Int = 2_000_000
  package internal(set) var deviceRate: RateRule? = RateRule(rate: 100, burst: 1000)
  package internal(set) var endpointRate: RateRule? = RateRule(rate: 20, burst: 100)

  package init() {}

  /// For all the heads, unread input and unsent output that peers make the gateway hold.
  package var bufferMemory: Int { 64 << 20 + connections * (4 << 10) }
}
