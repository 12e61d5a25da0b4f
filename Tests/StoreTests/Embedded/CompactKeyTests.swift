import Foundation
import Model
import SealwickWire
import Testing

@testable import Store

@Suite(.serialized) struct CompactKeyTests {
  private static func decode(_ encoded: [UInt8]) -> CompactKey? { encoded.withBytes(CompactKey.init(encoded:)) }

  @Test func everyRecordComesBackAndNoCutOneIsRead() throws {
    var random = TableTests.Seeded()
    func text() -> String { String(repeating: "é\0k", count: .random(in: 0...40, using: &random)) }
    func time() -> Int { .random(in: .min ... .max, using: &random) >> Int.random(in: 0...63, using: &random) }
    func maybe<Value>(_ value: Value) -> Value? { Bool.random(using: &random) ? value : nil }
    for round in 0..<60 {
      let attestation = StoredAttestation(
        platform: Platform.allCases[round % Platform.allCases.count], proofID: maybe(text()), facts: Data(text().utf8))
      var device = maybe(
        StoredDevice(
          id: text(), keyID: text(), keyThumbprint: Data(text().utf8), user: maybe(text()), enrolledAt: time(),
          updatedAt: time(), revokedAt: maybe(time()), attestation: maybe(attestation),
          flags: (0..<round % 3).map { _ in text() }))
      device?.risk = maybe(DeviceRisk(isReceiptAccepted: round % 2 == 0, dueAt: maybe(time())))
      for field in [\DeviceRisk.metric, \.metricAt, \.checkedAt, \.failures] {
        device?.risk?[keyPath: field] = maybe(time())
      }
      let key = StoredKey(
        id: text(), kind: .issued, alg: text(), material: Data(text().utf8), deviceID: device?.id, user: maybe(text()),
        createdAt: time(), expiresAt: maybe(time()), revokedAt: maybe(time()), replacedBy: maybe(text()),
        issuedBy: maybe(text()))
      let compact = try CompactKey(key, device: device)
      let encoded = compact.encoded
      #expect(Self.decode(encoded) == compact)
      #expect(encoded.indices.allSatisfy { Self.decode(Array(encoded[..<$0])) == nil })
      #expect(Self.decode(encoded + [0]) == nil && Self.decode([255] + encoded.dropFirst()) == nil)
    }
  }

  @Test func aMissReadsTheCompactRowAlone() throws {
    let rig = try Rig()
    let device = try rig.newDevice()
    let issued = try rig.issue(device)
    try rig.restart {
      try rig.run("DROP TRIGGER key_changed; DROP TRIGGER device_changed")
      try rig.run("UPDATE keys SET record = ''; UPDATE devices SET record = ''")
    }
    let found = try rig.key(issued.keyID)
    #expect(found.accepts(secret: issued.secret) && found.attestedKey?.encoded == device.attestedKey?.encoded)
  }

  /// The statement is the one by which version 0.1.0 writes a device.
  @Test func aChangeByAnEarlierReleaseIsNotMissed() throws {
    let rig = try Rig()
    let ids = try (0..<2).map { _ in try rig.issue(rig.newDevice()).keyID }
    try rig.restart {
      try rig.run(
        """
        INSERT OR REPLACE INTO devices SELECT id, user, key_id, '{"revoked_at":1,' || substr(record, 2) FROM devices
        WHERE id = (SELECT device_id FROM keys WHERE id = '\(ids[0])')
        """)
    }
    #expect(try ids.map(rig.state) == [.keyRevoked, nil] && rig.emptyRows() == 2)
    rig.advance(1)
    try rig.restart()
    #expect(try ids.map(rig.state) == [.keyRevoked, nil] && rig.emptyRows() == 0)
  }

  @Test func aDamagedRecordHoldsUpNoOther() throws {
    let rig = try Rig()
    try rig.importKeys(.secret(1, id: "a"), .secret(2, id: "b"))
    #expect(try rig.emptyRows() == 0)
    try rig.run("UPDATE keys SET record = '{}' WHERE id = 'a'")
    rig.advance(1)
    #expect(try rig.emptyRows() == 0 && ["a", "b"].map(rig.state) == [.storeUnavailable, nil])
  }
}

extension Rig {
  fileprivate func run(_ sql: String) throws {
    try SQLiteConnection(path: folder + "/store.sqlite").execute(script: sql)
  }

  fileprivate func emptyRows() throws -> Int? {
    try SQLiteConnection(path: folder + "/store.sqlite")
      .all("SELECT count(*) FROM compact_keys WHERE record IS NULL") { $0.integer(0) }.first
  }
}
