import SealwickWire
import Testing

/// Damages seeds in the same way on every run.
private struct Mutator {
  private static let words: [[UInt8]] = bytes(of: [
    "\r\n", "\n", "\0", " ", "\t", ":", ";", ",", "=", "\"", "\\", "/", "..", "%", "%2f", "?", "(", "[", "{", "-", "0",
    "é", "\u{301}", "4294967296", "9223372036854775807", "1e999",
  ])

  private var state: UInt64 = 0x5EA1

  /// Marsaglia's xorshift.
  private mutating func number(below limit: Int) -> Int {
    state ^= state << 13
    state ^= state >> 7
    state ^= state << 17
    return Int(state >> 1) % limit
  }

  mutating func damage(oneOf seeds: [[UInt8]]) -> [UInt8] {
    var input = seeds[number(below: seeds.count)]
    for _ in 0...number(below: 2) {
      let start = number(below: input.count + 1)
      let place = start..<min(start + number(below: 3), input.count)
      switch number(below: 8) {
      case 0: input.removeSubrange(start...)
      case 1: input.insert(contentsOf: input[number(below: input.count + 1)...].prefix(24), at: start)
      case 2: input.removeSubrange(place)
      case 3, 4: for index in place { input[index] ^= 1 << number(below: 8) }
      default: input.replaceSubrange(place, with: Self.words[number(below: Self.words.count)])
      }
    }
    return input
  }
}

struct PropertyTests {
  @Test(arguments: TargetName.allCases) func propertiesHoldForDamagedSeeds(name: TargetName) throws {
    let target = try name.make()
    let seeds = try target.seeds
    // The journal waits for the disk in every round.
    let rounds = name == .journal ? 300 : 1500
    var (mutator, accepted) = (Mutator(), 0)
    for input in seeds + (0..<rounds).map({ _ in mutator.damage(oneOf: seeds) }) {
      do { accepted += try input.isolated(target.run) ? 1 : 0 } catch {
        Issue.record("\(error), for the input \(Base64.encode(input)) in base64")
        return
      }
    }
    #expect(accepted > rounds / 50 && accepted < rounds, "the inputs must reach both outcomes")
  }

  @Test func everyConfigurationSeedIsValid() throws {
    let target = try ConfigurationTarget()
    for seed in target.seeds { #expect(try seed.isolated(target.run), "\(String(decoding: seed, as: UTF8.self))") }
  }
}
