import Net

/// Token buckets in at most 16 MiB. A bucket is one number, the time at which it is full again (the generic cell rate
/// algorithm). When there is no room, the fullest bucket nearby is forgotten, so heavy senders stay limited.
final class RateLimiter: Sendable {
  private struct Bucket {
    var tag: UInt64 = 0
    var fullAt: Int = 0
  }

  private static let ways: Int = 8
  private static let setsPerShard: Int = 128
  /// Keeps sums of nanoseconds from overflowing; about 36 years.
  private static let longest: Int = 1 << 60

  private let shards: Shards<[Bucket]> = Shards(bits: 10, [])
  private let seed: UInt64 = .random(in: .min ... .max)

  /// Takes a token and returns nil, or returns the whole seconds until there is one.
  func take(_ limit: RateLimit, from subject: Fingerprint, now: Instant) -> Int? {
    let (interval, time) = (Self.interval(of: limit.rule), now.uptimeMicroseconds * 1000)
    let (product, overflow) = interval.multipliedReportingOverflow(by: limit.rule.burst)
    let depth = overflow ? Self.longest : min(product, Self.longest)
    return withBucket(limit, subject) { fullAt in
      let next = max(fullAt, time) + interval
      guard next - time <= depth else { return (next - time - depth + 999_999_999) / 1_000_000_000 }
      fullAt = next
      return nil
    }
  }

  /// Gives back a token that `take` gave, when another rule refused the same request.
  func refund(_ limit: RateLimit, to subject: Fingerprint) {
    withBucket(limit, subject) { $0 = max(0, $0 - Self.interval(of: limit.rule)) }
  }

  private static func interval(of rule: RateRule) -> Int { max(1, rule.period * 1_000_000_000 / rule.rate) }

  private func withBucket<Result: Sendable>(
    _ limit: RateLimit, _ subject: Fingerprint, _ body: (inout Int) -> Result
  ) -> Result {
    let rule = mix(mix(UInt64(limit.rule.rate) << 32, UInt64(limit.rule.period)), UInt64(limit.rule.burst))
    let tag = mix(mix(mix(mix(seed, subject.high), subject.low), limit.scope.value), rule)
    return shards.with(tag) { buckets in
      if buckets.isEmpty { buckets = [Bucket](repeating: Bucket(), count: Self.ways * Self.setsPerShard) }
      let first = Int(tag >> 32) % Self.setsPerShard * Self.ways
      var fullest = first
      for index in first..<first + Self.ways {
        if buckets[index].tag == tag { return body(&buckets[index].fullAt) }
        if buckets[index].fullAt < buckets[fullest].fullAt { fullest = index }
      }
      buckets[fullest] = Bucket(tag: tag)
      return body(&buckets[fullest].fullAt)
    }
  }
}
