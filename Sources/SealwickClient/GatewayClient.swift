import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif
#if canImport(LocalAuthentication)
  import LocalAuthentication
#endif

/// Sends requests to a Sealwick gateway. It enrols the device on first use, signs every request, keeps the user's tokens
/// fresh, and recovers from the refusals that allow it.
///
/// ```swift
/// let client = try GatewayClient(GatewayClient.Configuration(gateway: gateway))
/// let (data, response) = try await client.data(for: request)
/// ```
///
/// Make one client for each gateway, and keep it. Calls throw `SealwickError`, `URLError` or `CancellationError`.
public final class GatewayClient: Sendable, CustomReflectable {
  let sender: RequestSender
  private let device: Device
  private let tokens: TokenKeeper
  private let approver: Approver
  private let foreign: ForeignRequests

  /// Checks the configuration, and touches neither the network nor the Keychain.
  public convenience init(_ configuration: Configuration) throws {
    let platform = Platform(for: configuration)
    try configuration.validate(on: platform)
    try self.init(configuration, platform: platform)
  }

  init(_ configuration: Configuration, platform: Platform) throws {
    let installation = Installation(files: platform.files)
    sender = try RequestSender(configuration: configuration, platform: platform)
    let store = TokenStore(sender: sender, installation: installation)
    device = Device(sender: sender, installation: installation, tokens: store)
    tokens = TokenKeeper(sender: sender, device: device, store: store)
    approver = Approver(sender: sender, device: device)
    foreign = ForeignRequests(sender: sender)
  }

  /// The device's ID and standing, with no request and no prompt.
  public var deviceState: DeviceState {
    get async throws {
      let hasStepUpKey = try approver.hasKey(forToken: await tokens.header)
      return DeviceState(try device.store.reload(), hasStepUpKey: hasStepUpKey)
    }
  }

  /// Sets the clock, enrols, attests and fetches an HMAC key now, so that the first request need not wait for them.
  /// If it throws, that request tries again.
  @discardableResult
  public func prepare() async throws -> DeviceState {
    try await sender.setClock()
    try await device.biometry.telling {
      try await device.prepare(
        withIssuedKey: !sender.configuration.issuedKeyPaths.isEmpty, bearer: tokens.bearerForEnrolment())
    }
    return try await deviceState
  }

  /// What happens from now on. Each use of this property gives a stream of its own, which keeps the newest 64 unread.
  public var events: AsyncStream<Event> { sender.events.stream() }

  /// Signs and sends a request to the gateway, and gives the upstream's answer, whatever its status.
  ///
  /// The user's token is added unless the request has an `Authorization` header. Redirects are followed; one to another
  /// origin gets no signature, token, cookie or body.
  /// After a redirect an error describes the last request, and the first may have run. A body without a `Content-Type`
  /// goes as `application/octet-stream`.
  ///
  /// - Parameter safeToRepeat: Allows a second copy where the first may have run, as after a lost answer. GET, HEAD and
  ///   OPTIONS are always taken to be safe.
  public func data(for request: URLRequest, safeToRepeat: Bool = false) async throws -> (Data, HTTPURLResponse) {
    try await send(outgoing(request, file: nil), safeToRepeat: safeToRepeat)
  }

  /// As `data(for:safeToRepeat:)`, with the body in a file that must not change until the call returns.
  public func upload(for request: URLRequest, fromFile file: URL, safeToRepeat: Bool = false) async throws -> (
    Data, HTTPURLResponse
  ) {
    try await send(outgoing(request, file: file), safeToRepeat: safeToRepeat)
  }

  /// As `data(for:safeToRepeat:)`, but returns once the head of a successful answer has come. Any other answer, and a
  /// sealed one, is read whole first.
  public func bytes(for request: URLRequest, safeToRepeat: Bool = false) async throws -> (
    ResponseBytes, HTTPURLResponse
  ) {
    let (pipe, reader) = BodyPipe.make(limit: sender.configuration.maxResponseSize)
    return (reader, try await send(request, into: pipe, safeToRepeat: safeToRepeat))
  }

  /// As `data(for:safeToRepeat:)`, with the answer's body in a temporary file. Move or remove it.
  /// There is a file whatever the status. A download cannot be resumed.
  public func download(for request: URLRequest, safeToRepeat: Bool = false) async throws -> (URL, HTTPURLResponse) {
    try await Download.run(limit: sender.configuration.maxDownloadSize) {
      try await send(request, into: $0, safeToRepeat: safeToRepeat)
    }
  }

  /// Signs the handshake, and gives the task once it is open. The URL's scheme may be `wss` or `https`.
  /// An upstream's other answer, a redirect included, is thrown as `invalidResponse` with its `status`.
  public func webSocket(for request: URLRequest) async throws -> URLSessionWebSocketTask {
    var handshake = try await outgoing(request, file: nil, takesWebSocket: true)
    guard handshake.method == "GET", !handshake.isSealed else {
      throw SealwickError(.invalidRequest, "A WebSocket opens with GET, on a path that is not sealed.")
    }
    handshake.delivery = .webSocket
    let response = try await device.biometry.telling { try await sender.send(handshake, as: caller(for: handshake)) }
    guard let task = response.webSocket else {
      throw SealwickError(kind: .invalidResponse, message: "The upstream opened no WebSocket.", status: response.status)
    }
    return task
  }

  /// Signs a request for any transport to send, once, now and unchanged. Its path cannot be sealed.
  ///
  /// That transport must follow no redirect, and pins only if it passes its challenges to `respond(to:)`.
  /// A covered `Cookie` header comes from `HTTPCookieStorage.shared`, unless the request has its own.
  public func sign(_ request: URLRequest) async throws -> URLRequest { try await sign(request, file: nil) }

  /// As `sign(_:)`, for a transport that takes the body from this file.
  public func sign(_ request: URLRequest, fromFile file: URL) async throws -> URLRequest {
    try await sign(request, file: file)
  }

  /// Judges the answer to a request from `sign(_:)`. If it gives true, the client has repaired what it could and has
  /// waited: sign the request again and send it. A refusal that allows no retry is thrown.
  /// So is any refusal of a request that is not among the last 256 that this client signed.
  ///
  /// - Parameters:
  ///   - body: The answer's, if it is at hand. It adds the gateway's explanation to an error.
  ///   - retries: How often this request has been sent again. There is no fourth retry.
  public func shouldSignAgain(
    _ signed: URLRequest, after response: HTTPURLResponse, body: Data? = nil, retries: Int, safeToRepeat: Bool = false
  ) async throws -> Bool {
    try await device.biometry.telling {
      try await foreign.callsForAnother(
        signed, after: Response(body: body ?? Data(), head: response), retries: retries, isSafe: safeToRepeat)
    }
  }

  /// Asks for Face ID or Touch ID once, and sends the request with the user's approval, for a route with `step_up`.
  ///
  /// A user who has no step-up key gets one under the same prompt, which needs a recent login. The request is sent at
  /// most once: after a refusal, the app decides whether to ask again. Cancelling the task dismisses the prompt.
  /// A redirect is followed without the approval. A key that the gateway refuses is dropped, and the next call
  /// registers another.
  ///
  /// - Parameter reason: The prompt's text. It is not signed, so build it and the request from the same values.
  public func approve(_ request: URLRequest, reason: String) async throws -> (Data, HTTPURLResponse) {
    try await approve(request, prompt: PromptRequest(reason: reason))
  }

  /// Makes the user's step-up key, with one prompt. Call it just after a login; later the gateway answers `loginRequired`.
  public func registerStepUpKey(reason: String) async throws { try await register(PromptRequest(reason: reason)) }

  #if canImport(LocalAuthentication)
    /// As `approve(_:reason:)`. A context that the user has already passed shows no prompt; cancelling invalidates it.
    public nonisolated(nonsending) func approve(_ request: URLRequest, reason: String, context: LAContext?) async throws
      -> (Data, HTTPURLResponse)
    {
      try await approve(request, prompt: PromptRequest(reason: reason, context: context))
    }

    /// As `registerStepUpKey(reason:)`, with a context of the app's.
    public nonisolated(nonsending) func registerStepUpKey(reason: String, context: LAContext?) async throws {
      try await register(PromptRequest(reason: reason, context: context))
    }
  #endif

  /// Signs an upload for a background session to send later, with `uploadTask(with:fromFile:)` and the same file.
  ///
  /// The route needs a `max_age`. The token in the request is not refreshed afterwards, and the path cannot be sealed.
  /// The file must not change. A background session follows redirects by itself, so the route must give none.
  public func signUpload(_ request: URLRequest, fromFile file: URL, validFor lifetime: TimeInterval) async throws
    -> URLRequest
  {
    let upload = try await outgoing(request, file: file)
    guard !upload.isSealed, (1...31_536_000).contains(lifetime) else {
      throw SealwickError(.invalidRequest, "An upload that is signed ahead is not sealed, and lasts 1 s to a year.")
    }
    return try await device.biometry.telling {
      try await sender.signAhead(upload, as: caller(for: upload), lifetime: Int(lifetime))
    }
  }

  /// Answers a challenge as the client's own session would. Call it from a background session's delegate to pin it too.
  public func respond(to challenge: URLAuthenticationChallenge) -> (URLSession.AuthChallengeDisposition, URLCredential?)
  {
    let answer = sender.transport.respond(to: challenge)
    // The server's key may have been replaced, and no call of the client's is there to fetch the new list.
    if answer.0 == .cancelAuthenticationChallenge { Task { [sender] in try await sender.lists.updateNow() } }
    return answer
  }

  /// Whether the client holds a user's tokens.
  public var isLoggedIn: Bool {
    get async throws { try await tokens.isLoggedIn }
  }

  /// Takes the tokens of a login that the app has done itself. Without `expiresIn`, a JWT's own `exp` is used.
  public func logIn(accessToken: String, refreshToken: String? = nil, expiresIn: TimeInterval? = nil) async throws {
    try await tokens.logIn(Grant(accessToken: accessToken, refreshToken: refreshToken, expiresIn: expiresIn))
  }

  /// Ends an OAuth login: checks the `state` in `callback`, and exchanges its code at the token endpoint.
  public func logIn(callback: URL, redirectURI: String, pkce: PKCE) async throws {
    try await device.biometry.telling {
      try await tokens.logIn(code: pkce.code(in: callback), redirectURI: redirectURI, verifier: pkce.verifier)
    }
  }

  /// Forgets the tokens, empties the shared `URLCache` and removes the gateway's cookies. Then it revokes the tokens.
  /// If that fails, the user is logged out on this device all the same. After `storageUnavailable`, call it again.
  /// A failed revocation is not tried again.
  public func logOut() async throws {
    try await device.biometry.telling { try await tokens.logOut { [sender] in sender.forgetCookiesAndCache() } }
  }

  /// Replaces the device key, and keeps the device. If the answer is lost, a later call of any kind completes it.
  public func rotateDeviceKey() async throws {
    try await device.biometry.telling { try await device.rotate(bearer: tokens.bearerForEnrolment()) }
  }

  /// Revokes this device and forgets its keys. The next request enrols a new one. This is also the way out of
  /// `key_revoked`.
  public func removeDevice() async throws { try await device.biometry.telling { try await device.remove() } }

  /// Erases the device's keys, the tokens and the cookies, with no prompt and no request. The gateway revokes nothing.
  /// This is the way out when the device key cannot be used, as after the user has denied Face ID.
  public func forgetDevice() async throws {
    sender.forgetCookiesAndCache()
    try await device.forget()
  }

  /// Looks for a jailbreak, injected code and a debugger, and reports what it finds to the gateway if that can be
  /// reached. What follows is up to the app and to the routes' `refuse_flagged`.
  @discardableResult
  public func checkIntegrity() async -> [IntegritySignal] {
    let signals = IntegrityRules.signals(from: sender.platform.probe)
    // A prompt would let the user hold the report back.
    let avoidsPrompt = sender.configuration.requiresBiometry && !sender.configuration.issuedKeyPaths.isEmpty
    for signal in signals {
      let event = Report(type: signal.type, severity: "high", host: sender.origin.name, reason: signal.reason)
      guard let report = try? event.request(to: sender.origin, now: sender.clock.now) else { continue }
      let signing = device.signing(withIssuedKey: avoidsPrompt, bearer: tokens.bearerForEnrolment())
      _ = try? await sender.send(report, as: Caller(signing: signing))
    }
    return signals
  }

  /// Keeps keys and tokens out of `dump`.
  public var customMirror: Mirror { Mirror(self, children: [:]) }

  private func outgoing(_ request: URLRequest, file: URL?, takesWebSocket: Bool = false) async throws -> Outgoing {
    var request = request
    if takesWebSocket { request.url = request.url?.spelled(forWebSocket: false) }
    // Now, or the default would take the place of the session's own.
    if let type = sender.transport.fields.additional["content-type"],
      request.value(forHTTPHeaderField: "Content-Type") == nil
    {
      request.setValue(type, forHTTPHeaderField: "Content-Type")
    }
    var outgoing = try Outgoing(request)
    guard outgoing.origin == sender.origin else {
      throw SealwickError(.invalidRequest, "The URL's scheme, host and port must be those of the gateway.")
    }
    outgoing.applyPathRules(of: sender.configuration)
    if let file { try await outgoing.attach(file: file, cryptography: sender.platform.cryptography) }
    return outgoing
  }

  private func send(_ request: Outgoing, safeToRepeat: Bool) async throws -> (Data, HTTPURLResponse) {
    var request = request
    request.isDeclaredSafe = safeToRepeat
    let response = try await device.biometry.telling { try await sender.follow(request, as: caller(for: request)) }
    return (response.body, response.head)
  }

  private func send(_ request: URLRequest, into pipe: BodyPipe, safeToRepeat: Bool) async throws -> HTTPURLResponse {
    var request = try await outgoing(request, file: nil)
    request.delivery = .piped(pipe)
    let (body, head) = try await send(request, safeToRepeat: safeToRepeat)
    try pipe.fill(with: body)
    return head
  }

  private func sign(_ request: URLRequest, file: URL?) async throws -> URLRequest {
    let unsigned = try await outgoing(foreign.original(of: request), file: file, takesWebSocket: true)
    var signed = try await device.biometry.telling { try await foreign.sign(unsigned, as: caller(for: unsigned)) }
    signed.url = signed.url?.spelled(forWebSocket: request.url?.isWebSocket == true)
    return signed
  }

  private func approve(_ request: URLRequest, prompt: PromptRequest) async throws -> (Data, HTTPURLResponse) {
    let request = try await outgoing(request, file: nil)
    let own = request.headers["authorization"].map(Bearer.init(header:))
    let response = try await device.biometry.telling {
      try await approver.send(
        request, after: prompt, bearer: own ?? tokens.bearer(), forEnrolment: own ?? tokens.bearerForEnrolment())
    }
    return (response.body, response.head)
  }

  private func register(_ prompt: PromptRequest) async throws {
    try await device.biometry.telling {
      try await approver.registerKey(after: prompt, bearer: tokens.bearer(), forEnrolment: tokens.bearerForEnrolment())
    }
  }

  private func caller(for request: Outgoing) -> Caller {
    let own = request.headers["authorization"]
    let forEnrolment = own.map(Bearer.init(header:)) ?? tokens.bearerForEnrolment()
    return Caller(signing: device.signing(bearer: forEnrolment), bearer: own == nil ? tokens.bearer() : nil)
  }
}
