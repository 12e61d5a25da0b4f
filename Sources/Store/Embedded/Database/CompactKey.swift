import FoundationEssentials
import Model
import SealwickWire

/// A key and its device in one row, which a cache miss reads without JSON.
///
/// The first byte is the version. Each field is its length plus one, or 0 if it is absent, and then its bytes. Lengths
/// and times are unsigned LEB128.
struct CompactKey: Equatable {
  private struct Unreadable: Error {}

  private struct Writer {
    var output: [UInt8] = [version]

    mutating func add(number: UInt) {
      var rest = number
      while rest >= 0x80 {
        output.append(UInt8(truncatingIfNeeded: rest) | 0x80)
        rest >>= 7
      }
      output.append(UInt8(rest))
    }

    mutating func add(bytes: (some Collection<UInt8>)?) {
      add(number: bytes.map { UInt($0.count) + 1 } ?? 0)
      if let bytes { output += bytes }
    }

    mutating func add(_ text: String?) { add(bytes: text?.utf8) }

    mutating func add(_ time: Int?) {
      add(number: time == nil ? 0 : 1)
      if let time { add(number: UInt(bitPattern: time)) }
    }
  }

  private struct Reader {
    var rest: Bytes

    mutating func number() throws -> UInt {
      var value: UInt = 0
      for shift in stride(from: 0, to: 64, by: 7) {
        let byte = try required(rest.first)
        rest = rest.slice(from: 1)
        value |= UInt(byte & 0x7F) << shift
        if byte < 0x80 { return value }
      }
      throw Unreadable()
    }

    mutating func bytes() throws -> Bytes? {
      let length = try number()
      guard length > 0 else { return nil }
      guard length - 1 <= rest.count else { throw Unreadable() }
      defer { rest = rest.slice(from: Int(length - 1)) }
      return rest.slice(upTo: Int(length - 1))
    }

    mutating func data() throws -> Data {
      let bytes: Bytes = try required(bytes())
      return Data(bytes: bytes.start, count: bytes.count)
    }

    mutating func text() throws -> String? { try bytes()?.string }
    mutating func time() throws -> Int? { try number() == 0 ? nil : Int(bitPattern: try number()) }
  }

  private static let version: UInt8 = 3

  let key: StoredKey
  let device: StoredDevice?

  init(_ key: StoredKey, device: StoredDevice?) throws {
    guard device?.id == key.deviceID else { throw StoreError(.fault, "the device of the key \(key.id) is missing") }
    self.key = key
    self.device = device
  }

  /// Nil if it is damaged or of another version.
  init?(encoded: Bytes) {
    guard encoded.first == Self.version else { return nil }
    var reader = Reader(rest: encoded.slice(from: 1))
    do {
      key = try Self.readKey(&reader)
      device = try key.deviceID.map { try Self.readDevice($0, &reader) }
    } catch {
      return nil
    }
    guard reader.rest.isEmpty else { return nil }
  }

  var encoded: [UInt8] {
    var writer = Writer()
    for text in [key.id, key.kind.rawValue, key.alg] { writer.add(text) }
    writer.add(bytes: key.material)
    for text in [key.deviceID, key.user] { writer.add(text) }
    for time in [key.createdAt, key.expiresAt, key.revokedAt] { writer.add(time) }
    for text in [key.replacedBy, key.issuedBy, key.issuer] { writer.add(text) }
    writer.add(key.unattestedSince)
    guard let device else { return writer.output }
    writer.add(device.keyID)
    writer.add(bytes: device.keyThumbprint)
    writer.add(device.user)
    for time in [device.enrolledAt, device.updatedAt, device.revokedAt] { writer.add(time) }
    writer.add(device.issuer)
    writer.add(device.attestation?.platform.rawValue)
    if let attestation = device.attestation {
      writer.add(attestation.proofID)
      writer.add(bytes: attestation.facts)
    }
    for flag in device.flags + [nil] { writer.add(flag) }
    Self.write(useOf: device, to: &writer)
    writer.add(number: device.risk == nil ? 0 : 1)
    if let risk = device.risk { Self.write(risk, to: &writer) }
    return writer.output
  }

  private static func write(_ risk: DeviceRisk, to writer: inout Writer) {
    writer.add(number: risk.isReceiptAccepted ? 1 : 0)
    for number in [risk.dueAt, risk.metric, risk.metricAt, risk.checkedAt, risk.failures] { writer.add(number) }
  }

  private static func readRisk(_ reader: inout Reader) throws -> DeviceRisk {
    var risk = try DeviceRisk(isReceiptAccepted: reader.number() == 1, dueAt: reader.time())
    risk.metric = try reader.time()
    risk.metricAt = try reader.time()
    risk.checkedAt = try reader.time()
    risk.failures = try reader.time()
    return risk
  }

  private static func write(useOf device: StoredDevice, to writer: inout Writer) {
    for link in device.users ?? [] {
      for text in [link.user.name, link.user.issuer] { writer.add(text) }
      for time in [link.linkedAt, link.barredAt] { writer.add(time) }
    }
    writer.add(nil as String?)
    writer.add(number: device.activity == nil ? 0 : 1)
    guard let activity = device.activity else { return }
    writer.add(activity.seenAt)
    writer.add(activity.app)
    writer.add(activity.appChanges)
    writer.add(activity.refusal?.code)
    guard let refusal = activity.refusal else { return }
    writer.add(refusal.time)
    writer.add(refusal.requestID)
  }

  private static func read(useOf device: inout StoredDevice, _ reader: inout Reader) throws {
    var links: [UserLink] = []
    while let name = try reader.text() {
      links.append(
        try UserLink(UserName(name, issuer: reader.text()), linkedAt: required(reader.time()), barredAt: reader.time()))
    }
    device.users = links.isEmpty ? nil : links
    guard try reader.number() == 1 else { return }
    device.activity = try DeviceActivity(seenAt: reader.time(), app: reader.text(), appChanges: reader.time())
    guard let code = try reader.text() else { return }
    device.activity?.refusal = try .init(code: code, time: required(reader.time()), requestID: required(reader.text()))
  }

  private static func readKey(_ reader: inout Reader) throws -> StoredKey {
    var key = try StoredKey(
      id: required(reader.text()), kind: required(reader.text().flatMap(KeyRecord.Kind.init)),
      alg: required(reader.text()), material: reader.data(), deviceID: reader.text(), user: reader.text(),
      createdAt: required(reader.time()), expiresAt: reader.time(), revokedAt: reader.time(), replacedBy: reader.text(),
      issuedBy: reader.text())
    key.issuer = try reader.text()
    key.unattestedSince = try reader.time()
    return key
  }

  private static func readDevice(_ id: String, _ reader: inout Reader) throws -> StoredDevice {
    var device = try StoredDevice(
      id: id, keyID: required(reader.text()), keyThumbprint: reader.data(), user: reader.text(),
      enrolledAt: required(reader.time()), updatedAt: required(reader.time()), revokedAt: reader.time())
    device.issuer = try reader.text()
    if let platform = try reader.text() {
      device.attestation = try StoredAttestation(
        platform: required(Platform(rawValue: platform)), proofID: reader.text(), facts: reader.data())
    }
    while let flag = try reader.text() { device.flags.append(flag) }
    try read(useOf: &device, &reader)
    if try reader.number() == 1 { device.risk = try readRisk(&reader) }
    return device
  }

  private static func required<Value>(_ value: Value?) throws -> Value {
    guard let value else { throw Unreadable() }
    return value
  }
}
