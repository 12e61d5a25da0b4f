extension Command {
  static let completions: Command = Command(
    name: "completions",
    summary: "Print a shell's completion script",
    subcommands: [
      completions(for: "bash", loadedBy: "source <(sealwick completions bash)", CompletionScript.bash),
      completions(for: "zsh", loadedBy: "source <(sealwick completions zsh)", CompletionScript.zsh),
      completions(for: "fish", loadedBy: "sealwick completions fish | source", CompletionScript.fish),
    ])

  static let man: Command = Command(
    name: "man",
    summary: "Print the manual page",
    details: "Read it with:\n  sealwick man | man -l -"
  ) { _ in
    try printWhole(ManPage.text(for: .root, version: version))
  }

  private static func completions(
    for shell: String, loadedBy line: String, _ script: @escaping @Sendable (Command) -> String
  ) -> Command {
    Command(name: shell, summary: "Print the completion script for \(shell)", details: "Load it with:\n  " + line) {
      _ in try printWhole(script(.root))
    }
  }

  /// The output is usually saved, and half a file must not pass for a whole one.
  private static func printWhole(_ text: String) throws(Failure) {
    guard Console.write(Array((text + "\n").utf8)) else { throw Failure("cannot write to standard output") }
  }
}
