import Checks
import Foundation
import Model
import Net
import SealwickCrypto
import SealwickWire
import Testing

@testable import Store

private let ada = UserName("ada")
private let bob = UserName("bob")
private let day = 86400

@Suite(.serialized) struct UserContract {
  @Test(arguments: StoreKind.allCases) func aDeviceBelongsToItsEnrollerAndToWhoeverUsesIt(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let enrolled = try rig.enrol(.random(), user: "ada").deviceID
    try rig.track()
    let used = try rig.newDevice()
    let issued = try rig.issue(used).keyID
    #expect(try rig.key(issued).use == nil)
    #expect([rig.link(ada, used.id), rig.link(ada, used.id), rig.link(bob, used.id)] == [.linked, .allowed, .linked])
    try rig.restart()
    #expect(try rig.devices(of: ada) == [enrolled, used.id].sorted() && rig.devices(of: bob) == [used.id])
    #expect(try rig.key(issued).use?.tie(to: bob.fingerprint) == .linked)
    var listed: [String] = []
    try rig.store.listDevices(DeviceFilter(user: "ada")) { listed.append($0.id) }
    #expect(listed == [enrolled, used.id].sorted())
    #expect(try rig.store.users.find(UserName("Ada")) == nil)
  }

  @Test(arguments: StoreKind.allCases) func twoSpellingsAreTwoUsers(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let device = try rig.newDevice()
    #expect(
      [rig.link(UserName("\u{E9}"), device.id), rig.link(UserName("e\u{301}"), device.id)] == [.linked, .linked])
    #expect(try rig.store.users.erase(UserName("\u{E9}"), now: rig.now).erasedDevices.isEmpty)
    #expect(try rig.devices(of: UserName("e\u{301}")) == [device.id])
  }

  @Test(arguments: StoreKind.allCases) func maxDevicesCountsUnrevokedDevicesOfTheLastMonth(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let ids = try (0..<6).map { _ in try rig.newDevice(attested: false).id }
    #expect(ids[..<3].map { rig.link(ada, $0, max: 2) } == [.linked, .linked, .tooManyDevices])
    #expect(rig.link(ada, ids[0], max: 1) == .allowed && rig.link(bob, ids[2], max: 2) == .linked)
    #expect(try rig.store.users.unlink(device: ids[0], from: ada, now: rig.now))
    #expect(try !rig.store.users.unlink(device: ids[0], from: ada, now: rig.now))
    #expect(ids[2...3].map { rig.link(ada, $0, max: 2) } == [.linked, .tooManyDevices])
    #expect(try rig.store.revokeDevice(ids[1], now: rig.now))
    #expect(ids[3...4].map { rig.link(ada, $0, max: 2) } == [.linked, .tooManyDevices])
    rig.advance(30 * day - 1)
    try rig.store.users.upkeep.note([ids[3]: DeviceActivity(seenAt: rig.time)])
    #expect(rig.link(ada, ids[4], max: 2) == .tooManyDevices)
    rig.advance(3601)
    #expect(ids[4...5].map { rig.link(ada, $0, max: 2) } == [.linked, .tooManyDevices])
  }

  @Test(arguments: StoreKind.allCases) func linksAndEnrolmentsAtOnceKeepToTheLimit(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let ids = try (0..<6).map { _ in try rig.newDevice(attested: false).id }
    let won = rig.race(12) { worker, index in
      index < 6
        ? worker.link(ada, ids[index], max: 3) == .linked : (try? worker.enrol(.random(), for: ada, max: 3)) != nil
    }
    #expect(try won.count { $0 } == 3 && rig.devices(of: ada).count == 3)
    #expect(rig.link(ada, "absent", max: 3, isTrial: true) == .tooManyDevices)
    #expect(try rig.link(bob, ids[0], max: 1, isTrial: true) == .allowed && rig.store.users.find(bob) == nil)
  }

  @Test(arguments: StoreKind.allCases) func aFreezeHoldsEveryTokenUntilItIsLifted(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let token = TokenIdentity.named("t", user: "ada")
    #expect(rig.standing(token, .partner) == .boundToPresenter)
    #expect(try rig.store.users.setFrozen(true, ada) && !rig.store.users.setFrozen(true, ada))
    #expect(rig.standing(token, .partner) == .frozen(isBoundElsewhere: false))
    #expect(rig.standing(token) == .frozen(isBoundElsewhere: true))
    #expect(rig.standing(.named("u", user: "bob")) == .unbound)
    if kind == .embedded { try rig.crash() } else { try rig.restart() }
    #expect(try rig.standing(.named("v", user: "ada")) == .frozen(isBoundElsewhere: false) && rig.store.format() == 2)
    #expect(try rig.store.users.find(ada)?.isFrozen == true && rig.store.users.setFrozen(false, ada))
    #expect(try rig.standing(token, .partner) == .boundToPresenter && rig.store.users.find(ada) == nil)
  }

  @Test(arguments: StoreKind.allCases) func revokingAUserBarsASharedDevice(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let own = try rig.enrol(.random(), for: ada)
    let shared = try rig.enrol(.random(), for: ada)
    #expect(rig.link(bob, shared) == .linked)
    let expected = UserRevocation(hasRevokedTokens: true, revokedDevices: [own], barredDevices: [shared])
    #expect(try rig.store.users.revoke(ada, now: rig.now) == expected)
    #expect(try rig.store.users.revoke(ada, now: rig.now) == UserRevocation())
    #expect(rig.state(own) == .keyRevoked && rig.state(shared) == nil)
    #expect(try [ada, bob].map { try rig.key(shared).use?.tie(to: $0.fingerprint) } == [.barred, .linked])
    #expect(rig.standing(.named("t", user: "ada")) == .revoked)
    #expect(try rig.store.users.unlink(device: shared, from: ada, now: rig.now) && rig.link(ada, shared) == .barred)
    #expect(try rig.store.users.revoke(bob, now: rig.now).revokedDevices == [shared])
  }

  @Test(arguments: StoreKind.allCases) func anErasureLeavesNoTraceAndLiftsNothing(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let user = UserName("ada.lovelace@example.com")
    let (first, second, flagged) = try (PublicKey.random(), PublicKey.random(), PublicKey.random())
    let proofs = try [AttestedKey.random(), .random()]
    for proof in proofs { try rig.enrol(first, attested: proof, user: user.name) }
    #expect(try rig.claim("n", key: rig.key(first.keyID), counter: 5).isFresh)
    try rig.rotate(rig.key(first.keyID), to: second)
    let issued = try rig.issue(rig.key(second.keyID)).keyID
    try rig.importKeys(.secret(1, id: "imported-key", user: user.name))
    try rig.track()
    let shared = try rig.enrol(.random(), for: user)
    #expect(try rig.link(bob, shared) == .linked && rig.store.revokeKey("imported-key", now: rig.now))
    _ = try rig.store.users.revoke(user, now: rig.now)
    try rig.enrol(flagged, for: user)
    let signer = try rig.key(flagged.keyID)
    #expect(
      try rig.complete { rig.session.flagDevice(signer: signer, as: .fridaDetected, now: rig.now, completion: $0) })
    #expect(try rig.store.users.setFrozen(true, user))
    let texts = [user.name, first.keyID, second.keyID, flagged.keyID, issued, "imported-key"]
    let traces = (texts + proofs.compactMap { StoredAttestation($0).proofID }).map { Data($0.utf8) }
    #expect(try traces.allSatisfy(rig.storedBytes().contains))

    #expect(try rig.store.users.erase(user, now: rig.now).erasedDevices == [first.keyID, flagged.keyID].sorted())
    let left = try rig.storedBytes()
    #expect(traces.filter(left.contains).map { String(decoding: $0, as: UTF8.self) } == [])
    #expect(try rig.store.users.find(user) == nil && rig.store.users.erase(user, now: rig.now) == UserErasure())
    let backup = try rig.backup()
    #expect(!backup.contains { if case .revocation = $0 { true } else if case .counter = $0 { true } else { false } })

    let moved = try Rig(kind == .embedded ? .redis : .embedded)
    #expect(try moved.store.users.setFrozen(true, UserName("eve")))
    try moved.restore(backup, from: rig)
    try rig.restart()
    for rig in [rig, moved] {
      #expect(rig.state(issued) == .keyUnknown && rig.state(shared) == nil && rig.link(user, shared) == .barred)
      #expect([first, second].map { key in refusal { try rig.enrol(key) } } == [.keyRevoked, .keyRevoked])
      #expect(refusal { try rig.enrol(.random(), attested: proofs[0]) } == .keyRevoked)
      #expect(refusal { try rig.rotate(rig.newDevice(), to: second) } == .keyNotAllowed)
      #expect(try rig.key(rig.enrol(flagged).keyID).flags == ["frida_detected"])
      try rig.importKeys(.secret(1, id: "imported-key"))
      #expect(rig.state("imported-key") == .keyRevoked && rig.standing(.named("old", user: user.name)) == .revoked)
      let later = TokenIdentity.named("new", user: user.name, issuedAt: Rig.start + 1)
      #expect(rig.standing(later) == .frozen(isBoundElsewhere: false))
      #expect(try rig.store.users.setFrozen(false, user) && rig.standing(later) == .unbound)
      #expect(try rig.devices(of: bob) == [shared])
    }
  }

  @Test(arguments: StoreKind.allCases) func aLateLinkOfAnErasedDeviceHoldsNoPlace(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let erased = try rig.enrol(.random(), for: ada)
    _ = try rig.store.users.erase(ada, now: rig.now)
    #expect(rig.link(bob, erased, max: 1) == .allowed)
    #expect(try rig.link(bob, rig.newDevice(attested: false).id, max: 1) == .linked)
  }

  @Test(arguments: StoreKind.allCases) func anOlderBackupUndoesNoRevocationOfAnErasedUser(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let own = try rig.enrol(.random(), for: ada)
    let backup = try rig.backup()
    _ = try rig.store.users.revoke(ada, now: rig.now)
    _ = try rig.store.users.erase(ada, now: rig.now)
    try rig.restore(backup, from: rig)
    #expect(try rig.state(own) == .keyRevoked && rig.devices(of: ada) == [own])
  }

  @Test(arguments: StoreKind.allCases) func idlenessCountsOnlyWhileUsersAreTracked(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let ids = try (0..<3).map { _ in try rig.enrol(.random(), user: "ada").deviceID }
    func sweep(after days: Int) throws -> Set<String> {
      rig.advance(days * day)
      var erased: Set<String> = []
      try rig.store.users.upkeep.eraseDevices(idleFor: 10 * day, now: rig.time) { erased.formUnion($0) }
      return erased
    }
    #expect(try sweep(after: 20).isEmpty)
    try rig.track()
    #expect(try sweep(after: 9).isEmpty)
    try rig.store.users.upkeep.setTracking(false, now: rig.time)
    try rig.track()
    #expect(try sweep(after: 9).isEmpty)
    try rig.store.users.upkeep.note([ids[0]: DeviceActivity(seenAt: rig.time)])
    #expect(try sweep(after: 1) == Set(ids[1...]) && rig.devices(of: ada) == [ids[0]])
    #expect(try sweep(after: 10) == [ids[0]] && rig.store.users.find(ada) == nil)
  }

  @Test(arguments: StoreKind.allCases) func activityIsKeptToTheHour(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let id = try rig.newDevice().id
    let refused = DeviceActivity.Refused(code: "key_revoked", time: rig.time, requestID: "r")
    for version in 1...6 {
      try rig.store.users.upkeep.note([
        id: DeviceActivity(seenAt: rig.time + 70, app: "Bank/\(version)"), "gone": .init(),
      ])
    }
    try rig.store.users.upkeep.note([id: DeviceActivity(refusal: refused)])
    let activity = try #require(rig.key(id).use?.activity)
    var expected = DeviceActivity(seenAt: rig.time, app: "Bank/4", appChanges: 4, refusal: refused)
    #expect(try rig.store.device(id).device.activity == expected)
    expected.refusal = DeviceActivity.Refused(code: refused.code, time: refused.time, requestID: "")
    #expect(activity == expected)
    #expect(!activity.lacks(useAt: rig.time + 3599, app: "Other") && activity.lacks(useAt: rig.time + 3600, app: ""))
    #expect([9, 10].map { activity.lacks(refusal: "key_revoked", at: rig.time + $0) } == [false, true])
  }

  @Test func aFurtherUserDisplacesTheEarliest() {
    var device = StoredDevice(id: "d", keyID: "d", keyThumbprint: Data(), user: "ada", enrolledAt: 1, updatedAt: 1)
    for number in 1...UserRules.mostUsersOfADevice { UserRules.link(UserName("\(number)"), to: &device, now: 2) }
    #expect(device.links.count == UserRules.mostUsersOfADevice && device.link(to: ada) == nil)
  }

  @Test(arguments: [StoreKind.redis, .cluster]) func anotherGatewayFollows(kind: StoreKind) throws {
    let rig = try Rig(kind).track()
    let other = try Rig(joining: rig)
    let token = TokenIdentity.named("t", user: "ada")
    let id = try rig.enrol(.random(), for: ada)
    #expect(other.standing(token, .partner) == .boundToPresenter && other.state(id) == nil)
    for isFrozen in [true, false] {
      #expect(try rig.store.users.setFrozen(isFrozen, ada))
      try other.redis?.checkGuards()
      #expect(other.standing(token, .partner) == (isFrozen ? .frozen(isBoundElsewhere: false) : .boundToPresenter))
    }
    #expect(try rig.store.users.erase(ada, now: rig.now).didChange)
    try other.redis?.checkGuards()
    #expect(other.state(id) == .keyUnknown)
  }

  @Test func whatAnEarlierReleaseEnrolledIsFoundAndAnInterruptedErasureIsFinished() throws {
    let rig = try Rig(.redis)
    let key = try PublicKey.random()
    for _ in 0..<2 { try rig.enrol(key, attested: .random(), user: "ada") }
    let records = try #require(rig.redis).makeRecords()
    try records.update([.places(of: ada)]) { $0.removeAll() }
    try records.update([.device(key.keyID)]) { for id in $0.proofIDs { $0["proof:" + id] = nil } }
    #expect(try rig.devices(of: ada) == [key.keyID] && rig.store.format() == 1)
    try rig.store.users.upkeep.prepare()
    let proofs = try rig.store.users.receipts(ofDevice: key.keyID).map(\.proofID)
    #expect(try rig.devices(of: ada) == [key.keyID] && proofs.count == 2)
    let erasure = DeviceErasure(state: try rig.store.device(key.keyID), proofIDs: proofs)
    try records.update([.device(key.keyID)]) { try DeviceEraser.begin(erasure, in: &$0) }
    _ = try rig.store.users.erase(ada, now: rig.now)
    #expect(try !rig.storedBytes().contains(Data(key.keyID.utf8)))
  }

  /// With `secure_delete` alone, some of these rows stay in the file.
  @Test func noCopyOfADeletedRowStaysInTheDatabaseFile() throws {
    let rig = try Rig()
    let ids = (0..<12000).map { "ID" + SHA256.hash(text: "\($0)").hex.prefix(30) }
    try #require(rig.embedded).writer.wait { database in
      let connection = database.connection
      try connection.execute(script: "CREATE TABLE t (id TEXT PRIMARY KEY, record TEXT)")
      try connection.transaction {
        for (index, id) in (ids + ids).enumerated() {
          let record = String(repeating: id, count: 1 + index * 7 % 23)
          try connection.run("INSERT OR REPLACE INTO t VALUES (?, ?)", .text(id), .text(record))
        }
        for id in ids.prefix(4000) { try connection.run("DELETE FROM t WHERE id = ?", .text(id)) }
      }
      #expect(try connection.all("PRAGMA wal_checkpoint(TRUNCATE)") { $0.integer(0) } == [0])
    }
    try rig.restart()
    let found = try rig.storedBytes().withUnsafeBytes { bytes in
      var found: Set<String> = []
      var next = bytes.baseAddress!
      let end = next + bytes.count - 32
      while next < end, let hit = memchr(next, 0x49, end - next) {
        found.insert(String(decoding: UnsafeRawBufferPointer(start: hit, count: 32), as: UTF8.self))
        next = UnsafeRawPointer(hit) + 1
      }
      return found
    }
    #expect(found.intersection(ids.prefix(4000)).isEmpty && found.isSuperset(of: ids.dropFirst(4000)))
    let check = try rig.embedded?.read { try $0.connection.all("PRAGMA integrity_check") { $0.text(0) } }
    #expect(check == ["ok"])
  }
}

extension Data {
  fileprivate func contains(_ part: Data) -> Bool { range(of: part) != nil }
}

extension Rig {
  @discardableResult fileprivate func track() throws -> Rig {
    try store.users.upkeep.setTracking(true, now: time)
    try store.users.upkeep.prepare()
    return self
  }

  fileprivate func link(_ user: UserName, _ device: String, max: Int? = nil, isTrial: Bool = false) -> LinkAnswer? {
    var answer: LinkAnswer?
    session.link(LinkRequest(user: user, deviceID: device, maxDevices: max, isTrial: isTrial), now: now) { answer = $0 }
    return wait { answer }
  }

  @discardableResult fileprivate func enrol(_ key: PublicKey, for user: UserName, max: Int? = nil) throws -> String {
    var request = Enrolment(key: key, challenge: UUID().uuidString, challengeExpiresAt: time + 600, user: user.name)
    request.users = UserSettings(maxDevices: max)
    return try complete { session.enrol(request, now: now, completion: $0) }.deviceID
  }

  fileprivate func devices(of user: UserName) throws -> [String] {
    try store.users.find(user)?.devices.map(\.device.id) ?? []
  }

  /// Through the lines of a file.
  fileprivate func backup() throws -> [BackupRecord] {
    var lines = [try BackupFormat.header(now: time, version: store.format())]
    try store.export(now: now) { lines.append(try BackupFormat.line(for: $0)) }
    var rest = (lines + [try BackupFormat.trailer(records: lines.count - 1)])[...]
    var reader = BackupFormat.Reader()
    var records: [BackupRecord] = []
    while let record = try reader.next(from: { rest.popFirst() }) { records.append(record) }
    return records
  }

  fileprivate func restore(_ backup: [BackupRecord], from source: Rig) throws {
    var rest = backup[...]
    let secret = try source.settings.secret ?? source.embedded?.folder.secret(isNew: false)
    _ = try store.restore(secret: secret, now: now) { rest.popFirst() }
  }

  /// The database's files, or every field of every record in Redis.
  fileprivate func storedBytes() throws -> Data {
    var bytes = Data()
    guard let redis else {
      for name in ["store.sqlite", "store.sqlite-wal"] {
        bytes += FileManager.default.contents(atPath: folder + "/" + name) ?? Data()
      }
      return bytes
    }
    let kinds: [KeySpace.Kind] = [.attestKey, .device, .challenge, .keyName, .mark, .places, .shortID, .user]
    try redis.makeRecords().forEach(kinds) { record in
      for field in record.names(after: "") { bytes += Array(field.utf8) + (record[field] ?? []) }
    }
    return bytes
  }
}
