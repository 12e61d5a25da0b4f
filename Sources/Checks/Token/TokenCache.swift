import HTTP
import SealwickCrypto
import SealwickWire

/// One thread's memory of the tokens that it has verified under one `TokenSettings`. A hit allocates nothing.
///
/// There are two generations. When the young one is full the old one is dropped, and a hit in the old one moves the
/// token to the young one, so the tokens in use stay.
package final class TokenCache {
  private struct Entry {
    let token: [UInt8]
    let verified: VerifiedToken
  }

  package let settings: TokenSettings
  private let generationLimit: Int
  private let seed: UInt64 = .random(in: .min ... .max)
  private var young: [Int: Entry] = [:]
  private var old: [Int: Entry] = [:]
  private var youngSize: Int = 0
  private var keysFingerprint: Digest256 = .zero

  /// `capacity` is in bytes, by an estimate of what each token and its claims take.
  package init(settings: TokenSettings, capacity: Int = 64 << 20) {
    self.settings = settings
    generationLimit = capacity / 2
  }

  package var count: Int { young.count + old.count }

  /// Gives what `Token.verify` would.
  package func verify(_ token: Bytes, keys: TokenKeys, now: Int) throws(Refusal) -> VerifiedToken {
    if keys.fingerprint != keysFingerprint {
      young = [:]
      old = [:]
      youngSize = 0
      keysFingerprint = keys.fingerprint
    }
    let slot = self.slot(of: token)
    if let entry = young[slot], Self.holds(entry, token) {
      try entry.verified.checkTime(now: now)
      return entry.verified
    }
    let entry: Entry
    if let known = old[slot], Self.holds(known, token) {
      try known.verified.checkTime(now: now)
      old[slot] = nil
      entry = known
    } else {
      let verified = try Token.verify(token, keys: keys, settings: settings, now: now)
      entry = Entry(token: token.array, verified: verified)
    }
    remember(entry, at: slot)
    return entry.verified
  }

  /// Whether it has verified this token lately, which spares a reading of it to learn its issuer.
  package func knows(_ token: Bytes) -> Bool { young[slot(of: token)].map { Self.holds($0, token) } ?? false }

  /// The signature's end is enough to find an entry, which is then compared whole.
  private func slot(of token: Bytes) -> Int {
    Int(truncatingIfNeeded: StableHash.of(token.slice(from: max(token.count - 32, 0)), seed: seed))
  }

  private static func holds(_ entry: Entry, _ token: Bytes) -> Bool {
    Prefetch.object(entry.verified, lines: 6)
    return entry.token.withBytes { ConstantTime.equal($0, token) }
  }

  private func remember(_ entry: Entry, at slot: Int) {
    let size = entry.token.count + entry.verified.sizeOfKeptClaims + 720
    if youngSize + size > generationLimit {
      swap(&young, &old)
      young.removeAll(keepingCapacity: true)
      youngSize = 0
    }
    young[slot] = entry
    youngSize += size
  }
}
