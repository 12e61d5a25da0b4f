extension Command {
  static let version: String = "0.1.0"

  /// Every command, in the order that help lists them. Each is declared in its own file in this folder.
  static let root: Command = Command(
    name: "sealwick",
    summary: "A reverse proxy that lets only your genuine app call your API",
    options: [.version],
    subcommands: [
      .initialise,
      .check,
      .request,
      .devices,
      .keys,
      .tokens,
      .store,
      .attest,
    ])
}
