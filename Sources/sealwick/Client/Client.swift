import Config
import FoundationEssentials
import Gateway
import Glibc
import Net
import SealwickWire

/// Sends the command line's requests, each on a connection of its own.
struct Client {
  private let trust: TLSClientContext.Trust
  private let isVerbose: Bool

  init(trust: TLSClientContext.Trust, isVerbose: Bool = false) throws(TLSError) {
    try TLSLibrary.requireHybridGroup()
    // A server that answers and closes in the middle of an upload must not end the process.
    signal(SIGPIPE, SIG_IGN)
    (self.trust, self.isVerbose) = (trust, isVerbose)
  }

  func send(_ request: ClientRequest) throws -> Fetch.Answer {
    var location = try Fetch.Location(request.server.origin)
    (location.authority, location.target) = (request.authority, request.target)
    var fetch = Fetch()
    (fetch.method, fetch.fields) = (request.method, request.headers)
    fetch.body = request.body.isEmpty && !["POST", "PUT", "PATCH"].contains(request.method) ? nil : request.body
    (fetch.timeoutMilliseconds, fetch.answerLimit) = (300_000, ClientRequest.largestBody)
    trace("> ", ["\(request.method) \(request.target) HTTP/1.1", "Host: \(request.authority)"])
    trace("> ", request.headers.map { "\($0.name): \($0.value)" })
    let answer = try fetch.perform(location, trust: trust)
    if let group = answer.tlsGroup { trace("* ", ["TLS key exchange: \(group.name.string)"]) }
    trace("< ", answer.headLines)
    return answer
  }

  /// The JSON answer of one of the gateway's own endpoints.
  func call<Value: Decodable>(_ request: ClientRequest, for type: Value.Type) throws -> Value {
    let answer = try send(request)
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    guard answer.status < 300, let value = try? decoder.decode(type, from: Data(answer.body)) else {
      let advice =
        switch answer.refusal {
        case .attestationInvalid?, .deviceUnattested?:
          "A simulated device needs `app_attest` with `test_root` in the gateway's configuration."
        case nil: "Is this a Sealwick gateway?"
        default: ""
        }
      throw Failure("\(request.method) \(request.target) answered \(answer.explanation) \(advice)".stripped)
    }
    return value
  }

  private func trace(_ mark: String, _ lines: [String]) {
    if isVerbose { for line in lines { Console.error(mark + line) } }
  }
}

extension Fetch.Answer {
  var refusal: RefusalCode? { self["Sealwick-Refusal"]?.withBytes { RefusalCode(name: $0) } }

  var headLines: [String] { ["HTTP/1.1 \(status)"] + fields.map { "\($0.name): \($0.value)" } }

  /// The status, and the code of a refusal.
  var summary: String { "\(status)" + (refusal.map { " " + $0.name.string } ?? "") }

  /// The summary, and what a refusal says to fix.
  var explanation: String {
    struct Problem: Decodable { let detail: String }
    let detail = refusal == nil ? nil : try? JSONDecoder().decode(Problem.self, from: Data(body)).detail
    return summary + (detail.flatMap { $0.hasControlCharacter ? nil : ": " + $0 } ?? ".")
  }
}
