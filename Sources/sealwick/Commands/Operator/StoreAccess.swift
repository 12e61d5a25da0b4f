import Config
import Gateway
import Glibc
import Net
import Store
import Telemetry

extension Option {
  static let json: Option = Option(name: "json", summary: "Print JSON, for scripts")
}

extension Invocation {
  /// Runs `body` against the gateway that this configuration describes, or against its store if none is running.
  func withStore<Result>(mustExist: Bool = false, _ body: (any ControlEndpoint) throws -> Result) throws -> Result {
    let folder = try Configuration.stateDirectory(in: configPath)
    do {
      if let client = try ControlClient(stateDirectory: folder) { return try body(client) }
      let configuration = try Configuration.load(configPath)
      guard !mustExist || configuration.store.redis != nil || EmbeddedStore.exists(in: folder) else {
        throw Failure("there is no store in \(folder); check --config and its state_dir")
      }
      return try Self.withOwnStore(configuration, body)
    } catch let error as ConfigError {
      throw error
    } catch {
      throw Failure(TerminalText.safe("\(error)"))
    }
  }

  /// Prints `value` under `--json`, and otherwise `text`.
  func report(_ value: some Encodable, or text: @autoclosure () -> String) throws {
    Console.out(has(Option.json.name) ? try TerminalText.json(value) : text())
  }

  static func checkOwnership(of folder: String) throws {
    var status = stat()
    guard stat(folder, &status) != 0 || status.st_uid == geteuid() || geteuid() != 0 else {
      throw Failure(
        "\(folder) belongs to user \(status.st_uid), who could not open root's files; run this as that user")
    }
  }

  private static func withOwnStore<Result>(
    _ configuration: Configuration, _ body: (any ControlEndpoint) throws -> Result
  ) throws -> Result {
    try checkOwnership(of: configuration.store.stateDirectory)
    let store = try configuration.openStore(isForServing: false) { Console.error("note: \($0)") }
    defer { store.close() }
    let log = EventLog(writer: LogWriter(name: "audit", output: try auditOutput(configuration.logs.audit)))
    defer { log.writer.flush(withinMilliseconds: 5000) }
    return try body(StoreActions(store: store, userID: geteuid()) { log.write(.info, $0, $1, $2) })
  }

  private static func auditOutput(_ target: LogTarget) throws -> LogWriter.Output? {
    switch target {
    case .off: return nil
    // Standard output carries the command's own result.
    case .stdout, .stderr: return LogWriter.Output(.standardError)
    case .file(let path):
      guard let output = LogWriter.Output(.file(path.value)) else { throw SystemError("cannot open \(path.value)") }
      return output
    }
  }
}
