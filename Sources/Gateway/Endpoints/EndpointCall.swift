import Addresses
import Net
import Proxy
import SealwickWire
import Store

/// One request to one of the gateway's own endpoints. It is answered once, and an answer that comes after its client
/// has left or its time is up goes nowhere.
final class EndpointCall {
  /// Only until `Endpoints.serve` returns.
  let request: ClientRequest
  let address: IPAddress
  private let deadline: Alarm
  private var completion: ((Result<OwnResponse, Refusal>) -> Void)?

  init(_ request: ClientRequest, on loop: EventLoop, completion: @escaping (Result<OwnResponse, Refusal>) -> Void) {
    self.request = request
    self.completion = completion
    address = request.progress.client
    deadline = Alarm(on: loop)
  }

  var client: String { address.description }
  var body: Bytes { request.body.bytes ?? "" }
  var isWanted: Bool { completion != nil }

  func cancel() {
    deadline.cancel()
    completion = nil
  }

  func finish(_ result: Result<OwnResponse, Refusal>) {
    let waiting = completion
    cancel()
    waiting?(result)
  }

  /// A JSON object, whose members `write` appends.
  func answer(status: Int, _ write: (inout ByteBuffer) -> Void) {
    var members = ByteBuffer()
    write(&members)
    let body = Array("{".utf8) + members.bytes.dropFirst() + Array("}\n".utf8)
    finish(.success(OwnResponse(status: status, type: "application/json", body: body)))
  }

  func answerWithNoContent() { finish(.success(OwnResponse(status: 204))) }

  /// Starts a wait. `succeeded` runs even if the client has left, so that every stored change gets its audit line.
  func awaiting<Value>(_ succeeded: @escaping (Value) -> Void) -> StoreCompletion<Value> {
    deadline.start(milliseconds: Inquirer.waitLimitMilliseconds) { self.finish(.failure(.storeUnavailable)) }
    return { result in
      switch result {
      case .success(let value): succeeded(value)
      case .failure(let refusal): self.finish(.failure(refusal))
      }
    }
  }
}
