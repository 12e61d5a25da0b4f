import Config
import Gateway

extension Command {
  static let check: Command = Command(
    name: "check",
    summary: "Check a configuration file, without starting the gateway",
    details: "A mistake is printed as FILE:LINE with its likely fix, and the exit status is 1.",
    options: [.config]
  ) { invocation in
    let configuration = try loadChecked(invocation.configPath)
    let counts = [
      (configuration.listeners.count, "listener"), (configuration.upstreams.count, "upstream"),
      (configuration.routes.count, "route"), (configuration.keys.count, "fixed key"),
    ]
    let summary = counts.map { count, noun in "\(count) \(noun)\(count == 1 ? "" : "s")" }.joined(separator: ", ")
    Console.out("\(configuration.file) is valid: \(summary)")
    if configuration.appAttest?.settings.testRoot != nil {
      Console.error("warning: `test_root` lets simulated devices pass App Attest; remove it before production")
    }
  }

  /// Reads everything that `run` reads before it opens a socket.
  private static func loadChecked(_ path: String) throws -> Configuration {
    try Runtime(Configuration.load(path)).configuration
  }
}
