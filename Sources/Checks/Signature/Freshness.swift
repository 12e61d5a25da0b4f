import SealwickWire

/// When a signature may be used. Times are Unix seconds.
package struct Freshness: Equatable, Sendable {
  /// How far ahead of the clock a signature may be dated and still have its nonce claimed.
  package static var claimableLead: Int { 24 * 3600 }

  package static var ahead: Refusal {
    Refusal(.signatureStale, "The signature is dated in the future. Compare your clock with server_time.")
  }

  package private(set) var created: Int = 0
  package private(set) var expires: Int?
  /// The last second in which the route finds the signature fresh.
  package private(set) var freshUntil: Int = 0
  /// The signature is not fresh yet. It is verified and its nonce claimed before `refuseIfAhead` refuses it, so that
  /// a captured copy is worthless when its time comes.
  package private(set) var isAhead: Bool = false

  init() {}

  package init(created: Int, expires: Int?, policy: SignaturePolicy, now: Int) throws(Refusal) {
    self.created = created
    self.expires = expires
    freshUntil = Self.end(created: created, expires: expires, window: policy.window, maxAge: policy.maxAge)
    isAhead = created > Self.sum(now, policy.window)
    try refuseIfOver(now: now)
    if created > Self.sum(now, Self.claimableLead) { try refuseIfAhead() }
  }

  package func refuseIfOver(now: Int) throws(Refusal) {
    guard now <= freshUntil else {
      throw Refusal(.signatureStale, "The signature is too old or has expired. Compare your clock with server_time.")
    }
  }

  /// Call after the nonce has been claimed, or skipped.
  package func refuseIfAhead() throws(Refusal) {
    if isAhead { throw Self.ahead }
  }

  private static func end(created: Int, expires: Int?, window: Int, maxAge: Int?) -> Int {
    guard let expires else { return sum(created, window) }
    return min(expires, sum(created, maxAge ?? window))
  }

  private static func sum(_ time: Int, _ seconds: Int) -> Int {
    let (total, overflowed) = time.addingReportingOverflow(seconds)
    return overflowed ? .max : total
  }
}
