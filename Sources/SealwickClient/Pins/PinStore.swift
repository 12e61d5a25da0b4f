import Foundation
import SealwickWire

/// The pins and seal keys in force: those of the newest signed list while it is valid, else the app's own.
final class PinStore: Sendable {
  enum Decision: Equatable {
    case matches
    /// The system's validation alone decides.
    case unpinned
    case refused(reason: String)
  }

  private struct Cache: Record {
    static let name: String = "pins"
    var version: Int = 1
    let document: Data
  }

  private struct State {
    var hasReadCache: Bool = false
    /// Kept after it has expired, for its serial.
    var list: PinList?
  }

  private let builtInPins: [String: [String]]
  private let builtInSealKeys: [PinList.SealKey]
  private let signers: [ListSigningKey]
  private let platform: Platform
  private let clock: ServerClock
  private let state: Locked<State> = Locked(State())

  init(configuration: GatewayClient.Configuration, platform: Platform, clock: ServerClock) throws {
    var pins: [String: [String]] = [:]
    for (host, texts) in configuration.pins {
      let hashes = texts.compactMap(PinList.pin)
      guard !hashes.isEmpty, hashes.count == texts.count, Self.isHost(host) else {
        throw SealwickError(
          .invalidConfiguration, "pins needs a full host name with SHA-256 hashes in base64: \(host).")
      }
      pins[Origin.canonical(host: host), default: []] += hashes
    }
    builtInPins = pins
    builtInSealKeys = configuration.sealKeys.sorted { $0.key > $1.key }.map { .init(id: $0, publicKey: Array($1)) }
    signers = configuration.listSigningKeys.compactMap(ListSigningKey.init)
    guard signers.count == configuration.listSigningKeys.count else {
      throw SealwickError(.invalidConfiguration, "Each of listSigningKeys must be a P-256 or ML-DSA-65 public key.")
    }
    // Without lists, the first new server key would lock the app out, and no unpin could reach it.
    guard
      pins.isEmpty || signers.isEmpty || platform.verifiesMLDSA || signers.contains(where: { $0.algorithm == .es256 })
    else { throw SealwickError(.invalidConfiguration, "Before OS 26, listSigningKeys needs a P-256 key.") }
    self.platform = platform
    self.clock = clock
  }

  /// A wildcard, a URL or a name with a port would match no challenge, and leave its host unpinned.
  private static func isHost(_ text: String) -> Bool {
    let isIPv6 = text.filter { $0 == ":" }.count >= 2
    return !text.isEmpty
      && text.allSatisfy { character in
        character.isASCII
          && (isIPv6
            ? character.isHexDigit || ":.".contains(character)
            : character.isLetter || character.isNumber || "-._".contains(character))
      }
  }

  var isPinning: Bool { !builtInPins.isEmpty }
  var takesLists: Bool { !signers.isEmpty }

  var validList: PinList? {
    state.update { state in
      readCache(into: &state)
      return state.list.flatMap { clock.now < $0.expiresAt ? $0 : nil }
    }
  }

  var sealKey: PinList.SealKey? { validList?.sealKeys.first ?? builtInSealKeys.first }

  /// A pin narrows what the system trusts, and never widens it.
  func judge(host: String, isValid: Bool, chain: [Data]) -> Decision {
    let list = validList
    let listed = list?.hashes(for: host, now: clock.now) ?? []
    let pins = listed.isEmpty ? builtInPins[Origin.canonical(host: host)] ?? [] : listed
    guard list?.enforce != false, !pins.isEmpty else { return .unpinned }
    guard isValid else { return .refused(reason: "the system does not trust the chain") }
    let served = chain.compactMap { SubjectPublicKeyInfo.cut(from: Array($0)) }.map {
      Base64.encode(platform.cryptography.sha256($0))
    }
    if served.contains(where: pins.contains) { return .matches }
    return .refused(reason: "no pin matches the chain \(served.prefix(4).joined(separator: " "))")
  }

  /// Takes a `pins.jws` that is signed, unexpired and no older than the last.
  func accept(_ document: Data) throws {
    let list = try verified(document)
    try state.update { state in
      readCache(into: &state)
      try list.checkCurrent(now: clock.now, highestSerial: state.list?.serial ?? 0)
      guard list != state.list else { return }
      state.list = list
      // Without the file the list still serves until the app ends.
      try? platform.files.save(Cache(document: document), access: .afterFirstUnlock)
    }
  }

  private func verified(_ document: Data) throws -> PinList {
    try PinList(jws: Array(document)) { signature in
      signers.contains { $0.made(signature, cryptography: platform.cryptography) }
    }
  }

  /// The file is trusted no more than the network. Before the first unlock it cannot be read, and is tried again.
  private func readCache(into state: inout State) {
    guard !state.hasReadCache, takesLists, case .success(let cache) = Result(catching: readCacheFile) else { return }
    state.hasReadCache = true
    guard let cache, let list = try? verified(cache.document), list.serial > state.list?.serial ?? -1 else { return }
    state.list = list
  }

  private func readCacheFile() throws -> Cache? { try platform.files.load(Cache.self) }
}
