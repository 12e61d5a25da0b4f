import Foundation
import SealwickWire

/// The secrets of one OAuth login (RFC 7636). Make a new value for each attempt.
public struct PKCE: Sendable, CustomReflectable {
  /// For an app that exchanges the code itself.
  public let verifier: String
  let state: String = randomText(bytes: 16)

  public init() { self.init(verifier: randomText(bytes: 32)) }

  init(verifier: String) { self.verifier = verifier }

  /// `code_challenge`, `code_challenge_method` and `state`, to add to the authorization URL.
  public var queryItems: [URLQueryItem] {
    let challenge = Base64.encode(Platform.systemCryptography.sha256(Array(verifier.utf8)), .url)
    return [("code_challenge", challenge), ("code_challenge_method", "S256"), ("state", state)].map(URLQueryItem.init)
  }

  /// Keeps the verifier out of `print` and `dump`.
  public var customMirror: Mirror { Mirror(self, children: [:]) }

  /// The code in the URL to which the login page sent the user back.
  func code(in callback: URL) throws -> String {
    let items = URLComponents(url: callback, resolvingAgainstBaseURL: true)?.queryItems ?? []
    func value(_ name: String) -> String? { items.first { $0.name == name }?.value }
    // Digests are compared so that the time taken says nothing about the state.
    let digests = [value("state") ?? "", state].map { Platform.systemCryptography.sha256(Array($0.utf8)) }
    guard digests[0] == digests[1] else {
      throw SealwickError(.loginRequired, "The callback's state is not this login's.")
    }
    guard let code = value("code") else {
      var error = SealwickError(.loginRequired, "The callback holds no code.")
      error.code = value("error").map(printable)
      throw error
    }
    return code
  }
}
