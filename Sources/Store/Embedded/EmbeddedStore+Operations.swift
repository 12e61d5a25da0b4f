import Model
import Net
import SealwickWire

extension EmbeddedStore {
  package func listDevices(_ filter: DeviceFilter, visit: (StoredDevice) throws -> Void) throws {
    guard filter.owner == nil else { return try users.listDevices(filter, visit: visit) }
    try read { try $0.forEachDevice(filter, visit) }
  }

  package func device(_ id: String) throws -> DeviceState { try read { try Self.state(named: id, in: $0) } }

  package func receipt(ofProof id: String) throws -> AttestationReceipt? {
    guard let known = try read({ try $0.attestKey(id) }) else { throw StoreError.unknownProof(id) }
    return known.receipt
  }

  package func replaceReceipt(ofProof id: String, with receipt: AttestationReceipt, now: Instant) throws {
    try writer.wait { database in
      guard let known = try database.attestKey(id) else { throw StoreError.unknownProof(id) }
      try database.write { try database.put(known.replacing(receipt, now: now.unixSeconds)) }
    }
  }

  package func format() throws -> Int { try read { try $0.format() } }

  package func revokeDevice(_ id: String, now: Instant) throws -> Bool {
    try writer.wait { database in
      try commit(in: database) {
        try DeviceRules.revoke(Self.state(named: id, in: database).device, now: now.unixSeconds)
      }
    }
  }

  package func clearFlags(ofDevice id: String, only flag: ReportType?, now: Instant) throws -> [String] {
    try writer.wait { database in
      let device = try Self.state(named: id, in: database).device
      let (removed, change) = DeviceRules.clear(flag, of: device, now: now.unixSeconds)
      try commit(in: database) { change }
      return removed
    }
  }

  package func revokeKey(_ id: String, now: Instant) throws -> Bool {
    try writer.wait { database in
      try commit(in: database) {
        guard let key = try database.key(id) else { throw StoreError(.notFound, "no stored key has the ID \(id)") }
        return DeviceRules.revoke(key, state: try database.state(ofDevice: key.deviceID), now: now.unixSeconds)
      }
    }
  }

  package func revokeTokens(_ revocation: TokenRevocation) throws -> Bool {
    try writer.wait { try add(revocation, in: $0) }
  }

  package func issuers() throws -> [StoredIssuer] { try read { try $0.issuers() } }

  package func note(_ issuer: StoredIssuer) throws {
    try writer.wait { database in
      let old = try database.issuers().first { $0.name == issuer.name }
      try database.write { try database.put(issuer.keepingRevocations(of: old)) }
    }
  }

  package func importKeys(now: Instant, next: () throws -> ImportedKey?) throws -> ImportCount {
    try writer.wait { database in
      var count = ImportCount()
      try database.write {
        let marks = try MarkBook(UserTables(database), secret: secret)
        while let key = try next() {
          let record = try ImportRules.record(for: key, secret: secret, now: now.unixSeconds)
          count.note(isNew: try merge(marks.restoring(record, now: now.unixSeconds), in: database))
        }
      }
      if count.added > 0 { try keys.forgetAll(mergingCountersFrom: nil) }
      return count
    }
  }

  package func export(now: Instant, visit: (BackupRecord) throws -> Void) throws {
    try writer.wait { try checkpoint($0) }
    try read { try $0.export(visit) }
  }

  package func restore(secret other: [UInt8]?, now: Instant, next: () throws -> BackupRecord?) throws -> ImportCount {
    let source = try other.map(MasterSecret.init) ?? secret
    return try writer.wait { database in
      var count = ImportCount()
      try database.write {
        let marks = try MarkBook(UserTables(database), secret: secret)
        while let record = try next() {
          let kept = try marks.restoring(record, now: now.unixSeconds) { try database.device($0) != nil }
          count.note(isNew: try merge(kept, from: source, in: database))
        }
        if let id = try database.deviceWithoutItsKey() { throw ImportRules.invalid("the device \(id) has no key") }
        if count.added > 0 { try raiseFloor(to: now.unixSeconds, reason: "a backup was imported") }
      }
      try keys.forgetAll(mergingCountersFrom: database)
      try loadTokens(from: database)
      return count
    }
  }

  /// On a connection of its own, so that a slow reader holds nobody up.
  func read<Result>(_ body: (Database) throws -> Result) throws -> Result {
    guard !isClosed else { throw StoreError(.fault, "the store is closed") }
    let database = try Database(path: folder.databasePath)
    return try database.connection.transaction(writing: false) { try body(database) }
  }

  private static func state(named id: String, in database: Database) throws -> DeviceState {
    guard let state = try database.state(ofDevice: id) ?? database.state(ofDevice: database.key(id)?.deviceID) else {
      throw StoreError(.notFound, "no device has the ID \(id), or a key with that ID")
    }
    return state
  }

  /// Returns whether the key is new.
  private func merge(_ key: StoredKey, in database: Database) throws -> Bool {
    let old = try database.key(key.id)
    let merged = try old.map { try ImportRules.merge(key, into: $0, secret: secret) } ?? key
    guard merged != old else { return false }
    try database.put(merged)
    // Now, or the gateway would spend its first minutes on it.
    try database.compactKeys.put([merged])
    return old == nil
  }

  private func merge(_ record: BackupRecord, from source: MasterSecret, in database: Database) throws -> Bool {
    func requireDevice(_ id: String?) throws {
      guard try database.device(id)?.id == id else { throw ImportRules.invalid("its device is not in the file") }
    }
    switch record {
    case .device(let device):
      try ImportRules.check(device)
      let old = try database.device(device.id)
      let merged = old.map { ImportRules.merge(device, into: $0) } ?? device
      if merged != old { try database.put(merged) }
      return old == nil
    case .key(let key):
      try requireDevice(key.deviceID)
      return try merge(ImportRules.record(restoring: key, from: source, to: secret), in: database)
    case .attestKey(let key):
      try requireDevice(key.deviceID)
      let old = try database.attestKey(key.id)
      let merged = try ImportRules.merge(key, into: old)
      if merged != old { try database.put(merged) }
      return old == nil
    case .counter(let counter):
      guard let window = CounterWindow(encoded: Array(counter.window)) else {
        throw ImportRules.invalid("`window` is not valid")
      }
      let old = try database.window(of: counter.key)
      var merged = old
      merged.formUnion(window)
      if merged != old { try database.put(merged, of: counter.key) }
      return merged != old
    case .issuer(let issuer):
      let old = try database.issuers().first { $0.name == issuer.name }
      try database.put((old ?? issuer).keepingRevocations(of: issuer))
      return old == nil
    case .binding(let binding): return try database.add(binding)
    case .revocation(let revocation): return try database.add(revocation)
    case .hashKey(let key):
      var isNew = false
      try UserTables(database).changeRegister { isNew = try $0.add(key, from: source, to: secret) }
      return isNew
    case .mark(let mark):
      var isNew = false
      try UserTables(database).changeMarks([mark.id]) { isNew = $0.add(mark) }
      return isNew
    }
  }
}

extension ImportCount {
  mutating func note(isNew: Bool) {
    if isNew { added += 1 } else { existing += 1 }
  }
}
