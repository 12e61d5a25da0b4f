/// The command table as a manual page, in man(7) macros.
enum ManPage {
  static func text(for root: Command, version: String) -> String {
    let places = CommandPlace.all(from: root)
    var lines = [
      // Without a date, the same source always gives the same page.
      ".TH \(root.name.uppercased()) 1 \"\" \"\(root.name) \(version)\" \"User Commands\"", ".nh", ".ad l",
      ".SH NAME", "\(root.name) \\- \(escaped(root.summary.prefix(1).lowercased() + root.summary.dropFirst()))",
      ".SH SYNOPSIS", bold(Help.usage(of: root, path: root.name)),
      ".SH OPTIONS",
    ]
    lines += (root.options + [.help]).flatMap(entry)
    lines.append(".SH COMMANDS")
    for place in places where place.command.subcommands.isEmpty {
      let command = place.command
      lines += [".SS " + escaped(place.path), bold(Help.usage(of: command, path: place.path))]
      lines += paragraphs(command.summary + ".\n\n" + command.details)
      lines += command.operands.flatMap { [".TP", italic($0.name), escaped($0.summary)] }
      lines += command.options.flatMap(entry)
    }
    lines += [
      ".SH EXIT STATUS", ".TP", "0", "The command did its job.", ".TP", "1", "It could not, and has said why.",
      ".TP", "2", "The command line is wrong.",
      ".SH SEE ALSO", "The settings, the protocol and the guides are in", italic("share/doc/\(root.name)/docs"),
      "under the installation's prefix.",
    ]
    return lines.joined(separator: "\n")
  }

  private static func entry(_ option: Option) -> [String] {
    let term = option.spellings.map(bold).joined(separator: ", ") + (option.value.map { " " + italic($0) } ?? "")
    return [".TP", term, escaped(Help.explanation(of: option))]
  }

  /// Indented lines are examples, and keep their breaks.
  private static func paragraphs(_ text: String) -> [String] {
    text.split(separator: "\n\n").flatMap { paragraph in
      [".PP"]
        + paragraph.split(separator: "\n").flatMap {
          $0.hasPrefix(" ") ? [".nf", escaped(String($0)), ".fi"] : [escaped(String($0))]
        }
    }
  }

  private static func bold(_ text: String) -> String { "\\fB\(escaped(text))\\fR" }

  private static func italic(_ text: String) -> String { "\\fI\(escaped(text))\\fR" }

  /// Keeps what a reader may paste in ASCII, and keeps a line from being read as a macro.
  private static func escaped(_ text: String) -> String {
    let pieces = text.unicodeScalars.map { scalar -> String in
      switch scalar {
      case "\\": return "\\e"
      case "-": return "\\-"
      case "'": return "\\(aq"
      case "\"": return "\\(dq"
      case "`": return "\\(ga"
      case _ where scalar.isASCII: return String(scalar)
      default:
        let digits = String(scalar.value, radix: 16, uppercase: true)
        return "\\[u\(String(repeating: "0", count: max(0, 4 - digits.count)))\(digits)]"
      }
    }
    return (text.hasPrefix(".") ? "\\&" : "") + pieces.joined()
  }
}
