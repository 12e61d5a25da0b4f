import Foundation
import SealwickCrypto
import SealwickWire
import Testing

@testable import SealwickClient

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif
@Suite struct PinStoreTests {
  private struct Server {
    let chain: [Data]
    let pin: String

    init() throws {
      let certificate = try CertificateBuilder.selfSigned(key: .generate(.ecdsaP256), now: 1_700_000_000)
      (chain, pin) = ([Data(certificate.der)], Base64.encode(SHA256.hash(array: certificate.spki).array))
    }
  }

  private let (builtIn, listed): (Server, Server)
  private let signer: PrivateKey
  private let time: TestTime = TestTime()
  private let files: MemoryStorage = MemoryStorage()

  init() throws { (builtIn, listed, signer) = (try Server(), try Server(), try .generate(.ecdsaP256)) }

  private func launch() throws -> PinStore {
    var configuration = GatewayClient.Configuration(gateway: URL(string: "https://api.example.com")!)
    (configuration.pins, configuration.listSigningKeys) = (["api.example.com": [builtIn.pin]], [signer.publicKey.pem])
    var platform = Platform(for: configuration)
    platform.files = files
    return try PinStore(configuration: configuration, platform: platform, clock: ServerClock(source: time))
  }

  private func list(serial: Int, pins: Bool = true, enforce: Bool = true, by key: PrivateKey? = nil) throws -> Data {
    let pin = PinList.Pin(host: "api.example.com", spkiHash: listed.pin, expiresAt: time.now + 100, isPrimary: true)
    let list = PinList(
      pins: pins ? [pin] : [], issuedAt: time.now, expiresAt: time.now + 100, serial: serial, enforce: enforce)
    return Data(try list.jws(signers: [(.es256, signer.publicKey.keyID)]) { try (key ?? signer).sign(array: $1) })
  }

  /// Whether it takes the built-in key, and the listed one.
  private func matches(_ store: PinStore) -> [Bool] {
    [builtIn, listed].map { store.judge(host: "api.example.com", isValid: true, chain: $0.chain) == .matches }
  }

  @Test func aListReplacesTheBuiltInPinsUntilItExpires() throws {
    let store = try launch()
    #expect(matches(store) == [true, false])
    try store.accept(list(serial: 5))
    #expect(try matches(store) == [false, true] && matches(launch()) == [false, true])
    time.advance(101)
    time.wallOffset.update { $0 = -1000 }
    #expect(matches(store) == [true, false])
  }

  @Test func forgedOldAndExpiredListsAreRefused() throws {
    let (store, stale) = (try launch(), try list(serial: 9))
    try store.accept(list(serial: 5))
    time.advance(101)
    #expect(throws: PinList.Problem.expired) { try store.accept(stale) }
    #expect(throws: PinList.Problem.superseded) { try launch().accept(list(serial: 4, enforce: false)) }
    let forged = try list(serial: 6, enforce: false, by: .generate(.ecdsaP256))
    #expect(throws: PinList.Problem.signatureInvalid) { try store.accept(forged) }
    let cache = #"{"version":1,"document":"\#(forged.base64EncodedString())"}"#
    try files.write(Data(cache.utf8), to: "pins", access: .afterFirstUnlock)
    #expect(try matches(launch()) == [true, false])
  }

  @Test func onlyASignedOrderUnpinsAndOnlyWhileItLasts() throws {
    let store = try launch()
    try store.accept(list(serial: 1, pins: false))
    #expect(matches(store) == [true, false])
    try store.accept(list(serial: 2, enforce: false))
    #expect(store.judge(host: "api.example.com", isValid: true, chain: []) == .unpinned)
    time.advance(101)
    #expect(matches(store) == [true, false])
  }

  @Test func aPinNeverStandsInForTheSystemsValidation() throws {
    let store = try launch()
    guard case .refused = store.judge(host: "api.example.com", isValid: false, chain: builtIn.chain) else {
      throw Programs.Failure(description: "an untrusted chain was accepted")
    }
    #expect(store.judge(host: "API.example.com.", isValid: true, chain: listed.chain + builtIn.chain) == .matches)
    #expect(store.judge(host: "cdn.example.com", isValid: true, chain: listed.chain) == .unpinned)
  }

  @Test func pinsThatCouldNeverApplyOrBeReplacedAreErrors() throws {
    func store(_ host: String, signers: [PrivateKey] = [], verifiesMLDSA: Bool = true) throws -> PinStore {
      var configuration = GatewayClient.Configuration(gateway: URL(string: "https://api.example.com")!)
      (configuration.pins, configuration.listSigningKeys) = ([host: [builtIn.pin]], signers.map { $0.publicKey.pem })
      var platform = Platform(for: configuration)
      platform.verifiesMLDSA = verifiesMLDSA
      return try PinStore(configuration: configuration, platform: platform, clock: ServerClock(source: time))
    }
    for host in ["", "*.example.com", "a.example.com:443", "https://a.example.com", "bücher.example", "[::1]"] {
      #expect(throws: SealwickError.self, "\(host)") { try store(host) }
    }
    for host in ["A-1.example.com.", "192.0.2.1", "2001:db8::1"] { _ = try store(host) }
    let postQuantum = try PrivateKey.generate(.mlDSA65)
    #expect(throws: SealwickError.self) { try store("a", signers: [postQuantum], verifiesMLDSA: false) }
    _ = try store("a", signers: [postQuantum, signer], verifiesMLDSA: false)
    _ = try store("a", signers: [postQuantum])
  }

  @Test func aCacheThatCannotBeReadYetIsReadLater() throws {
    try launch().accept(list(serial: 5))
    files.isLocked.update { $0 = true }
    let store = try launch()
    #expect(matches(store) == [true, false])
    files.isLocked.update { $0 = false }
    #expect(matches(store) == [false, true])
  }
}
