import Checks
import SealwickWire
import Synchronization

/// The facts that most devices have in common with many others, so that their keys' records can share one copy.
final class DeviceTraits: Sendable {
  struct Values: Equatable {
    var attestedApp: AttestedApp?
    var platformFacts: PlatformFacts?
    var flags: [String]
    var lastApp: String?
    var lastRefusalCode: String?
    var risk: RiskLevel

    /// Equal values have equal hashes. Of the facts it takes those that differ most often.
    fileprivate var hash: Int {
      var hasher = Hasher()
      hasher.combine(attestedApp?.extensions?.build)
      hasher.combine(attestedApp?.id.utf8.count)
      hasher.combine(platformFacts?.android?.serials)
      hasher.combine(platformFacts?.android?.versionCode)
      hasher.combine(flags)
      hasher.combine(lastApp)
      hasher.combine(lastRefusalCode)
      hasher.combine(risk)
      return hasher.finalize()
    }
  }

  private static let places: Int = 4096
  private static let ways: Int = 4
  /// Each set has the latest first. Traits that drop out stay with their records, and are no longer shared.
  private static let recent: Mutex<[DeviceTraits?]> = Mutex([DeviceTraits?](repeating: nil, count: places))

  let values: Values

  private init(_ values: Values) { self.values = values }

  static func shared(_ values: Values) -> DeviceTraits {
    let first: Int = (values.hash &* ways) & (places - 1)
    return recent.withLock { recent in
      let known: Int? = (first..<first + ways).first { recent[$0]?.values == values }
      let traits: DeviceTraits = known.flatMap { recent[$0] } ?? DeviceTraits(values)
      for place in (first..<(known ?? first + ways - 1)).reversed() { recent.swapAt(place, place + 1) }
      recent[first] = traits
      return traits
    }
  }
}
