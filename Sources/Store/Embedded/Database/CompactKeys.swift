import Model

/// The table of `CompactKey`s, which is derived from the JSON records. Triggers empty a row whenever its key or device
/// changes, also under a release that has never heard of it, so a row is never out of date. An empty row is read from
/// the JSON until `fill` reaches it.
struct CompactKeys {
  private static let schema: String = """
    CREATE TABLE compact_keys (id TEXT PRIMARY KEY, record BLOB) WITHOUT ROWID;
    INSERT INTO compact_keys SELECT id, NULL FROM keys ORDER BY id;
    CREATE INDEX compact_keys_to_fill ON compact_keys (id) WHERE record IS NULL;
    CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN INSERT INTO compact_keys VALUES (NEW.id, NULL); END;
    CREATE TRIGGER key_changed AFTER UPDATE ON keys BEGIN UPDATE compact_keys SET record = NULL WHERE id = OLD.id; END;
    CREATE TRIGGER key_deleted AFTER DELETE ON keys BEGIN DELETE FROM compact_keys WHERE id = OLD.id; END;
    \(deviceTrigger("added", on: "INSERT", row: "NEW"))
    \(deviceTrigger("changed", on: "UPDATE", row: "OLD"))
    \(deviceTrigger("deleted", on: "DELETE", row: "OLD"))
    """

  let database: Database

  private var connection: SQLiteConnection { database.connection }

  /// One transaction, so an interruption leaves the store as it was.
  func createIfAbsent() throws {
    let found = try connection.all("SELECT 1 FROM sqlite_master WHERE name = 'compact_keys'") { $0.integer(0) }
    if found.isEmpty { try database.write { try connection.execute(script: Self.schema) } }
  }

  func find(_ namespace: KeyNamespace, _ name: String) throws -> CompactKey? {
    var found: CompactKey?
    if let query = Self.query(for: namespace) {
      try connection.forEach(query, .text(name)) { found = CompactKey(encoded: $0.bytes(0)) }
    }
    return try found ?? derive(namespace, name)
  }

  /// `keys` are all of one device, or of none.
  func put(_ keys: [StoredKey]) throws {
    guard let first = keys.first else { return }
    let device = try database.device(first.deviceID)
    for key in keys { try put(CompactKey(key, device: device).encoded, as: key.id) }
  }

  /// Fills that many empty rows in one transaction. Returns false once none is left.
  func fill(atMost limit: Int) throws -> Bool {
    let ids = try connection.all("SELECT id FROM compact_keys WHERE record IS NULL LIMIT ?", .integer(limit)) {
      $0.text(0)
    }
    guard !ids.isEmpty else { return false }
    // A damaged record gets a row that cannot be read, so that its fault shows when a request meets it.
    try database.write { for id in ids { try put((try? derive(.id, id))?.encoded ?? [0], as: id) } }
    return ids.count == limit
  }

  private func derive(_ namespace: KeyNamespace, _ name: String) throws -> CompactKey? {
    try database.key(namespace, name).map { try CompactKey($0, device: database.device($0.deviceID)) }
  }

  private func put(_ encoded: [UInt8], as id: String) throws {
    try connection.run("UPDATE compact_keys SET record = ? WHERE id = ?", .blob(encoded), .text(id))
  }

  private static func query(for namespace: KeyNamespace) -> String? {
    guard namespace != .id else { return "SELECT record FROM compact_keys WHERE id = ?" }
    return Database.condition(for: namespace).map {
      "SELECT record FROM compact_keys WHERE id = (SELECT id FROM keys WHERE \($0) LIMIT 1)"
    }
  }

  private static func deviceTrigger(_ name: String, on event: String, row: String) -> String {
    """
    CREATE TRIGGER device_\(name) AFTER \(event) ON devices BEGIN
      UPDATE compact_keys SET record = NULL WHERE id IN (SELECT id FROM keys WHERE device_id = \(row).id); END;
    """
  }
}
