import Checks
import SealwickWire

/// One thread's way to verify one issuer's tokens, with the keys that it last published.
package protocol TokenVerifying: AnyObject {
  var name: String { get }
  /// Its `iss`.
  var issuer: String { get }

  /// Whether it has verified this token lately.
  func knows(_ text: Bytes) -> Bool
  func verify(_ text: Bytes, now: Int) throws(Refusal) -> VerifiedToken
}

/// Chooses whose keys a token is tried with. Only that issuer is asked, so no other's outage can touch the token.
struct Issuers {
  private let all: [any TokenVerifying]

  init(_ all: [any TokenVerifying]) { self.all = all }

  var isEmpty: Bool { all.isEmpty }

  subscript(index: Int) -> any TokenVerifying { all[index] }

  func wouldVerify(_ text: Bytes) -> Bool { !all.isEmpty && !all.contains { $0.knows(text) } }

  func choose(for text: Bytes, among policy: TokenPolicy) throws(Refusal) -> Int {
    var found = all.count == 1 ? 0 : all.firstIndex { $0.knows(text) }
    if found == nil, let claimed = try Token.claimedIssuer(of: text) {
      found = all.firstIndex { claimed.isText($0.issuer) }
    }
    guard let found, policy.takes(issuer: all[found].name) else {
      throw Refusal(.tokenInvalid, "The token is from an issuer that this route does not take.")
    }
    return found
  }
}
