/// A command, with the words that lead to it.
struct CommandPlace {
  let words: [String]
  let command: Command

  /// Such as `sealwick devices list`.
  var path: String { words.joined(separator: " ") }
  var options: [Option] { command.options + [.help] }
  /// What the shell can offer for the operands.
  var operandKind: ValueKind { command.operands.map { ValueKind($0.name) }.first { $0 != .text } ?? .text }

  /// `command` and every command below it, in the order that help lists them.
  static func all(from command: Command, after words: [String] = []) -> [CommandPlace] {
    let place = CommandPlace(words: words + [command.name], command: command)
    return [place] + command.subcommands.flatMap { all(from: $0, after: place.words) }
  }
}

/// What a shell can offer for a value, going by the name that help gives it.
enum ValueKind: CaseIterable {
  case file, folder, text

  init(_ placeholder: String) {
    switch placeholder {
    case "FILE": self = .file
    case "DIR": self = .folder
    default: self = .text
    }
  }
}

extension Option {
  /// With their dashes, the short one first.
  var spellings: [String] { (short.map { ["-\($0)"] } ?? []) + ["--" + name] }
}
