import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

/// Runs the system's own validation of a server. The pin decision follows it, in `PinStore`.
protocol TrustEvaluator: Sendable {
  /// Nil unless the challenge is for server trust.
  func evaluate(_ challenge: URLAuthenticationChallenge) -> ServerTrust?
}

struct ServerTrust {
  /// Whether the system accepts the chain for the challenge's host.
  let isValid: Bool
  /// The certificates, in DER, of the path that the system built, leaf first. Not the list that the server sent, to
  /// which anyone can add a pinned certificate.
  let chain: [Data]
  /// What to answer the challenge with if the server is accepted.
  let credential: URLCredential
}
