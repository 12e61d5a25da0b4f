import HTTP
import SealwickCrypto
import SealwickWire

/// A request that tests can copy and change.
struct SampleRequest {
  static let now: Int = 1_798_170_000
  static let nonce: String = "7C9E6679-7425-40DE-944B-E07FC1F90AE7"
  static let key: HMACKey = HMACKey(secret: Array(1...32))

  var method: String = "POST"
  var target: String = "/v1/pay?to=7"
  var authority: String = "api.example.com"
  var fields: [(String, String)] = []
  var bodyLength: BodyLength = .none

  var head: RequestHead {
    var head = RequestHead(method: method, target: target, authority: authority, fields: fields)
    head.bodyLength = bodyLength
    return head
  }

  func setting(_ name: String, _ value: String?) -> SampleRequest {
    var copy = self
    copy.fields.removeAll { $0.0 == name }
    if let value { copy.fields.append((name, value)) }
    return copy
  }

  /// The refusal's name, or `pass`.
  static func outcome(_ body: () throws -> Void) -> String {
    do { try body() } catch { return (error as? Refusal)?.code.name.string ?? "\(error)" }
    return "pass"
  }
}

/// Changes text at random, the same way on every run.
struct SeededMutator {
  var state: UInt64

  mutating func number(below limit: Int) -> Int {
    state = state &* 2_862_933_555_777_941_757 &+ 3_037_000_493
    return Int(state >> 32) % limit
  }

  mutating func mutate(_ text: String) -> String {
    var bytes = Array(text.utf8)
    let pool = bytes + Array("\"\\%;:=,()[]{}/.?#&@-+e09 \u{0}\u{7F}é".utf8)
    for _ in 0...number(below: 2) {
      let start = number(below: bytes.count + 1)
      let length = number(below: 8) == 0 ? bytes.count : number(below: 3)
      let replacement = (0..<number(below: 3)).map { _ in pool[number(below: pool.count)] }
      bytes.replaceSubrange(start..<min(start + length, bytes.count), with: replacement)
    }
    return String(decoding: bytes, as: UTF8.self)
  }
}
