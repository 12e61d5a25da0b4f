import Addresses

/// Remembers whose costly work has failed. Times are microseconds on the monotonic clock.
struct Reputations {
  /// A leaky bucket of failures, kept as the time at which it will be empty. Successes take nothing out of it, so a
  /// forger cannot hide among honest neighbours.
  private struct Tolerance {
    let interval: Int
    let burst: Int
    let memory: Int

    func adding(to emptyAt: Int, now: Int) -> Int { min(max(emptyAt, now) + interval, now + memory) }
    func isExceeded(_ emptyAt: Int, now: Int) -> Bool { emptyAt - now > burst * interval }
  }

  private static let ofAddress = Tolerance(interval: 100_000, burst: 4, memory: 5_000_000)
  private static let ofAll = Tolerance(interval: 10_000, burst: 16, memory: 2_000_000)
  /// One failure among many passes costs no trust. One in three does.
  private static let credits: ClosedRange<Int> = -3...4
  private static let priceOfFailure: Int = 3
  private static let debtMemory: Int = 30_000_000

  private var addresses = RecentTable<IPAddress, Int>(limit: 32_768)
  private var allEmptyAt: Int = 0

  @inline(__always) func isFlooded(now: Int) -> Bool { Self.ofAll.isExceeded(allEmptyAt, now: now) }

  /// A requester's own record comes before its address's, which it may share with a forger.
  func rank(of requester: Requester, now: Int) -> Rank {
    if case let credit = credit(of: requester, now: now), credit != 0 { return credit > 0 ? .trusted : .failing }
    if let emptyAt = addresses[requester.subscriber], Self.ofAddress.isExceeded(emptyAt, now: now) { return .suspect }
    return isFlooded(now: now) ? .unknown : .trusted
  }

  func notePass(by requester: Requester, now: Int) {
    requester.credit = min(credit(of: requester, now: now) + 1, Self.credits.upperBound)
  }

  mutating func noteFailure(by requester: Requester, now: Int) {
    requester.credit = max(requester.credit - Self.priceOfFailure, Self.credits.lowerBound)
    requester.failedAt = now
    addresses.keep(Self.ofAddress.adding(to: addresses[requester.subscriber] ?? 0, now: now), for: requester.subscriber)
    allEmptyAt = Self.ofAll.adding(to: allEmptyAt, now: now)
  }

  private func credit(of requester: Requester, now: Int) -> Int {
    requester.credit < 0 && now - requester.failedAt > Self.debtMemory ? 0 : requester.credit
  }
}
