import SealwickWire

/// The checks that a verdict reports, in its order.
enum Check: Int, CaseIterable {
  case signature, nonce, digest, appAttest, token

  static let count: Int = 5

  var name: Bytes {
    switch self {
    case .signature: "signature"
    case .nonce: "nonce"
    case .digest: "digest"
    case .appAttest: "app_attest"
    case .token: "token"
    }
  }
}

enum CheckResult: Equatable {
  case off, skipped, pass
  /// What `enforce` answers, or would have.
  case failed(RefusalCode)

  static let all: [CheckResult] = [.off, .skipped, .pass] + RefusalCode.allCases.map(CheckResult.failed)

  /// Its place in `all`.
  var index: Int {
    switch self {
    case .off: 0
    case .skipped: 1
    case .pass: 2
    case .failed(let code): 3 + Int(code.rawValue)
    }
  }

  var name: Bytes {
    switch self {
    case .off: "off"
    case .skipped: "skipped"
    case .pass: "pass"
    case .failed(let code): code.name
    }
  }
}

struct Verdict: Equatable {
  private var results = InlineArray<5, CheckResult>(repeating: .off)

  subscript(check: Check) -> CheckResult {
    get { results[check.rawValue] }
    set { results[check.rawValue] = newValue }
  }

  static func == (left: Verdict, right: Verdict) -> Bool {
    left.results.indices.allSatisfy { left.results[$0] == right.results[$0] }
  }

  func visit(_ body: (Check, CheckResult) -> Void) {
    for index in 0..<Check.count { if let check = Check(rawValue: index) { body(check, results[index]) } }
  }

  var hasFailure: Bool { Check.allCases.contains { if case .failed = self[$0] { true } else { false } } }

  /// The value of `Sealwick-Verdict`.
  fileprivate func write(to output: inout ByteBuffer) {
    visit { check, result in
      if check != .signature { output.append(", ") }
      output.append(check.name)
      output.append("=")
      output.append(result.name)
    }
  }
}

/// The text of the last verdict on a route, since nearly every request there has the same one.
final class VerdictText {
  private var verdict: Verdict?
  private var text = ByteBuffer()

  /// Valid until the next call.
  func of(_ wanted: Verdict) -> Bytes {
    if verdict != wanted {
      verdict = wanted
      text.removeAll()
      wanted.write(to: &text)
    }
    return text.bytes
  }
}
