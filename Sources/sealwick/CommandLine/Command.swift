/// One entry of the command table. Parsing and help are both made from it.
struct Command: Sendable {
  let name: String
  /// One line, without a full stop.
  let summary: String
  /// Further paragraphs for `--help`.
  var details: String = ""
  var options: [Option] = []
  var operands: [Operand] = []
  var subcommands: [Command] = []
  /// Nil for a command that only groups others. A thrown error is printed and exits 1, or 2 for a `UsageError`.
  var run: (@Sendable (Invocation) throws -> Void)?
}

struct Option: Sendable {
  /// Without the dashes.
  let name: String
  var short: Character?
  /// What help calls the value, such as `FILE`. Nil for a flag.
  var value: String?
  let summary: String
  var defaultValue: String?
  var isRequired: Bool = false
  var isRepeatable: Bool = false

  static let config: Option = Option(
    name: "config", short: "c", value: "FILE", summary: "The configuration file", defaultValue: "sealwick.yaml")
  static let help: Option = Option(name: "help", short: "h", summary: "Show this help")
  static let version: Option = Option(name: "version", summary: "Show the version")
}

struct Operand: Sendable {
  /// What help calls it, such as `URL`.
  let name: String
  let summary: String
  var isRequired: Bool = true
}

/// The command line is wrong. Exits 2.
struct UsageError: Error, CustomStringConvertible {
  let description: String

  init(_ description: String) { self.description = description }
}

/// The command could not do its job. Exits 1.
struct Failure: Error, CustomStringConvertible {
  /// Empty if the command has already said what went wrong.
  let description: String

  init(_ description: String) { self.description = description }

  static let reported: Failure = Failure("")
}
