import SealwickCrypto
import SealwickWire
import Testing

@testable import Checks

/// The cases that no real sample shows.
struct SimulatedDeviceTests {
  private let now: Int = 1_800_000_000
  private let hash: Digest256 = SHA256.hash("base")
  private let root: TestRoot
  private let device: SimulatedDevice
  private let settings: AppAttestSettings

  init() throws {
    root = try TestRoot(now: now)
    device = try SimulatedDevice(appID: "TEAM.app")
    settings = AppAttestSettings(appIDs: ["TEAM.app"], environment: .development, testRoot: root.certificate)
  }

  private func enrol(data: [UInt8]? = nil, leaf: [[Int]: [UInt8]] = [:], under other: AppAttestSettings? = nil) throws
    -> AttestedKey
  {
    try device.attestation(
      of: data ?? device.attestationData, clientDataHash: hash, root: root, now: now, leafExtensions: leaf
    )
    .withBytes { try Attestation($0) }
    .verify(keyID: device.keyID.array, clientDataHash: hash.array, settings: other ?? settings, now: now)
  }

  private func check(_ header: String?, key: AttestedKey?, rules: AppRules = AppRules()) -> Result<UInt32, Refusal> {
    var scratch = ByteBuffer()
    do {
      return .success(
        try (header ?? "").withBytes { (value) throws(Refusal) in
          try Assertion.check(
            header: header == nil ? nil : value, baseHash: hash, key: key, settings: settings, rules: rules,
            scratch: &scratch)
        })
    } catch {
      return .failure(error)
    }
  }

  private func code(_ result: Result<UInt32, Refusal>) -> RefusalCode? {
    if case .failure(let refusal) = result { refusal.code } else { nil }
  }

  @Test func onlyTheConfiguredTestRootIsBelieved() throws {
    let key = try enrol()
    try key.app.judge(settings: settings, rules: AppRules())
    for other in [nil, try TestRoot(now: now).certificate] {
      let changed = AppAttestSettings(appIDs: ["TEAM.app"], environment: .any, testRoot: other)
      #expect(failedStep { try enrol(under: changed) } == "Chain")
      #expect(
        #expect(throws: Refusal.self) { try key.app.judge(settings: changed, rules: AppRules()) }?.code
          == .deviceUnattested
      )
    }
    for (app, environment) in [("TEAM.new", AppAttestSettings.Environment.any), ("TEAM.app", .production)] {
      let changed = AppAttestSettings(appIDs: [app], environment: environment, testRoot: root.certificate)
      #expect(
        #expect(throws: Refusal.self) { try key.app.judge(settings: changed, rules: AppRules()) }?.code
          == .appNotAllowed)
    }
  }

  @Test func signedButWrongAuthenticatorDataIsRefused() {
    let changes: [(Int, UInt8, String)] = [
      (32, 0x80, "Format"), (32, 0x40, "Format"), (36, 1, "Counter"), (40, 1, "Environment"), (53, 0xFF, "Format"),
      (60, 1, "Key ID"),
    ]
    for (index, bits, step) in changes {
      var data = device.attestationData
      data[index] ^= bits
      #expect(failedStep { try enrol(data: data) } == step)
    }
    let pair = (AuthenticatorData.categoryKey.string, CBOR.bytes([4, 0, 0, 0]))
    let tails: [[UInt8]] = [
      [0], [0xA0, 0xA0], [0xBF, 0xFF], [0xB8, 0], CBOR.map([pair, pair]),
      CBOR.map([("a", [0x5B] + Int.max.bigEndianBytes)]),
      CBOR.map([("a", .init(repeating: 0x81, count: 9) + [0])]),
    ]
    for tail in tails { #expect(failedStep { try enrol(data: device.attestationData + tail) } == "Format") }
    #expect(failedStep { try enrol(data: device.attestationData + CBOR.map([("new", [0xF5]), pair])) } == nil)
  }

  @Test func aMacNeedsFullSecurity() throws {
    func field(_ tag: Int, _ value: [UInt8]) -> [UInt8] {
      DER.element(.sequence, DER.element(.explicit(tag), DER.element(.octetString, value)))
    }
    let mac = [AppleExtension.system: field(1026, Array("macosx".utf8))]
    let secure = try #require(Base64.decode(AppleExtension.secureMacPolicy))
    for (policy, step) in [(secure, nil), (secure + [0], "macOS"), (nil, "macOS")] {
      var leaf = mac
      leaf[AppleExtension.accessPolicy] = policy.map { field(3, $0) }
      #expect(failedStep { try enrol(leaf: leaf) } == step)
    }
  }

  @Test func assertionsAreCheckedAgainstTheStoredKey() throws {
    let key = try #require(enrol().encoded.withBytes { AttestedKey.decode($0) })
    #expect(key.testRoot != nil)
    var phone = device
    phone.extensions = AppExtensions(category: 2, build: BuildNumber("1.10"), isFlagged: true)
    let header = try phone.assertionHeader(signatureBase: "base")
    #expect(check(header, key: key) == .success(1))
    phone = try SimulatedDevice(pem: phone.pem)
    let rules = AppRules(categories: [.testFlight], minBuild: BuildNumber("1.9"), requireExtensions: true)
    #expect(check(try phone.assertionHeader(signatureBase: "base"), key: key, rules: rules) == .success(2))
    #expect(code(check(header, key: key, rules: AppRules(categories: [.appStore]))) == .appNotAllowed)
    #expect(code(check(nil, key: key)) == .assertionMissing)
    #expect(code(check(header, key: nil)) == .deviceUnattested)
    let zero = try device.assertion(of: Array(device.attestationData.prefix(37)), clientDataHash: hash)
    let others = [try phone.assertionHeader(signatureBase: "other"), ":\(Base64.encode(zero)):"]
    for wrong in others + ["", ":", "::", String(header.dropFirst())] {
      #expect(code(check(wrong, key: key)) == .assertionInvalid)
    }
  }

  @Test func versionOneOfTheStoredFormStaysReadable() throws {
    let point = Hex.encode(device.publicKey.raw)
    let stored = try #require(Hex.decode("86015841\(point)63542e616a70726f64756374696f6e408301440000000463312e32"))
    let key = try #require(stored.withBytes { AttestedKey.decode($0) })
    #expect(key.appID == "T.a" && key.environment == .production && key.testRoot == nil && key.encoded == stored)
    #expect(key.extensions == AppExtensions(category: 4, build: BuildNumber("1.2"), isFlagged: true))
    for length in stored.indices { #expect(stored.withBytes { AttestedKey.decode($0.slice(upTo: length)) } == nil) }
  }

  @Test func rulesJudgeWhatIsStated() {
    let lenient = AppRules(categories: [.appStore], minBuild: BuildNumber("20"))
    var strict = lenient
    strict.requireExtensions = true
    let cases: [(AppExtensions?, lenient: Bool, strict: Bool)] = [
      (nil, true, false),
      (AppExtensions(category: 4, build: BuildNumber("20.0"), isFlagged: true), true, true),
      (AppExtensions(category: 4, build: BuildNumber("100"), isFlagged: false), true, false),
      (AppExtensions(category: 4, build: nil, isFlagged: true), true, false),
      (AppExtensions(category: nil, build: BuildNumber("20"), isFlagged: true), true, false),
      (AppExtensions(category: 4, build: BuildNumber("3.99"), isFlagged: true), false, false),
      (AppExtensions(category: 4, build: nil, hasUnreadableBuild: true, isFlagged: true), false, false),
      (AppExtensions(category: 3, build: BuildNumber("20"), isFlagged: false), false, false),
    ]
    for (extensions, passesLenient, passesStrict) in cases {
      #expect((failedStep { try lenient.judge(extensions) } == nil) == passesLenient)
      #expect((failedStep { try strict.judge(extensions) } == nil) == passesStrict)
      let stored = AttestedKey(
        publicKey: device.publicKey, appID: "a", environment: .production, extensions: extensions)
      #expect(stored.encoded.withBytes { AttestedKey.decode($0) }?.extensions == extensions)
    }
    #expect(["", "1.", "1b", "1.2.3.4.5", "99999999999999999999"].allSatisfy { BuildNumber(text: $0) == nil })
  }
}
