import Checks

extension Tokens {
  private static let names: [String] = [
    "name", "issuer", "audience", "jwks", "ca", "refresh_every", "bind", "max_lifetime", "claims", "session_claim",
  ]
  private static let most: Int = 32

  /// One mapping, or a list of them.
  static func readAll(_ setting: Setting) throws -> Definitions<Tokens> {
    var issuers = Definitions<Tokens>()
    let items = try setting.nonEmptyItems()
    guard items.count <= most else { throw setting.error("`tokens` has more than \(most) issuers; remove some") }
    for item in items {
      guard let section = item.attempt({ try $0.section(names) }), !section.isMisspelt("name"),
        let name = item.attempt({ _ in try section["name"]?.shortName() ?? TokenSettings.defaultName })
      else {
        issuers.hasUnknownNames = true
        continue
      }
      let entry = item.attempt { item in
        let entry = try Tokens(section, name: name)
        guard !issuers.names.contains(name) else {
          throw item.error("another issuer is also called `\(name)`; give each its own `name`, and leave one without")
        }
        if let twin = issuers.all.first(where: { $0.settings.issuer == entry.settings.issuer }) {
          throw item.error("`\(twin.settings.name)` has the same `issuer`; keep one entry, and list all its audiences")
        }
        return entry
      }
      issuers.add(name, entry)
    }
    return issuers
  }

  private init(_ section: Section, name: String) throws {
    let audience = try section.require("audience", example: "api.example.com")
    // Tools that rewrite YAML 1.1 turn `off` into `false`. `no` may well be the name of an audience.
    let audiences =
      ["off", "false"].contains((try? audience.text())?.lowercased())
      ? nil
      : try audience.list { item in
        let text = try item.text()
        item.warn(ForeignSyntax.inListItem(text) ?? ForeignSyntax.inClaim(text))
        return text
      }
    let issuer = try section.require("issuer", example: "https://login.example.com")
    issuer.warn(ForeignSyntax.inClaim(try issuer.text()))
    settings = TokenSettings(
      issuer: try issuer.text(),
      audiences: audiences,
      maxLifetime: try section["max_lifetime"]?.unlessOff { try $0.wholeSeconds(.seconds(1) ... .days(3650)) },
      bind: try section["bind"]?.flag() ?? false)
    settings.name = name
    settings.claims = try section["claims"]?.claimRules() ?? []
    if let claim = section["session_claim"] { settings.sessionClaim = ClaimName(try claim.text()) }
    jwks = try KeySource(section, issuer: issuer)
    refreshEvery = try section["refresh_every"]?.time(.seconds(1) ... .days(1)) ?? .minutes(5)
  }
}

extension Tokens.KeySource {
  fileprivate init(_ section: Section, issuer: Setting) throws {
    if section["jwks"] == nil, !section.isMisspelt("jwks"), let url = WebAddress(try issuer.text()) {
      guard url.usesTLS else {
        throw section.setting.error(
          "\(section.setting.label) has no `jwks`, and only an https:// issuer is asked for its keys; "
            + "add it, as in `jwks: jwks.json`")
      }
      let address = DiscoveryDocument.address(for: try issuer.text())
      self = .discovery(Located(address, at: issuer.location), ca: try section["ca"]?.path())
      return
    }
    let setting = try section.require("jwks", example: "https://login.example.com/jwks.json")
    let text = try setting.text()
    guard !text.hasPrefix("{") else {
      throw setting.error("`jwks` takes an address or a path, not the keys themselves")
    }
    if text.contains("://") {
      guard WebAddress(text)?.usesTLS == true else {
        throw setting.invalid(expected: "an https:// address without a user part, or the path of a file")
      }
      setting.warn(ForeignSyntax.inKeysAddress(text))
      self = .url(Located(text, at: setting.location), ca: try section["ca"]?.path())
    } else {
      try section.refuse(["ca"], because: "when `jwks` is a file")
      self = .file(try setting.path())
    }
  }
}

extension Setting {
  /// In the order of their names, so that two routes with the same rules are equal.
  fileprivate func claimRules() throws -> [ClaimRule] {
    try members().sorted { $0.name < $1.name }.readEach { member in
      guard !member.isMapping else {
        throw member.error(
          "\(member.label) takes a value or a list; reach into an object with a dot, as in `a.b: value`")
      }
      let values = try member.list { item in
        let text = try item.text()
        item.warn(ForeignSyntax.inListItem(text).flatMap { text.contains("=") ? nil : $0 })
        return text
      }
      return ClaimRule(ClaimName(member.name), among: values)
    }
  }
}

extension Definitions<Tokens> {
  /// Reads the `from` of something that takes tokens. Without one, it takes `default`, which must then exist.
  func accepted(by from: Setting?, of owner: Setting) throws -> [String]? {
    guard let from else {
      guard try find(TokenSettings.defaultName) == nil else { return nil }
      throw owner.error("every issuer has a `name`, so no token could pass; add `from: [\(names.first ?? "NAME")]`")
    }
    return try from.list { item in
      let name = try item.text()
      guard try find(name) == nil else { return name }
      throw item.error("no issuer is named \(item.shown); \(Spelling.advice(for: name, among: names))")
    }.sorted()
  }
}

extension RouteReader {
  func token(signature: SignaturePolicy) throws -> TokenPolicy {
    guard let setting = section["token"] else {
      return TokenPolicy(mode: context.issuers == nil ? .off : min(signature.mode, .optional))
    }
    let (mode, options) = try setting.check(options: ["scopes", "from", "claims"])
    guard mode != .off else { return TokenPolicy() }
    guard let issuers = context.issuers else {
      throw setting.error("this route uses `token`, but no issuer is named; add a top-level `tokens` section")
    }
    let scopes = try options["scopes"]?.list { item in
      let scope = try item.text()
      // RFC 6749, section 3.3.
      guard scope.isLabel, !scope.contains(" ") else { throw item.invalid(expected: "a list, as in `[read, write]`") }
      item.warn(ForeignSyntax.inListItem(scope))
      return scope
    }
    let claims = try options["claims"]?.claimRules() ?? []
    // An issuer's own mistake has been reported, and must not change what this route's other settings may be.
    let from = setting.attempt { try issuers.accepted(by: options["from"], of: $0) } ?? nil
    return TokenPolicy(mode: mode, scopes: scopes ?? [], claims: claims, issuers: from)
  }
}
