import Checks
import FoundationEssentials
import SealwickCrypto
import SealwickWire

/// A key that is ready to verify, with all that a request needs to know of its device. It never changes; after a
/// revocation or a rotation, the next lookup gives a new record.
///
/// A gateway holds millions, so most are one allocation: the fields, then the key's ID, the device's ID, the thumbprint
/// and the device's use.
package struct KeyRecord: @unchecked Sendable {
  /// The names are stored.
  package enum Kind: String, Codable, Sendable {
    case device, issued, imported
    /// Approves one user's requests, and signs none.
    case stepUp = "step_up"
    /// From the configuration.
    case fixed
  }

  private enum Form {
    case whole, brief
    /// Brief, with the counters' name and the App Attest key's point after its other bytes.
    case folded
  }

  /// In an order that needs no padding.
  private struct Fields {
    let key: VerifyingKey
    let kind: Kind
    let isRevoked: Bool
    let expires: Bool
    let isFlagged: Bool
    var form: Form
    let platform: Platform?
    let partition: UInt8
    let expiresAt: Int
    let fingerprint: Fingerprint
    let owner: Fingerprint
    let traits: DeviceTraits?
    var extras: Extras?
    /// Where each part of the bytes ends.
    let idEnd: UInt32
    let deviceIDEnd: UInt32
    let thumbprintEnd: UInt32
    let useEnd: UInt32
  }

  /// What few records have.
  private final class Extras {
    let attestedKey: AttestedKey?
    let counter: AssertionCounter?
    let counterID: Fingerprint?
    let replacedBy: String?

    init?(
      attestedKey: AttestedKey? = nil, counter: AssertionCounter? = nil, counterID: Fingerprint? = nil,
      replacedBy: String?
    ) {
      guard attestedKey != nil || counter != nil || replacedBy != nil else { return nil }
      self.attestedKey = attestedKey
      self.counter = counter
      self.counterID = counterID
      self.replacedBy = replacedBy
    }
  }

  private static let foldedSize: UInt32 = 16 + 65

  private let storage: ManagedBuffer<Fields, UInt8>

  package var key: VerifyingKey { storage.header.key }
  package var kind: Kind { storage.header.kind }
  /// The key or its device has been revoked.
  package var isRevoked: Bool { storage.header.isRevoked }
  /// The first second in which the key no longer signs. For a replaced key, the end of the overlap.
  package var expiresAt: Int? { storage.header.expires ? storage.header.expiresAt : nil }
  package var replacedBy: String? { storage.header.extras?.replacedBy }
  /// Names the key's material, under which nonces are claimed: two IDs for one secret share it.
  package var fingerprint: Fingerprint { storage.header.fingerprint }
  /// Names the device, or else the key, for rate limits and token bindings.
  package var owner: Fingerprint { storage.header.owner }
  /// In Redis: where the key's nonces, rate limits and counters are.
  package var partition: Int { Int(storage.header.partition) }

  package var idBytes: HeldBytes { bytes(0, storage.header.idEnd) }
  /// Empty where there is no device.
  package var deviceIDBytes: HeldBytes { bytes(storage.header.idEnd, storage.header.deviceIDEnd) }
  /// This and `deviceID` allocate, which their bytes do not.
  package var id: String { idBytes.string }
  package var deviceID: String? { deviceIDBytes.isEmpty ? nil : deviceIDBytes.string }

  /// The RFC 7638 thumbprint for `cnf.jkt`: of this key, or for an issued key of its device's current key.
  package var thumbprint: Digest256? {
    bytes(storage.header.deviceIDEnd, storage.header.thumbprintEnd).withBytes { Digest256($0) }
  }

  package var use: DeviceUse? {
    guard storage.header.useEnd > storage.header.thumbprintEnd, let traits = storage.header.traits else { return nil }
    return DeviceUse(packed: bytes(storage.header.thumbprintEnd, storage.header.useEnd), traits: traits)
  }

  package var flags: [String] { storage.header.isFlagged ? storage.header.traits?.values.flags ?? [] : [] }
  package var risk: RiskLevel { storage.header.traits?.values.risk ?? .unknown }
  /// Nil where no platform has vouched for the device, or only since this key was replaced.
  package var platform: Platform? { storage.header.platform }
  /// Apple's facts.
  package var attestedApp: AttestedApp? { storage.header.traits?.values.attestedApp }
  /// Those of any other platform.
  package var platformFacts: PlatformFacts? { storage.header.traits?.values.platformFacts }

  /// Apple has attested the device, but the three members below are left out. See `KeyName.briefID`.
  package var isBrief: Bool { storage.header.form != .whole }
  package var attestedKey: AttestedKey? { storage.header.extras?.attestedKey }
  /// The embedded store's counters for `attestedKey`.
  package var counter: AssertionCounter? { storage.header.extras?.counter }
  /// In Redis: the name of those counters.
  package var counterID: Fingerprint? { storage.header.extras?.counterID }

  /// For a prefetch.
  package var address: UInt { UInt(bitPattern: ObjectIdentifier(storage)) }

  /// A key of the configuration.
  package init(fixedID id: String, key: VerifyingKey) {
    self.init(StoredKey(id: id, kind: .fixed, alg: key.algorithm.name.string, createdAt: 0), key: key)
  }

  /// The first key of a device that is not stored yet.
  package init(enrolling key: PublicKey) {
    let stored = StoredKey(
      id: key.keyID, kind: .device, alg: key.algorithm.name.string, deviceID: key.keyID, createdAt: 0)
    self.init(stored, key: .publicKey(key))
  }

  /// A brief record gets `attestedApp` in place of `attestedKey`.
  package init(
    _ stored: StoredKey, key: VerifyingKey, device: StoredDevice? = nil, attestedKey: AttestedKey? = nil,
    attestedApp: AttestedApp? = nil, counter: AssertionCounter? = nil, fingerprint: Fingerprint? = nil
  ) {
    let app: AttestedApp? = attestedKey?.app ?? attestedApp
    let attestation: StoredAttestation? = stored.unattestedSince == nil ? device?.attestation : nil
    let traits: DeviceTraits? =
      device == nil && app == nil
      ? nil
      : .shared(
        DeviceTraits.Values(
          attestedApp: app, platformFacts: attestation.flatMap(PlatformFacts.init), flags: device?.flags ?? [],
          lastApp: device?.activity?.app, lastRefusalCode: device?.activity?.refusal?.code,
          risk: RiskLevel(of: device, attestedFor: app)))
    let thumbprint: Digest256? =
      switch key {
      case .publicKey(let publicKey): publicKey.thumbprint
      case .hmac: device?.keyThumbprint.withUnsafeBytes { Digest256(Bytes($0)) }
      }
    let use: [UInt8] = device.map(DeviceUse.pack) ?? []
    let fingerprint: Fingerprint = fingerprint ?? key.materialFingerprint
    let idEnd: Int = stored.id.utf8.count
    let deviceIDEnd: Int = idEnd + (stored.deviceID?.utf8.count ?? 0)
    let thumbprintEnd: Int = deviceIDEnd + (thumbprint == nil ? 0 : MemoryLayout<Digest256>.size)
    let fields = Fields(
      key: key, kind: stored.kind, isRevoked: stored.revokedAt != nil || device?.revokedAt != nil,
      expires: stored.expiresAt != nil, isFlagged: device?.flags.isEmpty == false,
      form: app != nil && attestedKey == nil ? .brief : .whole, platform: app == nil ? attestation?.platform : .apple,
      partition: UInt8(stored.deviceID.map(Fingerprint.partition(ofDevice:)) ?? fingerprint.partition),
      expiresAt: stored.expiresAt ?? 0, fingerprint: fingerprint,
      owner: stored.deviceID.map { Fingerprint("device:", text: $0) } ?? Fingerprint("key:", text: stored.id),
      traits: traits,
      extras: Extras(
        attestedKey: attestedKey, counter: counter,
        counterID: attestedKey == nil ? nil : device?.attestation?.counterID, replacedBy: stored.replacedBy),
      idEnd: UInt32(idEnd), deviceIDEnd: UInt32(deviceIDEnd), thumbprintEnd: UInt32(thumbprintEnd),
      useEnd: UInt32(thumbprintEnd + use.count))
    storage = .create(minimumCapacity: Int(fields.useEnd)) { _ in fields }
    storage.withUnsafeMutablePointerToElements { start in
      func put(_ part: Bytes, at offset: Int) { (start + offset).initialize(from: part.start, count: part.count) }
      stored.id.withBytes { put($0, at: 0) }
      stored.deviceID?.withBytes { put($0, at: idEnd) }
      thumbprint?.withBytes { put($0, at: deviceIDEnd) }
      use.withBytes { put($0, at: thumbprintEnd) }
    }
  }

  private init(copying other: KeyRecord, as form: Form, extras: Extras?, appending more: [UInt8] = []) {
    var fields: Fields = other.storage.header
    fields.form = form
    fields.extras = extras
    let all: [UInt8] = other.bytes(0, fields.useEnd).array + more
    storage = .create(minimumCapacity: all.count) { _ in fields }
    storage.withUnsafeMutablePointerToElements { $0.initialize(from: all, count: all.count) }
  }

  /// A brief copy that can be made whole again without the store. It is for Redis, since it keeps no `counter`.
  package var folded: KeyRecord {
    guard let counterID, let point = attestedKey?.publicKey.raw, case let more = counterID.array + point,
      more.count == Self.foldedSize
    else { return self }
    return KeyRecord(copying: self, as: .folded, extras: Extras(replacedBy: replacedBy), appending: more)
  }

  /// Nil for a record that is not `folded`.
  package var unfolded: KeyRecord? {
    guard storage.header.form == .folded, let attestedApp else { return nil }
    let more: [UInt8] = bytes(storage.header.useEnd, storage.header.useEnd + Self.foldedSize).array
    guard let point = try? PublicKey(algorithm: .ecdsaP256, raw: Array(more[16...]), wasValidated: true) else {
      return nil
    }
    let extras = Extras(
      attestedKey: AttestedKey(publicKey: point, app: attestedApp), counterID: Fingerprint(array: Array(more[..<16])),
      replacedBy: replacedBy)
    return KeyRecord(copying: self, as: .whole, extras: extras)
  }

  /// `idBytes` and `deviceIDBytes`, without counting references.
  package func withIDs(_ body: (_ key: Bytes, _ device: Bytes) -> Void) {
    storage.withUnsafeMutablePointers { fields, start in
      let both = Bytes(start: start, count: Int(fields.pointee.deviceIDEnd))
      body(both.slice(upTo: Int(fields.pointee.idEnd)), both.slice(from: Int(fields.pointee.idEnd)))
    }
  }

  package func hasID(_ id: Bytes) -> Bool {
    storage.withUnsafeMutablePointers { Bytes(start: $1, count: Int($0.pointee.idEnd)) == id }
  }

  package func checkState(now: Int) throws(Refusal) {
    if isRevoked { throw .keyRevoked }
    if let expiresAt, now >= expiresAt { throw .keyExpired }
  }

  private func bytes(_ start: UInt32, _ end: UInt32) -> HeldBytes {
    storage.withUnsafeMutablePointerToElements {
      HeldBytes(owner: storage, bytes: Bytes(start: $0 + Int(start), count: Int(end - start)))
    }
  }
}

extension VerifyingKey {
  /// A MAC, not a hash of the secret, because HMAC treats some different secrets as one (RFC 2104 section 2).
  package var materialFingerprint: Fingerprint {
    switch self {
    case .hmac(let key): Fingerprint(key.mac("sealwick-key-fingerprint-v1"))
    case .publicKey(let key): Fingerprint(key.fingerprint)
    }
  }
}
