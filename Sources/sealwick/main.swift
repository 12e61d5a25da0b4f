import Config
import Glibc

/// Swift finds the arguments through `environ`, and so finds none if a preloaded library has called `setenv`.
private func arguments() -> [String] {
  guard CommandLine.arguments.isEmpty, let line = try? TextFile.contents(of: "/proc/self/cmdline") else {
    return CommandLine.arguments
  }
  return line.dropLast().split(separator: 0, omittingEmptySubsequences: false).map {
    String(decoding: $0, as: UTF8.self)
  }
}

exit(Command.root.dispatch(Array(arguments().dropFirst()), path: Command.root.name))
