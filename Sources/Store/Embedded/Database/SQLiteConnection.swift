import CSQLite
import Model
import SealwickWire

/// One connection, for one thread at a time. Values reach SQL only as bound parameters.
final class SQLiteConnection {
  enum Value {
    case integer(Int)
    case text(String?)
    case blob([UInt8])
  }

  /// Valid only inside the closure that receives it.
  struct Row {
    fileprivate let statement: OpaquePointer

    func integer(_ column: Int32) -> Int { Int(sqlite3_column_int64(statement, column)) }
    func text(_ column: Int32) -> String { bytes(column).string }
    func blob(_ column: Int32) -> [UInt8] { bytes(column).array }

    func bytes(_ column: Int32) -> Bytes {
      let start = sqlite3_column_blob(statement, column)
      return Bytes(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
    }
  }

  private let path: String
  private var handle: OpaquePointer?
  private var statements: [String: OpaquePointer] = [:]

  /// The file must exist.
  init(path: String) throws {
    self.path = path
    try check(sqlite3_open_v2(path, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, WipingFileSystem.name))
    sqlite3_busy_timeout(handle, 5000)
    try execute(script: "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864")
  }

  deinit { close() }

  /// By the last statement that could change any.
  var changedRows: Int { Int(sqlite3_changes(handle)) }

  /// Every later call throws.
  func close() {
    for statement in statements.values { sqlite3_finalize(statement) }
    sqlite3_close_v2(handle)
    statements = [:]
    handle = nil
  }

  func execute(script: String) throws {
    try requireOpen()
    try check(sqlite3_exec(handle, script, nil, nil, nil))
  }

  func run(_ sql: String, _ values: Value...) throws { try step(sql, values) { _ in } }

  func forEach(_ sql: String, _ values: Value..., row: (Row) throws -> Void) throws { try step(sql, values, row) }

  func all<Result>(_ sql: String, _ values: Value..., read: (Row) throws -> Result) throws -> [Result] {
    var results: [Result] = []
    try step(sql, values) { results.append(try read($0)) }
    return results
  }

  /// Commits if `body` returns, and changes nothing if it throws. A reading transaction sees one moment throughout.
  func transaction<Result>(writing: Bool = true, _ body: () throws -> Result) throws -> Result {
    try run(writing ? "BEGIN IMMEDIATE" : "BEGIN")
    do {
      let result = try body()
      try run("COMMIT")
      return result
    } catch {
      try? run("ROLLBACK")
      throw error
    }
  }

  private func step(_ sql: String, _ values: [Value], _ visit: (Row) throws -> Void) throws {
    let statement = try prepared(sql)
    defer { sqlite3_reset(statement) }
    // SQLITE_TRANSIENT, a macro that Swift cannot import: SQLite copies the value.
    let copy = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
    for (index, value) in zip(Int32(1)..., values) {
      switch value {
      case .integer(let number): try check(sqlite3_bind_int64(statement, index, Int64(number)))
      case .text(nil): try check(sqlite3_bind_null(statement, index))
      case .text(let text?):
        try check(sqlite3_bind_text64(statement, index, text, UInt64(text.utf8.count), copy, UInt8(SQLITE_UTF8)))
      case .blob(let bytes): try check(sqlite3_bind_blob64(statement, index, bytes, UInt64(bytes.count), copy))
      }
    }
    while true {
      let code = sqlite3_step(statement)
      guard code == SQLITE_ROW else { return try check(code) }
      try visit(Row(statement: statement))
    }
  }

  private func prepared(_ sql: String) throws -> OpaquePointer {
    if let statement = statements[sql] { return statement }
    try requireOpen()
    var statement: OpaquePointer?
    try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
    guard let statement else { throw StoreError(.fault, "\(path): empty statement") }
    statements[sql] = statement
    return statement
  }

  private func requireOpen() throws {
    guard handle != nil else { throw StoreError(.fault, "the store is closed") }
  }

  private func check(_ code: Int32) throws {
    guard code != SQLITE_OK, code != SQLITE_DONE else { return }
    let isDamaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB
    let advice = isDamaged ? "; move the state folder away and import a backup" : ""
    throw StoreError(.fault, "\(path): \(String(cString: sqlite3_errmsg(handle)))\(advice)")
  }
}
