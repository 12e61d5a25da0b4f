import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

struct Answer: Sendable {
  var body: Data
  let response: HTTPURLResponse

  var status: Int { response.statusCode }
}

/// The server's certificate chain failed the pin check, so the request was not sent.
struct PinMismatch: Error {
  let host: String
}

/// Sends each request exactly once, through URLSession: no redirect, no cache, no stored password.
final class Transport: Sendable {
  typealias Judge = @Sendable (URLAuthenticationChallenge) -> (URLSession.AuthChallengeDisposition, URLCredential?)

  private let session: URLSession
  private let delegate: TransferDelegate
  private let responseLimit: Int
  private let judge: Judge

  /// Without a judge, the system alone validates servers.
  init(responseLimit: Int, judge: Judge? = nil) {
    let configuration = URLSessionConfiguration.ephemeral
    configuration.urlCache = nil
    configuration.urlCredentialStorage = nil
    self.responseLimit = responseLimit
    self.judge = judge ?? { _ in (.performDefaultHandling, nil) }
    delegate = TransferDelegate(responseLimit: responseLimit, judge: self.judge)
    session = URLSession(configuration: configuration, delegate: delegate, delegateQueue: nil)
  }

  deinit { session.finishTasksAndInvalidate() }

  func respond(to challenge: URLAuthenticationChallenge) -> (URLSession.AuthChallengeDisposition, URLCredential?) {
    judge(challenge)
  }

  func send(_ request: Outgoing) async throws -> Answer {
    #if canImport(FoundationNetworking)
      // When a reused connection dies before the answer, libcurl sends the request again unless it would have to
      // rewind a body, which the delegate refuses. It never does so on a new connection.
      if !request.isRepeatable, request.isBodiless {
        let single = URLSession(configuration: session.configuration, delegate: delegate, delegateQueue: nil)
        defer { single.finishTasksAndInvalidate() }
        return try await send(request, in: single)
      }
    #endif
    return try await send(request, in: session)
  }

  /// The shared stores are those that a background session fills.
  func forgetCookiesAndCache(of hosts: [String]) {
    if let own = session.configuration.httpCookieStorage { own.cookies?.forEach(own.deleteCookie) }
    for cookie in HTTPCookieStorage.shared.cookies ?? [] {
      let domain = "." + cookie.domain.lowercased().drop { $0 == "." }
      if hosts.contains(where: { ".\($0.lowercased())".hasSuffix(domain) }) {
        HTTPCookieStorage.shared.deleteCookie(cookie)
      }
    }
    URLCache.shared.removeAllCachedResponses()
  }

  private func send(_ request: Outgoing, in session: URLSession) async throws -> Answer {
    try Task.checkCancellation()
    let task: URLSessionTask
    if case .file(let file, _) = request.body {
      task = session.uploadTask(with: try request.urlRequest(), fromFile: file)
    } else {
      task = session.dataTask(with: try request.urlRequest())
    }
    let transfer = delegate.watch(task)
    task.resume()
    return try await withTaskCancellationHandler {
      try await transfer.answer()
    } onCancel: {
      transfer.finish(.failure(CancellationError()))
      task.cancel()
    }
  }
}

extension Outgoing {
  fileprivate var isBodiless: Bool {
    switch body {
    case nil: true
    case .data(let data): data.isEmpty
    case .file(let file, _): (try? file.resourceValues(forKeys: [.fileSizeKey]).fileSize) ?? 0 == 0
    }
  }
}
