import SealwickWire
import Testing

/// Inputs that once broke a property or trapped.
struct KeptInputTests {
  @Test(arguments: ["lastSeen", "nextSegment", "lostBefore", "window", "lastCreated"], [Int.min, Int.max])
  func aManifestWithAnImpossibleNumberCountsAsDamaged(member: String, value: Int) throws {
    let target = try JournalTarget()
    let manifest = String(decoding: try #require(target.seeds.last), as: UTF8.self)
    let start = try #require(manifest.firstRange(of: "\"\(member)\":")).upperBound
    let changed = "\(manifest[..<start])\(value)\(manifest[start...].drop(while: \.isNumber))"
    #expect(try Array(manifest.utf8).isolated(target.run))
    #expect(try !Array(changed.utf8).isolated(target.run))
  }
}
