import Model

extension Database {
  func device(_ id: String?) throws -> StoredDevice? {
    try records(StoredDevice.self, "SELECT record FROM devices WHERE id = ?", id).first
  }

  func state(ofDevice id: String?) throws -> DeviceState? {
    try device(id).map { DeviceState(device: $0, keys: try keys(ofDevice: $0.id)) }
  }

  func key(_ id: String) throws -> StoredKey? { try key(.id, id) }

  func key(_ namespace: KeyNamespace, _ name: String) throws -> StoredKey? {
    guard let condition = Self.condition(for: namespace) else {
      return try StepUpRules.key(named: name, among: keys(ofDevice: StepUpRules.deviceID(inName: name)))
    }
    return try records(StoredKey.self, "SELECT record FROM keys WHERE \(condition) LIMIT 1", name).first
  }

  /// Selects the keys with a name, the preferred one first. Nil where no column has the name.
  static func condition(for namespace: KeyNamespace) -> String? {
    switch namespace {
    case .id: "id = ?"
    case .shortID: "short_id = ? ORDER BY device_id IS NULL, position"
    case .user: "user = ? AND record ->> 'kind' <> 'step_up' ORDER BY is_revoked, position DESC"
    case .stepUp: nil
    }
  }

  func keys(ofDevice id: String) throws -> [StoredKey] {
    try records(StoredKey.self, "SELECT record FROM keys WHERE device_id = ? ORDER BY position", id)
  }

  func attestKey(_ id: String?) throws -> StoredAttestKey? {
    try records(StoredAttestKey.self, "SELECT record FROM attest_keys WHERE id = ?", id).first
  }

  func user(ofChallenge id: Fingerprint) throws -> String? {
    try connection.all("SELECT key_id FROM challenges WHERE id = ?", .blob(id.array)) { $0.text(0) }.first
  }

  func useChallenge(_ id: Fingerprint, keyID: String, keepUntil: Int) throws {
    try connection.run(
      "INSERT OR IGNORE INTO challenges VALUES (?, ?, ?)", .blob(id.array), .text(keyID), .integer(keepUntil))
  }

  /// Returns the keys whose cached records are now out of date.
  func apply(_ change: DeviceChange) throws -> [StoredKey] {
    for key in change.keys { try put(key) }
    for key in change.deletedKeys { try connection.run("DELETE FROM keys WHERE id = ?", .text(key.id)) }
    if let attestKey = change.attestKey { try put(attestKey) }
    if let device = change.device { try put(device) }
    let changed = try change.device.map { try keys(ofDevice: $0.id) } ?? change.keys
    try compactKeys.put(changed)
    return changed + change.deletedKeys
  }

  func put(_ device: StoredDevice) throws {
    try require(format: device.format)
    try connection.run(
      "INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?)", .text(device.id), .text(device.userName?.indexName),
      .text(device.keyID),
      Self.json(device))
    try connection.run("DELETE FROM links WHERE device_id = ?", .text(device.id))
    for link in device.users ?? [] {
      try connection.run(
        "INSERT OR IGNORE INTO links VALUES (?, ?)", .text(device.id), .blob(link.user.fingerprint.array))
    }
  }

  func put(_ key: StoredKey) throws {
    try require(format: key.format)
    try connection.run(
      """
      INSERT INTO keys VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)
      ON CONFLICT (id) DO UPDATE SET device_id = ?2, short_id = ?3, user = ?4, is_revoked = ?5, record = ?6
      """, .text(key.id), .text(key.deviceID), .text(key.shortID), .text(key.userName?.indexName),
      .integer(key.revokedAt == nil ? 0 : 1), Self.json(key))
  }

  func put(_ key: StoredAttestKey) throws {
    try connection.run(
      "INSERT OR REPLACE INTO attest_keys VALUES (?, ?, ?)", .text(key.id), .text(key.deviceID), Self.json(key))
  }

  /// The filter's `user` is for `UserDirectory`.
  func forEachDevice(_ filter: DeviceFilter, _ visit: (StoredDevice) throws -> Void) throws {
    let condition = filter.issuer != nil ? "record ->> 'issuer' = ?1" : "?1 IS NULL"
    try connection.forEach(
      "SELECT record FROM devices WHERE \(condition) ORDER BY id LIMIT ?2", .text(filter.issuer),
      .integer(filter.limit ?? -1)
    ) { try visit(Self.record($0)) }
  }

  func issuers() throws -> [StoredIssuer] {
    try connection.all("SELECT record FROM issuers ORDER BY name") { try Self.record($0) }
  }

  func put(_ issuer: StoredIssuer) throws {
    try require(format: issuer.format)
    try connection.run("INSERT OR REPLACE INTO issuers VALUES (?, ?)", .text(issuer.name), Self.json(issuer))
  }

  func deviceWithoutItsKey() throws -> String? {
    try connection.all(
      """
      SELECT id FROM devices
      WHERE NOT EXISTS (SELECT 1 FROM keys WHERE keys.id = devices.key_id AND keys.device_id = devices.id) LIMIT 1
      """
    ) { $0.text(0) }.first
  }

  /// In the order that an import needs: a device comes before whatever names it.
  func export(_ visit: (BackupRecord) throws -> Void) throws {
    let users = UserTables(self)
    for key in try users.register().hashKeys { try visit(.hashKey(key)) }
    try users.forEachMark { try visit(.mark($0)) }
    try forEachDevice(DeviceFilter()) { try visit(.device($0)) }
    try connection.forEach("SELECT record FROM keys ORDER BY position") { try visit(.key(Self.record($0))) }
    try connection.forEach("SELECT record FROM attest_keys") { try visit(.attestKey(Self.record($0))) }
    try forEachCounter { try visit(.counter($0)) }
    try forEachBinding { try visit(.binding($0)) }
    try forEachRevocation { try visit(.revocation($0)) }
    for issuer in try format() > StoreFormat.first ? issuers() : [] { try visit(.issuer(issuer)) }
  }

  private func records<Record: Decodable & Sendable>(_: Record.Type, _ sql: String, _ name: String?) throws -> [Record]
  {
    try connection.all(sql, .text(name)) { try Self.record($0) }
  }

  static func json(_ record: some Encodable) throws -> SQLiteConnection.Value {
    .text(String(decoding: try RecordCoding.encode(record), as: UTF8.self))
  }

  static func record<Record: Decodable>(_ row: SQLiteConnection.Row) throws -> Record {
    do { return try RecordCoding.decode(Record.self, from: row.blob(0)) } catch {
      throw StoreError(.fault, "a record in the database is damaged: \(error)")
    }
  }
}
