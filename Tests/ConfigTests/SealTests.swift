import Config
import Foundation
import SealwickCrypto
import Testing

struct SealTests {
  private static let keys: String = "seal: {keys: [{id: a, key: seal.key}]}"

  private let fixture: Fixture
  private let key: XWing.PrivateKey

  init() throws {
    (fixture, key) = (try Fixture(), try .generate())
    try fixture.write("seal.key", Data(key.pem.utf8))
  }

  private static func route(_ options: String) -> String {
    "routes: [{path: /, upstream: api, \(options)}]\n\(keys)\n\(Fixture.credentials)"
  }

  @Test func theSettingsAreRead() throws {
    let loaded = try fixture.load(Self.route("seal: enforce, refuse_flagged: [frida_detected, pinning_failure]"))
    #expect(loaded.sealKeys.map(\.id) == ["a"] && loaded.sealKeys[0].key.publicKey.raw == key.publicKey.raw)
    #expect(loaded.routes[0].seal == .enforce && loaded.routes[0].refusedFlags == [.fridaDetected, .pinningFailure])
    let plain = try fixture.load("seal: off")
    #expect(plain.sealKeys.isEmpty && plain.routes[0].seal == .off && plain.limits.sealedBody == 4 << 20)
    #expect(try fixture.load("limits: {body_memory_total: 1MiB}").limits.sealedBody == 512 << 10)
  }

  @Test(arguments: [
    ("seal: {}", "has no `keys`"),
    ("seal: {keys: []}", "empty list"),
    ("seal: {keys: [{id: 'a b', key: seal.key}]}", "without spaces"),
    ("seal: {keys: [{id: a, key: seal.key}, {id: a, key: seal.key}]}", "the same `id`"),
    ("seal: {keys: [{id: a, key: batch.pem}]}", "keys generate --alg x-wing"),
    ("limits: {sealed_body: 33MiB}", "to 32MiB"),
    ("routes: [{path: /, upstream: api, seal: optional}]", "needs a top-level `seal`"),
    (route("seal: monitor"), "cannot be `monitor`"),
    (route("seal: enforce, signature: optional"), "stricter"),
    (route("seal: optional, signature: monitor"), "stricter"),
    (route("seal: optional, signature: {schemes: [x-signature]}"), "rfc9421"),
    (route("refuse_flagged: [frida]"), "frida_detected"),
    (route("refuse_flagged: [frida_detected], signature: off"), "no effect"),
    (route("refuse_flagged: [frida_detected], signature: {keys: [partner]}"), "no effect"),
  ])
  func aMistakeIsNamed(text: String, words: String) throws {
    let error = try #require(throws: ConfigError.self) { try fixture.load(text) }
    #expect(error.message.contains(words) && error.location.line == 1)
  }
}
