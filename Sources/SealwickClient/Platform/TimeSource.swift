import Foundation

protocol TimeSource: Sendable {
  /// Unix seconds by the device's clock, which the user can set.
  var wall: TimeInterval { get }
  /// Seconds from any start. Nobody can set it, and it runs while the device sleeps.
  var monotonic: TimeInterval { get }
  func sleep(_ seconds: TimeInterval) async throws
}

struct SystemTime: TimeSource {
  private let start: ContinuousClock.Instant = .now

  var wall: TimeInterval { Date().timeIntervalSince1970 }
  var monotonic: TimeInterval { start.duration(to: .now) / .seconds(1) }

  func sleep(_ seconds: TimeInterval) async throws { try await Task.sleep(nanoseconds: UInt64(seconds * 1e9)) }
}
