import Checks
import Model
import SealwickCrypto
import SealwickWire
import Store
import Testing

@Suite(.serialized) struct DeviceContract {
  @Test(arguments: StoreKind.allCases) func anEnrolledKeyIsFoundByEitherName(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let key = try PublicKey.random()
    let attested = try AttestedKey.random()
    let short = String(SHA256.hash(array: Array(key.raw.dropFirst())).hex.prefix(16))
    #expect(rig.state(key.keyID) == .keyUnknown && refusal { try rig.key(short, as: KeyName.shortID) } == .keyUnknown)
    let enrolled = try rig.enrol(key, attested: attested, user: "ann")
    #expect(enrolled.isNew && enrolled.isAttested && enrolled.deviceID == key.keyID)
    let record = try rig.key(short.uppercased(), as: KeyName.shortID)
    #expect(rig.state(key.keyID) == nil && record.idBytes.array == Array(key.keyID.utf8))
    #expect(try rig.store.device(record.id).device.user == "ann")
    #expect(record.attestedKey?.encoded == attested.encoded && record.thumbprint == key.thumbprint)
    #expect(refusal { try rig.key("ann", as: KeyName.user) } == .keyUnknown)
    #expect(rig.state(key.keyID + "\0") == .keyUnknown && rig.state("' OR 1 --") == .keyUnknown)
  }

  @Test(arguments: StoreKind.allCases) func enrollingAgainUpgradesOrReplaces(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let key = try PublicKey.random()
    let first = try AttestedKey.random()
    func counterPasses() throws -> Bool { rig.claim(nil, key: try rig.key(key.keyID), counter: 1).isFresh }
    #expect(try !rig.enrol(key).isAttested && rig.key(key.keyID).attestedKey == nil)
    let upgraded = try rig.enrol(key, attested: first)
    #expect(try upgraded.isAttested && !upgraded.isNew && counterPasses())
    let unchanged = Enrolled(deviceID: upgraded.deviceID, keyID: upgraded.keyID, platform: .apple, isNew: false)
    #expect(upgraded.didChange && !unchanged.didChange)
    #expect(try rig.enrol(key, attested: first) == unchanged && !counterPasses())
    #expect(try rig.enrol(key) == unchanged && !counterPasses())
    #expect(try rig.enrol(key, attested: .random()) == upgraded && counterPasses())
    #expect(refusal { try rig.enrol(.random(), attested: first) } == .attestationInvalid)
  }

  @Test(arguments: StoreKind.allCases) func aChallengeIsGoodForOneKey(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let key = try PublicKey.random()
    try rig.enrol(key, challenge: "c")
    rig.advance(599)
    try rig.restart()
    #expect(refusal { try rig.enrol(key, challenge: "c") } == nil)
    #expect(refusal { try rig.enrol(.random(), challenge: "c") } == .challengeInvalid)
    let answers = rig.race(8) { worker, _ in refusal { try worker.enrol(.random(), challenge: "d") } }
    #expect(answers.count { $0 == nil } == 1 && answers.count { $0 == .challengeInvalid } == 7)
  }

  @Test(arguments: StoreKind.allCases) func noChangeIsStoredUnheardAtAStop(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let keys = try (0..<20).map { _ in try PublicKey.random() }
    var confirmed: Set<String> = []
    var answers = 0
    let session = rig.session
    for key in keys {
      session.enrol(Enrolment(key: key, challenge: key.keyID, challengeExpiresAt: rig.time), now: rig.now) { result in
        answers += 1
        if let enrolled = try? result.get() { confirmed.insert(enrolled.deviceID) }
      }
    }
    rig.store.finishChanges()
    // The worker's last turn.
    _ = rig.session
    #expect(answers == keys.count && refusal { try rig.enrol(.random()) } == .storeUnavailable)
    var stored: Set<String> = []
    try rig.store.listDevices(DeviceFilter()) { stored.insert($0.id) }
    #expect(stored == confirmed)
  }

  @Test(arguments: StoreKind.allCases) func devicesAreListedInOrderUpToALimit(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let ids = try (0..<8).map { try rig.enrol(.random(), user: $0 < 5 ? "ann" : nil).deviceID }
    func list(_ filter: DeviceFilter) throws -> [String] {
      var found: [String] = []
      try rig.store.listDevices(filter) { found.append($0.id) }
      return found
    }
    #expect(try list(DeviceFilter()) == ids.sorted() && list(DeviceFilter(limit: 0)) == [])
    #expect(try list(DeviceFilter(user: "ann", limit: 3)) == Array(ids.prefix(5).sorted().prefix(3)))
  }

  @Test(arguments: StoreKind.allCases) func aChangeDuringAnImportIsKept(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let device = try rig.newDevice()
    let issued = try rig.issue(device).keyID
    try rig.importKeys(.secret(1, id: "imported"))
    var records: ArraySlice<BackupRecord> = []
    try rig.store.export(now: rig.now) { records.append($0) }
    func revoke() throws {
      #expect(try [issued, "imported", device.id].allSatisfy { try rig.store.revokeKey($0, now: rig.now) })
    }
    // The embedded store makes changes wait for an import.
    if kind == .embedded { try revoke() }
    let count = try rig.store.restore(secret: nil, now: rig.now) {
      if records.isEmpty, kind != .embedded { try revoke() }
      return records.popFirst()
    }
    #expect(count.added == 0 && [issued, "imported", device.id].map(rig.state).allSatisfy { $0 == .keyRevoked })
    #expect(try rig.store.device(device.id).keys.last?.revokedAt != nil)
  }

  @Test(arguments: StoreKind.allCases) func aDeviceHoldsFourHMACKeys(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let device = try rig.newDevice()
    let issued = try (0..<10).map { _ in
      let key = try rig.issue(device)
      #expect(try rig.key(key.keyID).accepts(secret: key.secret))
      return key.keyID
    }
    let expected: [RefusalCode?] = [.keyUnknown, .keyUnknown] + Array(repeating: .keyExpired, count: 4)
    #expect(issued.map(rig.state) == expected + [nil, nil, nil, nil])
    let newest = try rig.key(issued[9])
    #expect(newest.deviceID == device.id && newest.thumbprint == device.thumbprint)
    #expect(
      refusal { try rig.issue(newest) } == .keyNotAllowed && refusal { try rig.issue(.partner) } == .keyNotAllowed)
    #expect(refusal { try rig.rotate(newest, to: .random()) } == .keyNotAllowed)
    rig.advance(IssuedKey.defaultLifetime)
    #expect(rig.state(issued[9]) == .keyExpired && rig.state(device.id) == nil)
  }

  @Test(arguments: StoreKind.allCases) func rotationOverlapsForADay(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let first = try PublicKey.random()
    let second = try PublicKey.random()
    let old = try rig.key(rig.enrol(first).keyID)
    let issued = try rig.issue(old).keyID
    #expect(
      try refusal { try rig.rotate(old, to: first) } == .keyNotAllowed && rig.rotate(old, to: second) == second.keyID)
    let new = try rig.key(second.keyID)
    #expect(try new.deviceID == old.id && rig.enrol(second).deviceID == old.id)
    #expect(refusal { try rig.rotate(rig.newDevice(), to: second) } == .keyNotAllowed)
    let later = try rig.issue(new).keyID
    rig.advance(86399)
    #expect(try rig.rotate(old, to: second) == second.keyID && rig.state(old.id) == nil && rig.state(issued) == nil)
    let others = [
      refusal { try rig.rotate(old, to: .random()) }, refusal { try rig.issue(old) }, refusal { try rig.enrol(first) },
      refusal { try rig.complete { rig.session.revokeDevice(signer: old, now: rig.now, completion: $0) } },
    ]
    #expect(others.allSatisfy { $0 == .keyNotAllowed })
    rig.advance(1)
    #expect([old.id, issued, new.id, later].map(rig.state) == [.keyExpired, .keyExpired, nil, nil])
    #expect(refusal { try rig.rotate(old, to: second) } == .keyExpired)
  }

  @Test(arguments: StoreKind.allCases) func aRevokedDeviceStaysRevoked(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let key = try PublicKey.random()
    let device = try rig.key(rig.enrol(key).keyID)
    let issued = try rig.key(rig.issue(device).keyID)
    try rig.complete { rig.session.revokeDevice(signer: device, now: rig.now, completion: $0) }
    #expect(rig.state(device.id) == .keyRevoked && rig.state(issued.id) == .keyRevoked)
    #expect(refusal { try rig.enrol(key, attested: .random()) } == .keyRevoked)
    #expect(refusal { try rig.issue(device) } == .keyRevoked)
    #expect(try !rig.store.revokeDevice(issued.id, now: rig.now))
    #expect(#expect(throws: StoreError.self) { try rig.store.revokeDevice("nobody", now: rig.now) }?.kind == .notFound)
  }

  @Test(arguments: StoreKind.allCases) func revokingAKeyTakesWhatItObtained(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let old = try rig.newDevice()
    let early = try rig.issue(old).keyID
    let new = try rig.rotate(old, to: .random())
    let late = try rig.issue(rig.key(new)).keyID
    #expect(try rig.store.revokeKey(old.id, now: rig.now) && !rig.store.revokeKey(old.id, now: rig.now))
    #expect([old.id, early, new, late].map(rig.state) == [.keyRevoked, .keyRevoked, nil, nil])
    #expect(try rig.store.revokeKey(new, now: rig.now) && rig.state(late) == .keyRevoked)
  }

  @Test(arguments: StoreKind.allCases) func noLookupAfterARevocationSeesTheOldRecord(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let store: any Store = rig.store
    for _ in 0..<20 {
      let id = try rig.enrol(.random()).keyID
      let states = rig.race(4) { worker, index in
        if index > 0 { _ = worker.state(id) }
        _ = try? store.revokeDevice(id, now: worker.now)
        return worker.state(id)
      }
      #expect(states == Array(repeating: .keyRevoked, count: 4))
    }
  }

  @Test(arguments: StoreKind.allCases) func importedKeysAreFoundByUser(kind: StoreKind) throws {
    let rig = try Rig(kind)
    func annSigns(with byte: UInt8) throws -> Bool {
      try rig.key("ann", as: KeyName.user).accepts(secret: Array(repeating: byte, count: 32))
    }
    #expect(refusal { try annSigns(with: 1) } == .keyUnknown)
    #expect(try rig.importKeys(.secret(1, user: "ann")).added == 1 && annSigns(with: 1))
    let again = try rig.importKeys(.secret(1, user: "ann"), .secret(2, id: "new", user: "ann"))
    #expect(try again.added == 1 && again.existing == 1 && annSigns(with: 2))
    #expect(try rig.store.revokeKey("new", now: rig.now) && annSigns(with: 1))
    try rig.importKeys(.secret(2, id: "new", user: "ann"))
    #expect(rig.state("new") == .keyRevoked)
    let bad: [ImportedKey] = [
      .secret(3, id: "new", user: "ann"), .secret(2, id: "new", user: "bob"), .secret(3), .secret(3, id: "a\r\nb"),
      ImportedKey(id: "short", user: nil, algorithm: .hmacSHA256, material: [1]),
      ImportedKey(id: nil, user: nil, algorithm: .ecdsaP256, material: Array(repeating: 4, count: 65)),
    ]
    for key in bad {
      #expect(#expect(throws: StoreError.self) { try rig.importKeys(.secret(9, id: "good"), key) }?.kind == .invalid)
    }
    #expect(rig.state("good") == .keyUnknown)
  }

  @Test(arguments: StoreKind.allCases) func anImportedPublicKeyCanEnrolUnlessRevoked(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let kept = try PublicKey.random()
    let revoked = try PublicKey.random()
    for key in [kept, revoked] {
      try rig.importKeys(ImportedKey(id: nil, user: "ann", algorithm: .ecdsaP256, material: key.spki))
    }
    #expect(try rig.store.revokeKey(revoked.keyID, now: rig.now) && refusal { try rig.enrol(revoked) } == .keyRevoked)
    #expect(try rig.key(kept.keyID).kind == .imported && rig.enrol(kept).isNew)
    #expect(try rig.key("ann", as: KeyName.user).deviceID == kept.keyID)
  }

  @Test(arguments: StoreKind.allCases, StoreKind.allCases)
  func aBackupMovesEverything(from: StoreKind, to: StoreKind) throws {
    let secret = SecureRandom.bytes(32)
    let old = try Rig(from) { $0.settings.secret = secret }
    let new = try Rig(to)
    let device = try old.newDevice()
    let gone = try old.newDevice()
    let attested = try AttestedKey.random()
    let issued = try old.issue(device)
    try old.enrol(.random(), attested: attested)
    #expect(try old.store.revokeDevice(gone.id, now: old.now) && old.store.revokeTokens(.session("s")))
    #expect(old.claim("n", key: device, counter: 7).isFresh && old.standing(.named("t"), device) == .boundToPresenter)
    var lines = [try BackupFormat.header(now: old.time, version: old.store.format())]
    try old.store.export(now: old.now) { lines.append(try BackupFormat.line(for: $0)) }
    lines.append(try BackupFormat.trailer(records: lines.count - 1))
    func restore(_ lines: [[UInt8]], secret: [UInt8]?) throws -> ImportCount {
      var reader = BackupFormat.Reader()
      var rest = lines[...]
      return try new.store.restore(secret: secret, now: new.now) { try reader.next { rest.popFirst() } }
    }

    new.advance(5)
    #expect(throws: StoreError.self) { try restore(lines, secret: nil) }
    for index in lines.indices {
      #expect(throws: StoreError.self) { try restore(Array(lines[..<index] + lines[(index + 1)...]), secret: secret) }
    }
    #expect(new.state(device.id) == .keyUnknown && new.store.statistics.floor == 0)

    #expect(try restore(lines, secret: secret).added == lines.count - 2)
    let moved = try new.key(issued.keyID)
    #expect(moved.accepts(secret: issued.secret) && new.state(gone.id) == .keyRevoked)
    #expect(new.claim("n", key: device, created: Rig.start) == .replayUnknown)
    #expect(
      new.claim("m", key: moved, counter: 7) == .assertionReplayed && new.claim("o", key: moved, counter: 6).isFresh)
    #expect(new.standing(.named("t"), moved) == .boundToPresenter && new.standing(.named("t")) == .boundElsewhere)
    #expect(new.standing(.named("u", sid: "s")) == .revoked)
    #expect(refusal { try new.enrol(.random(), attested: attested) } == .attestationInvalid)
    #expect(try new.store.revokeDevice(device.id, now: new.now) && restore(lines, secret: secret).added == 0)
    #expect(new.state(device.id) == .keyRevoked)
  }
}
