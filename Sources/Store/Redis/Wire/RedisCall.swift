import SealwickWire

/// A command on its way. It ends with exactly one call of `succeed` or `fail`.
class RedisCall {
  /// Kept, to be sent again if Redis says that it did not run it.
  final var command = ByteBuffer()
  /// Nil for a command to one particular server, which needs no lease and follows no redirection.
  final var partition: Int?
  final var waitsForReplicas: Bool = false
  final var attempts: Int = 0
  /// Monotonic microseconds.
  final var startedAt: Int = 0
  final var next: RedisCall?

  func succeed(_ reply: RedisReply) {}
  func fail(_ failure: RedisFailure) {}
}

typealias RedisResult = Result<RedisValues, RedisFailure>

final class ClosureCall: RedisCall {
  let completion: (RedisResult) -> Void

  init(_ command: RedisCommand, completion: @escaping (RedisResult) -> Void = { _ in }) {
    self.completion = completion
    super.init()
    command.write(to: &self.command)
    waitsForReplicas = command.waitsForReplicas
  }

  override func succeed(_ reply: RedisReply) { completion(.success(reply.values)) }
  override func fail(_ failure: RedisFailure) { completion(.failure(failure)) }
}

/// First in, first out, through the calls' own links.
struct CallQueue {
  private(set) var first: RedisCall?
  private(set) var count: Int = 0
  private var last: RedisCall?

  mutating func append(_ call: RedisCall) {
    if let last { last.next = call } else { first = call }
    last = call
    count += 1
  }

  mutating func popFirst() -> RedisCall? {
    guard let call = first else { return nil }
    first = call.next.take()
    if first == nil { last = nil }
    count -= 1
    return call
  }
}
