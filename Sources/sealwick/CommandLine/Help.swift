/// The text of `--help`.
enum Help {
  private static let width: Int = 100

  /// `path` is what was typed to reach the command, such as `sealwick devices list`.
  static func text(for command: Command, path: String) -> String {
    var paragraphs = [command.summary + ".", "Usage: " + usage(of: command, path: path)]
    if !command.details.isEmpty { paragraphs.append(command.details) }
    paragraphs += table("Commands", command.subcommands.map { ($0.name, $0.summary) })
    paragraphs += table("Arguments", command.operands.map { ($0.name, $0.summary) })
    paragraphs += table("Options", (command.options + [.help]).map { (spelling(of: $0), explanation(of: $0)) })
    if !command.subcommands.isEmpty { paragraphs.append("Run `\(path) COMMAND --help` for more about a command.") }
    return paragraphs.joined(separator: "\n\n")
  }

  static func usage(of command: Command, path: String) -> String {
    guard command.subcommands.isEmpty else { return path + " COMMAND" }
    var words = [path] + command.options.filter(\.isRequired).map { "--\($0.name) \($0.value ?? "")" }
    if command.options.contains(where: { !$0.isRequired }) { words.append("[OPTIONS]") }
    return (words + command.operands.map { $0.isRequired ? $0.name : "[\($0.name)]" }).joined(separator: " ")
  }

  private static func spelling(of option: Option) -> String {
    (option.short.map { "-\($0), " } ?? "    ") + "--" + option.name + (option.value.map { " " + $0 } ?? "")
  }

  static func explanation(of option: Option) -> String {
    option.summary + (option.defaultValue.map { " (default: \($0))" } ?? "")
      + (option.isRepeatable ? " (repeatable)" : "")
  }

  private static func table(_ title: String, _ rows: [(term: String, meaning: String)]) -> [String] {
    guard let widest = rows.map(\.term.count).max() else { return [] }
    var lines = [title + ":"]
    for row in rows {
      var line = "  " + row.term + String(repeating: " ", count: widest - row.term.count + 1)
      for word in row.meaning.split(separator: " ") {
        if line.count + word.count >= width, line.count > widest + 3 {
          lines.append(line)
          line = String(repeating: " ", count: widest + 3)
        }
        line += " " + word
      }
      lines.append(line)
    }
    return [lines.joined(separator: "\n")]
  }
}
