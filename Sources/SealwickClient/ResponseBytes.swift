import Foundation

/// An answer's body as it arrives. Read it once. Dropping it, or cancelling the task that reads it, ends the request.
public struct ResponseBytes: AsyncSequence, Sendable {
  public typealias Element = UInt8

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate var pieces: AsyncThrowingStream<Data, any Error>.Iterator
    fileprivate let held: Locked<Int>
    fileprivate var rest: Data = Data()

    public mutating func next() async throws -> UInt8? {
      if rest.isEmpty { rest = try await nextChunk() ?? Data() }
      return rest.popFirst()
    }

    /// The bytes that have come, all at once. Nil at the end.
    package mutating func nextChunk() async throws -> Data? {
      guard rest.isEmpty else {
        defer { rest = Data() }
        return rest
      }
      guard let piece = try await pieces.next() else {
        // A cancelled stream ends as a complete one does.
        try Task.checkCancellation()
        return nil
      }
      held.update { $0 -= piece.count }
      return piece
    }
  }

  let pieces: AsyncThrowingStream<Data, any Error>
  let held: Locked<Int>

  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(pieces: pieces.makeAsyncIterator(), held: held) }
}
