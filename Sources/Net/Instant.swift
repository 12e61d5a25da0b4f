import Glibc

/// One reading of both clocks. Decisions take it as an argument, so tests can choose the time.
@usableFromInline package struct Instant: Sendable {
  /// The wall clock, which may step in either direction.
  @usableFromInline package var unixMilliseconds: Int
  /// The monotonic clock, for waits and durations.
  @usableFromInline package var uptimeMicroseconds: Int

  @inlinable package init(unixMilliseconds: Int, uptimeMicroseconds: Int) {
    self.unixMilliseconds = unixMilliseconds
    self.uptimeMicroseconds = uptimeMicroseconds
  }

  @inlinable package var unixSeconds: Int { unixMilliseconds / 1000 }
  @inlinable package var uptimeMilliseconds: Int { uptimeMicroseconds / 1000 }

  package static func now() -> Instant {
    var (wall, uptime) = (timespec(), timespec())
    clock_gettime(CLOCK_REALTIME, &wall)
    clock_gettime(CLOCK_MONOTONIC, &uptime)
    return Instant(
      unixMilliseconds: wall.tv_sec * 1000 + wall.tv_nsec / 1_000_000,
      uptimeMicroseconds: uptime.tv_sec * 1_000_000 + uptime.tv_nsec / 1000)
  }
}
