/// What a store is opened with. Only `policy` can change while it is open.
package struct StoreSettings: Equatable, Sendable {
  package static let minimumSecretLength: Int = 32

  package var stateDirectory: String
  /// The master secret. Without one, the embedded store keeps its own in the state folder.
  package var secret: [UInt8]?
  /// Nil for the embedded store.
  package var redis: RedisSettings?
  package var policy: StorePolicy
  /// How many nonces may be live at once. Memory is taken as they arrive.
  package var nonceCapacity: Int = 50_000_000
  /// How many tokens may be bound at once.
  package var bindingCapacity: Int = 5_000_000
  /// How many keys stay in memory, ready to verify. Memory is taken as they arrive.
  package var keyCacheCapacity: Int = 2_000_000

  package init(stateDirectory: String, secret: [UInt8]? = nil, policy: StorePolicy = StorePolicy()) {
    self.stateDirectory = stateDirectory
    self.secret = secret
    self.policy = policy
  }
}

/// What a store must know of the routes. Durations are in seconds.
package struct StorePolicy: Equatable, Sendable {
  package static let largestCounterWindow: Int = 1024

  /// The widest `window` of any route or endpoint.
  package var widestWindow: Int
  /// The widest `max_age` of any route, or 0.
  package var widestMaxAge: Int
  /// How far below the highest assertion counter a value may arrive; at most `largestCounterWindow`.
  package var counterWindow: Int
  /// Whether a token that has no owner may get one.
  package var bindsTokens: Bool = true

  package init(widestWindow: Int = 300, widestMaxAge: Int = 0, counterWindow: Int = 64) {
    self.widestWindow = widestWindow
    self.widestMaxAge = widestMaxAge
    self.counterWindow = counterWindow
  }

  /// The last second in which any route could find this signature fresh.
  package func keepUntil(created: Int, expires: Int?) -> Int {
    let ordinary = created.saturatingSum(widestWindow)
    guard let expires else { return ordinary }
    return max(ordinary, min(expires, created.saturatingSum(widestMaxAge)))
  }
}

/// A token bucket: `rate` requests every `period` seconds, and up to `burst` at once.
package struct RateRule: Codable, Hashable, Sendable {
  package let rate: Int
  package let period: Int
  package let burst: Int

  /// Each value is brought into 1 to 1,000,000,000.
  package init(rate: Int, period: Int = 1, burst: Int) {
    func bounded(_ value: Int) -> Int { min(max(value, 1), 1_000_000_000) }
    self.rate = bounded(rate)
    self.period = bounded(period)
    self.burst = bounded(burst)
  }
}

extension Int {
  package func saturatingSum(_ other: Int) -> Int {
    let (sum, overflow) = addingReportingOverflow(other)
    return overflow ? (other > 0 ? .max : .min) : sum
  }
}
