import Model
import SealwickCrypto
import SealwickWire
import Store
import Testing

@Suite(.serialized) struct IssuerContract {
  private func token(_ name: String, issuer: String?) -> TokenIdentity {
    TokenIdentity(
      id: SHA256.hash(text: name + (issuer ?? "")), session: name, user: name, issuer: issuer, issuedAt: Rig.start,
      expiresAt: Rig.start + 3600)
  }

  private func key(_ byte: UInt8, of user: String, issuer: String?) -> ImportedKey {
    var key = ImportedKey.secret(byte, user: user)
    key.issuer = issuer
    return key
  }

  private func admits(_ rig: Rig, _ names: KeyValuePairs<String, String>) throws -> Bool {
    do {
      try IssuerRegister(of: rig.store).admit(names.map { StoredIssuer(name: $0, issuer: $1) }, now: rig.now)
      return true
    } catch let error as StoreError where error.kind == .invalid {
      return false
    }
  }

  @Test func theDefaultIssuerKeepsItsHashes() {
    #expect(Fingerprint(user: "ann", issuer: nil) == Fingerprint("user:", "ann"))
    #expect(Fingerprint(session: "s", issuer: nil) == Fingerprint("sid:", "s"))
    #expect(UserName("ann", issuer: nil).indexName == "ann")
    #expect(UserName(UserName("ann", issuer: "staff").indexName ?? "", issuer: nil).indexName == nil)
  }

  @Test(arguments: [StoreKind.embedded, .redis]) func issuersAreKeptApart(kind: StoreKind) throws {
    let rig = try Rig(kind)
    #expect(try rig.store.revokeTokens(.user("ann", issuer: "staff", issuedUntil: rig.time)))
    #expect(try rig.store.revokeTokens(.session("bob")))
    let tokens = [("ann", "staff"), ("ann", nil), ("bob", "staff"), ("bob", nil)].map(token)
    #expect(tokens.map { rig.standing($0) } == [.revoked, .unbound, .unbound, .revoked])

    let limit = RateLimit(RateRule(rate: 1, period: 60, burst: 1), scope: .wellKnown)
    #expect([nil, "staff", nil].map { rig.limit(limit, .user("ann", issuer: $0)) == .allowed } == [true, true, false])

    try rig.importKeys(key(1, of: "ann", issuer: nil))
    #expect(try rig.store.format() == 1)
    try rig.importKeys(key(2, of: "ann", issuer: "staff"))
    #expect(try rig.store.format() == 2)
    for (byte, issuer) in [(1, nil), (2, "staff")] as [(UInt8, String?)] {
      let found = try rig.key(UserName("ann", issuer: issuer).indexName ?? "", as: KeyName.user)
      #expect(found.accepts(secret: Array(repeating: byte, count: 32)))
      var issuers: [String?] = []
      try rig.store.export(now: rig.now) {
        if case .key(let key) = $0, key.id == found.id { issuers.append(key.issuer) }
      }
      #expect(issuers == [issuer])
    }

    try rig.enrol(.random(), user: "ann")
    var request = Enrolment(key: try .random(), challenge: "c", challengeExpiresAt: rig.time + 9, user: "ann")
    request.issuer = "staff"
    let device = try rig.complete { rig.session.enrol(request, now: rig.now, completion: $0) }
    #expect(try rig.store.device(device.keyID).device.issuer == "staff")
    for filter in [
      DeviceFilter(user: "ann", issuer: "staff"), DeviceFilter(issuer: "staff"), DeviceFilter(user: "ann"),
    ] {
      var found: [String?] = []
      try rig.store.listDevices(filter) { found.append($0.issuer) }
      #expect(found == [filter.issuer])
    }
  }

  @Test(arguments: [StoreKind.embedded, .redis]) func onlyAnIssuerWithoutDataCanBeRenamed(kind: StoreKind) throws {
    let rig = try Rig(kind)
    #expect(try admits(rig, ["default": "a", "crew": "b"]) && admits(rig, ["default": "a", "staff": "b"]))
    try rig.importKeys(key(1, of: "ann", issuer: "staff"))
    #expect(try !admits(rig, ["default": "a", "crew": "b"]) && !admits(rig, ["default": "b", "staff": "a"]))
    #expect(try admits(rig, ["default": "a"]) && !admits(rig, ["default": "b"]))
    #expect(try admits(rig, ["apps": "a", "staff": "moved"]))
    try IssuerRegister(of: rig.store).noteRevocation(by: StoredIssuer(name: "apps", issuer: "a"))

    var records: [BackupRecord] = []
    try rig.store.export(now: rig.now) { records.append($0) }
    let copy = try Rig(kind == .redis ? .embedded : .redis)
    var rest = records.filter { if case .issuer = $0 { true } else { false } }[...]
    _ = try copy.store.restore(secret: nil, now: copy.now) { rest.popFirst() }
    #expect(try !admits(copy, ["default": "a"]) && admits(copy, ["apps": "a"]))
  }

  @Test(arguments: [StoreKind.embedded, .redis]) func whatAnEarlierReleaseStoredIsTheDefaults(kind: StoreKind) throws {
    let rig = try Rig(kind)
    #expect(try rig.store.revokeTokens(.user("ann", issuedUntil: rig.time)))
    #expect(try !admits(rig, ["apps": "a"]) && admits(rig, ["default": "a", "staff": "b"]))
    #expect(try !admits(rig, ["apps": "a"]) && admits(rig, ["staff": "b"]))
    #expect(try rig.store.format() == 1)
  }
}
