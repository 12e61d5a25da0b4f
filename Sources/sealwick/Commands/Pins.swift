import Config
import Gateway
import Glibc
import Net
import Pins
import SealwickCrypto
import SealwickWire
import Store

extension Command {
  static let pins: Command = Command(
    name: "pins", summary: "Compute pins, sign and verify pin lists, and follow a key rotation",
    subcommands: [hashPin, signPins, verifyPins, pinStatus])

  private static let hashPin: Command = Command(
    name: "hash", summary: "Print the pin of a certificate, a key or a signing request",
    details: """
      A pin is the SHA-256 of the SubjectPublicKeyInfo, in base64. Some apps hash the bare key by
      mistake; that hash is printed too, so that you can recognise it.
      """,
    options: [.json], operands: [Operand(name: "FILE", summary: "PEM or DER, or - for standard input")]
  ) { invocation in
    let path = invocation.operands[0]
    let key: SubjectKey
    let bytes = try contents(of: path)
    do {
      key = try (try? SubjectKey(der: bytes)) ?? SubjectKey(pem: (try? TextFile.decode(bytes)) ?? "")
    } catch { throw Failure("\(path): \(error)") }
    try invocation.report(
      ["pin": key.pin, "raw_key_hash": key.rawKeyHash],
      or: TerminalText.table([["pin", key.pin], ["raw-key hash (not a pin)", key.rawKeyHash]]))
  }

  private static let signPins: Command = Command(
    name: "sign", summary: "Write pins.json and pins.jws for a gateway that has no signing key",
    details: """
      The list is made from the configuration and its certificates. One signer must have a P-256 key.
      A command gets the message on standard input, and prints the signature, in binary or base64.
      """,
    options: [
      .config,
      Option(name: "key", value: "FILE", summary: "A P-256 or ML-DSA-65 private key", isRepeatable: true),
      Option(
        name: "command", value: "TEXT", summary: "A shell command that signs, for an HSM or KMS", isRepeatable: true),
      Option(
        name: "public-key", value: "FILE", summary: "The public key of each --command, in order", isRepeatable: true),
      Option(name: "out", short: "o", value: "DIR", summary: "Where to write, if not the folder that `signed` names"),
    ]
  ) { invocation in
    let signers = try signers(of: invocation)
    let (settings, preview) = try preview(invocation)
    guard let folder = invocation.value("out") ?? settings.signedFolder?.value else {
      throw UsageError("--out is required, because the configuration has no `signed` folder")
    }
    let documents = try PinDocuments(signing: preview.nextList(after: folder), with: signers)
    try PrivateFile.makeFolder(folder, mode: 0o755)
    let files = [(PinDocuments.jsonName, documents.json), (PinDocuments.jwsName, documents.jws)]
    // The gateway may run as another user.
    try LockedFolder(folder).replace(files.map { ("\(folder)/\($0)", $1) }, isPublic: true)
    Console.out("Wrote pins.json and pins.jws in \(folder).\n" + describe(documents.list, isJWS: true))
    for warning in preview.warnings(about: documents.list) { Console.error("warning: " + warning.message) }
  }

  private static let verifyPins: Command = Command(
    name: "verify", summary: "Check a pins.json or pins.jws as an app would, and show it",
    details: "The exit status is 1 unless one of the keys has signed the list and it has not expired.",
    options: [
      Option(name: "public-key", value: "FILE", summary: "A key that apps trust", isRequired: true, isRepeatable: true)
    ], operands: [Operand(name: "FILE", summary: "The list, or - for standard input")]
  ) { invocation in
    let keys = try invocation.pinKeys()
    let document = try contents(of: invocation.operands[0])
    let isJWS = PinList.isJWS(document)
    do {
      let list =
        isJWS
        ? try PinList(jws: document) { keys.vouch(for: $0) }
        : try PinList(json: document) { keys.vouch(for: $0, on: $1, algorithm: .es256, form: .der) }
      try list.checkCurrent(now: Instant.now().unixSeconds)
      Console.out("The list is valid.\n" + describe(list, isJWS: isJWS))
    } catch { throw Failure("\(invocation.operands[0]) is refused: \(error)") }
  }

  private static let pinStatus: Command = Command(
    name: "status", summary: "Show each key's stage and the next step",
    details: """
      It asks the running gateway; without one, it shows what a gateway would do at start. The exit
      status is 1 if a pinned certificate, or a list signed offline, expires within 30 days.
      """,
    options: [.config, .json]
  ) { invocation in
    let gateway = try ControlClient(stateDirectory: Configuration.stateDirectory(in: invocation.configPath))
    let report =
      try gateway?.call(Server.Action.pins.rawValue, [String: String](), answer: PinReport.self)
      ?? preview(invocation).1.report()
    if gateway == nil { Console.error("note: no gateway is running, so this is what one would do at start") }
    try invocation.report(report, or: describe(report))
    for warning in report.warnings { Console.error("warning: " + warning.message) }
    guard report.expiring.isEmpty else { throw Failure(report.expiring.joined(separator: "; ")) }
  }

  private static func contents(of path: String) throws(Failure) -> [UInt8] {
    do { return try TextFile.contents(of: path == "-" ? "/dev/stdin" : path) } catch {
      throw Failure("\(path) \(error)")
    }
  }

  private static func preview(_ invocation: Invocation) throws -> (PinSettings, PinPreview) {
    let configuration = try Configuration.load(invocation.configPath)
    guard let settings = configuration.pins else { throw Failure("\(configuration.file) has no `pins` section") }
    return (settings, try PinPreview(settings, of: configuration, now: Instant.now().unixSeconds))
  }

  private static func signers(of invocation: Invocation) throws -> [PinSigner] {
    let files = invocation.values("key")
    let commands = invocation.values("command")
    guard (1...PinList.mostSignatures).contains(files.count + commands.count) else {
      throw UsageError("give 1 to \(PinList.mostSignatures) signers, each with --key or --command")
    }
    guard commands.count == invocation.values("public-key").count else {
      throw UsageError("give one --public-key for each --command")
    }
    return try files.map { try PrivateFile.read($0) { try PinSigner(PrivateKey(pem: $0)) } }
      + zip(commands, invocation.values("public-key")).map { text, path in
        try PrivateFile.read(path) { pem in
          let command = SigningCommand(text: text, publicKey: try PublicKey(pem: pem))
          return try PinSigner(publicKey: command.publicKey) { try command.sign($0, encoding: $1) }
        }
      }
  }

  private static func describe(_ list: PinList, isJWS: Bool) -> String {
    var facts = [["issued", UTCTime.text(list.issuedAt)], ["expires", UTCTime.text(list.expiresAt)]]
    if isJWS { facts += [["serial", "\(list.serial)"], ["enforce", "\(list.enforce)"]] }
    facts += list.sealKeys.map { ["seal key", $0.id] }
    return TerminalText.table(
      facts + list.pins.map { [$0.isPrimary ? "primary" : "backup", "\($0.spkiHash)  \($0.host)"] })
  }

  private static func describe(_ report: PinReport) -> String {
    let hosts = report.hosts.map { host in
      let keys = host.keys.map { "  \($0.pin)  \(describe($0))" }
      return ([host.name] + keys + ["  next: \(host.next)"]).joined(separator: "\n")
    }
    let list = "The list has serial \(report.serial) and expires at \(UTCTime.text(report.expires))."
    return ([list] + hosts).joined(separator: "\n\n")
  }

  private static func describe(_ key: PinReport.Key) -> String {
    let date = TerminalText.time(key.until)
    switch key.stage {
    case .unpublished: return "not published"
    case .published: return "published; safe to serve from \(date)"
    case .safeToServe: return "safe to serve"
    case .heldBack: return "held back until \(date)"
    case .serving: return "serving; its certificate expires at \(date)"
    case .replaced: return "replaced; safe to retire from \(date)"
    case .safeToRetire: return "safe to retire"
    }
  }
}
