import Addresses
import Checks
import Model
import SealwickWire

/// What a step needs from outside. Its byte views are valid until the admission is next called.
package enum Question {
  package enum Subject {
    case address(IPAddress)
    /// The key's device, or the key if it has none.
    case device(KeyRecord)
    case user(UserName)
  }

  package enum Key {
    case id(Bytes)
    /// For a request without an assertion.
    case briefID(Bytes)
    case shortID(Bytes)
    case defaultKey([UInt8])
    /// By the user's `indexName`.
    case user(String)
    /// By the user's `stepUpName`.
    case stepUp(String)
  }

  /// The listener, and the client's certificate as it is judged now.
  case entrance
  case limit(RateLimit, of: Subject)
  case key(Key)
  case claim(Claim)
  /// The newest keys of the issuer at this place in the rulebook's list, for a token whose key is unknown.
  case tokenKeys(issuer: Int)
  case standing(TokenIdentity, presenter: KeyRecord?, bind: Bool)
  case link(LinkRequest)
  /// The whole body, of which each piece goes to `Admission.inspect`. Up to `inMemory` bytes must not go to disk.
  case body(inMemory: Int)
  /// Leave for costly work, measured in public-key checks.
  case turn(cost: Int)
}

package enum Answer {
  case entrance(Entrance)
  case limit(LimitAnswer)
  case key(KeyAnswer)
  case claim(ClaimAnswer)
  /// The verifier has the keys that the issuer publishes.
  case tokenKeys
  case standing(TokenAnswer)
  case link(LinkAnswer)
  /// The body is whole. Nil stands for one that is on disk.
  case body(Bytes?)
  case bodyNotHeld(Refusal)
  case turn(hasWaited: Bool)
  /// For any question.
  case unavailable

  // An answer to another question counts as none.
  var entrance: Entrance { if case .entrance(let answer) = self { answer } else { Entrance() } }
  var limit: LimitAnswer { if case .limit(let answer) = self { answer } else { .unavailable } }
  var key: KeyAnswer { if case .key(let answer) = self { answer } else { .unavailable } }
  var claim: ClaimAnswer { if case .claim(let answer) = self { answer } else { .unavailable } }
  var standing: TokenAnswer { if case .standing(let answer) = self { answer } else { .unavailable } }
  var link: LinkAnswer { if case .link(let answer) = self { answer } else { .unavailable } }

  func wholeBody() throws(Refusal) -> Bytes? {
    switch self {
    case .body(let bytes): return bytes
    case .bodyNotHeld(let refusal): throw refusal
    default: throw .noRoomForBody
    }
  }
}

extension Refusal {
  package static var bodyTooLarge: Refusal { Refusal(.bodyTooLarge, "The body is larger than this route's max_body.") }
  package static var noRoomForBody: Refusal {
    Refusal(.overloaded, "The gateway has no room for this body now. Try again shortly.")
  }
}
