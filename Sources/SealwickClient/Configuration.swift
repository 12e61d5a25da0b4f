import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension GatewayClient {
  /// What a client needs to know about its gateway. Only the address is required.
  ///
  /// The lists of paths hold prefixes that end at a segment boundary, like the gateway's routes: `/v1/pay` matches
  /// `/v1/pay/7` but not `/v1/payroll`, and `/` matches every request. `{name}` is any one segment, as in
  /// `/accounts/{id}/transfers`. A `*` is no wildcard: it matches only itself.
  public struct Configuration: Sendable {
    /// The scheme, host and port of the gateway. `http` is allowed only for this machine's own addresses.
    public var gateway: URL

    /// Requests here carry an App Attest assertion, if the device is attested.
    public var assertedPaths: [String] = []
    /// Requests here are signed with an HMAC key from the gateway. That is cheaper than the device key, and never asks
    /// for biometry.
    public var issuedKeyPaths: [String] = []
    /// Bodies here are sealed in both directions. This needs `sealKeys` or `listSigningKeys`, and OS 26 or OpenSSL 3.5;
    /// on an older system these requests fail with `unsupported`.
    public var sealedPaths: [String] = []
    /// Headers to sign besides those that the protocol requires: the names in your routes' `cover` lists.
    /// `Cookie`, `User-Agent` and the `Accept` headers can be among them, but not `Host` or `Content-Length`.
    public var coveredHeaders: [String] = []

    /// Turn this off for a gateway that has no `app_attest` settings.
    public var usesAppAttest: Bool = true
    /// Whether a device that App Attest cannot vouch for offers a DeviceCheck token. It needs `usesAppAttest`.
    public var usesDeviceCheck: Bool = true
    /// One of the gateway's debug tokens, to enrol with in place of App Attest. That makes a device of its own, beside
    /// the real one. An empty token is absent. Never ship one.
    public var debugToken: String?
    /// A new device key gets the first of these that the system supports, in the Secure Enclave if any is there.
    public var keyAlgorithms: [DeviceKeyKind.Algorithm] = [.p256]
    /// Whether a system without a Secure Enclave may keep the device key in software.
    public var allowsSoftwareKeys: Bool = true
    /// Whether each use of a new device key asks for Face ID or Touch ID. This needs the Secure Enclave.
    /// Info.plist must have `NSFaceIDUsageDescription`. Signing a report prompts too, unless `issuedKeyPaths` is set.
    public var requiresBiometry: Bool = false
    /// When keys and tokens can be read. Background transfers need the default.
    /// Step-up keys can be used only while the device is unlocked, whatever this says.
    public var storageAccess: StorageAccess = .afterFirstUnlock

    /// The pins that ship in the app, by host: base64(SHA-256(SubjectPublicKeyInfo)). Setting any turns pinning on.
    /// They apply while the client holds no valid signed list. On Linux they are an error: URLSession cannot pin there.
    public var pins: [String: [String]] = [:]
    /// The public keys, in PEM, that may sign the gateway's list of pins and seal keys: P-256 or ML-DSA-65.
    /// Before OS 26, pinning needs a P-256 key among them.
    public var listSigningKeys: [String] = []
    /// The raw X-Wing public keys that ship in the app, by ID. The client seals to the first key of the signed list, or
    /// without one to the key here whose ID sorts last.
    public var sealKeys: [String: Data] = [:]

    /// The OAuth 2.0 endpoint that exchanges codes and refresh tokens. It needs `clientID`.
    public var tokenEndpoint: URL?
    /// The RFC 7009 endpoint at which `logOut()` revokes the refresh token. It needs `clientID`.
    public var revocationEndpoint: URL?
    /// The app's name at those endpoints.
    public var clientID: String?

    /// The shortest signature `window` of the gateway's routes.
    public var signatureWindow: TimeInterval = 300
    /// The longest `Retry-After` that a call waits for. A longer one is thrown, in `SealwickError.retryAfter`.
    public var maxRetryDelay: TimeInterval = 10
    /// The largest response body, in bytes. For a stream, the most that may wait unread.
    public var maxResponseSize: Int = 64 << 20
    /// The largest body that `download(for:)` writes, in bytes.
    public var maxDownloadSize: Int = 1 << 30
    /// What the client's sessions start from: timeouts, proxies, cookies, `protocolClasses` and headers for the gateway.
    /// Its cache and stored passwords are not used. The default is an ephemeral one; a background one is an error.
    /// A stub of the network must answer enrolment too.
    public var sessionConfiguration: URLSessionConfiguration?

    /// Where the client keeps its files. The default is a folder in Application Support.
    public var directory: URL?
    /// Shares the device and the login between an app and its extensions. Each of them also sets `directory` to the
    /// same folder in their App Group's container.
    /// An app that turns this on starts as a new device, logged out. A call waits 90 seconds for another client's
    /// enrolment or refresh, and then throws `storageUnavailable`. Only clients that are running report a change of
    /// biometry, so leave the shared tokens to the client.
    public var keychainAccessGroup: String?
    /// Replaces the Keychain, or on Linux the private files in `directory`.
    /// A program on macOS needs one, unless it is a signed app with the Keychain Sharing capability.
    public var secretStorage: (any SecretStorage)?
    /// Replaces CryptoKit's keys, or on Linux OpenSSL's.
    public var keyProvider: (any DeviceKeyProvider)?
    /// Replaces `DCAppAttestService`. Linux has none of its own.
    public var attestationProvider: (any AttestationProvider)?
    /// Replaces `DCDevice`. Linux has none of its own.
    public var deviceCheckProvider: (any DeviceCheckProvider)?

    public init(gateway: URL) { self.gateway = gateway }
  }
}

extension GatewayClient.Configuration {
  var activeDebugToken: String? { debugToken.flatMap { $0.isEmpty ? nil : $0 } }

  /// Throws unless every setting can be honoured on this platform.
  func validate(on platform: Platform) throws {
    func require(_ condition: Bool, _ message: String) throws {
      if !condition { throw SealwickError(.invalidConfiguration, message) }
    }
    guard let origin = Origin(gateway), origin.isPrivateChannel, ["", "/"].contains(gateway.path), gateway.query == nil
    else {
      throw SealwickError(.invalidConfiguration, "gateway must be an https URL with no path, or http on this machine.")
    }
    try require(
      (assertedPaths + issuedKeyPaths + sealedPaths).allSatisfy { $0.hasPrefix("/") }, "Each path must start with /.")
    try require(maxDownloadSize > 0, "maxDownloadSize must be positive.")
    if let session = sessionConfiguration {
      try require(session.identifier == nil, "sessionConfiguration cannot be a background one. Use signUpload.")
      for name in SessionFields.additionalHeaders(of: session).keys {
        try require(
          !Outgoing.reservedHeaders.contains(name) && name != "authorization",
          "httpAdditionalHeaders cannot set \(printable(name)).")
      }
    }
    try require(!keyAlgorithms.isEmpty, "keyAlgorithms must name an algorithm.")
    try require(
      signatureWindow > 0 && (0...3600).contains(maxRetryDelay) && maxResponseSize > 0,
      "signatureWindow and maxResponseSize must be positive, and maxRetryDelay at most an hour.")
    for endpoint in [tokenEndpoint, revocationEndpoint].compactMap({ $0 }) {
      try require(Origin(endpoint)?.isPrivateChannel == true, "The token and revocation endpoints must use https.")
      try require(clientID != nil, "The token and revocation endpoints need clientID.")
    }
    if keychainAccessGroup != nil {
      try require(directory != nil, "keychainAccessGroup needs a directory that the app and its extensions share.")
      try require(
        Platform.hasKeychain && secretStorage == nil, "keychainAccessGroup does nothing without the Keychain.")
    }
    if !pins.isEmpty {
      try require(platform.trust != nil, "URLSession cannot check pins on this system. Remove pins.")
      try require(origin.isTLS, "Pinning needs an https gateway.")
      try require(
        pins.keys.contains { Origin.canonical(host: $0) == origin.name }, "pins must list the gateway's host.")
    }
    try require(
      listSigningKeys.isEmpty || !pins.isEmpty || !sealedPaths.isEmpty,
      "listSigningKeys does nothing without pins or sealedPaths.")
    try require(
      sealedPaths.isEmpty || !sealKeys.isEmpty || !listSigningKeys.isEmpty,
      "sealedPaths needs sealKeys or listSigningKeys.")
    try require(sealKeys.values.allSatisfy { $0.count == 1216 }, "A seal key is a raw X-Wing key of 1,216 bytes.")
  }
}
