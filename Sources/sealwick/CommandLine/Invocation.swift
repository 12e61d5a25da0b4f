import Config
import SealwickWire

/// The arguments of one command, checked against its table entry.
struct Invocation: Sendable {
  private var given: [String: [String]] = [:]
  private let command: Command
  private(set) var operands: [String] = []

  /// Whether a flag or an option was on the command line.
  func has(_ option: String) -> Bool { given[option] != nil }

  /// The option's value, or else its default.
  func value(_ option: String) -> String? {
    given[option]?.last ?? command.options.first { $0.name == option }?.defaultValue
  }

  func values(_ option: String) -> [String] { given[option] ?? [] }

  func require(_ option: String) throws(UsageError) -> String {
    guard let value = value(option) else { throw UsageError("--\(option) is required") }
    return value
  }

  /// The value of `Option.config`.
  var configPath: String { value(Option.config.name) ?? "" }

  init(_ arguments: [String], for command: Command) throws(UsageError) {
    self.command = command
    var rest = arguments[...]
    while let argument = rest.popFirst() {
      if argument == "--" {
        operands += rest
        break
      } else if argument.utf8.count == 43, !argument.contains("="), Base64.decode(argument) != nil {
        // One key or device ID in 64 starts with a dash.
        operands.append(argument)
      } else if argument.hasPrefix("--") {
        try readLong(argument.dropFirst(2), rest: &rest)
      } else if argument.hasPrefix("-"), argument != "-" {
        try readShort(argument.dropFirst(), rest: &rest)
      } else {
        operands.append(argument)
      }
    }
    if !has(Option.help.name) { try checkCompleteness() }
  }

  private var options: [Option] { command.options + [.help] }

  private mutating func readLong(_ text: Substring, rest: inout ArraySlice<String>) throws(UsageError) {
    let name = String(text.prefix { $0 != "=" })
    guard let option = options.first(where: { $0.name == name }) else {
      let guess = Spelling.closest(to: name, among: options.map(\.name))
      throw UsageError("unknown option --\(name)" + (guess.map { "; did you mean --\($0)?" } ?? ""))
    }
    let attached = text.count > name.count ? String(text.dropFirst(name.count + 1)) : nil
    guard option.value != nil || attached == nil else { throw UsageError("--\(name) takes no value") }
    try record(option, attached: attached, rest: &rest)
  }

  /// Letters may be joined, as in `-ik`, and the last may carry its value, as in `-XPOST`.
  private mutating func readShort(_ text: Substring, rest: inout ArraySlice<String>) throws(UsageError) {
    if text.count > 1, options.contains(where: { $0.name == text }) {
      throw UsageError("unknown option -\(text); did you mean --\(text)?")
    }
    var letters = text
    while let letter = letters.popFirst() {
      guard let option = options.first(where: { $0.short == letter }) else {
        throw UsageError("unknown option -\(letter)")
      }
      guard option.value == nil else {
        return try record(option, attached: letters.isEmpty ? nil : String(letters), rest: &rest)
      }
      try record(option, attached: nil, rest: &rest)
    }
  }

  private mutating func record(_ option: Option, attached: String?, rest: inout ArraySlice<String>) throws(UsageError) {
    guard let placeholder = option.value else {
      given[option.name] = []
      return
    }
    guard let value = attached ?? rest.popFirst() else {
      throw UsageError("--\(option.name) needs a value: --\(option.name) \(placeholder)")
    }
    guard option.isRepeatable || !has(option.name) else { throw UsageError("--\(option.name) is given twice") }
    given[option.name, default: []].append(value)
  }

  private func checkCompleteness() throws(UsageError) {
    for option in command.options where option.isRequired { _ = try require(option.name) }
    if let missing = command.operands.dropFirst(operands.count).first, missing.isRequired {
      throw UsageError("\(missing.name) is missing")
    }
    if let extra = operands.dropFirst(command.operands.count).first {
      let takesConfig = command.operands.isEmpty && command.options.contains { $0.name == Option.config.name }
      throw UsageError("unexpected argument `\(extra)`" + (takesConfig ? "; name a configuration with --config" : ""))
    }
  }
}
