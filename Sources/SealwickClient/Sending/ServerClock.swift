import Foundation

/// The gateway's time: its last word, plus what a monotonic clock has counted since. The device's clock is read once,
/// as a first guess.
final class ServerClock: Sendable {
  private let source: any TimeSource
  private let offset: Locked<TimeInterval>

  init(source: any TimeSource) {
    self.source = source
    offset = Locked(source.wall - source.monotonic)
  }

  var now: Int { Int(min(max(offset.current + source.monotonic, 0), 253e9)) }

  func follow(serverTime: TimeInterval) { offset.update { $0 = serverTime - source.monotonic } }
}
