import Addresses
import Glibc
import HTTP
import Net
import SealwickWire

/// One request's way to an upstream server: an HTTP/1.1 connection or an HTTP/2 stream. No call on it calls back.
protocol UpstreamLink: AnyObject {
  /// False until the client is told `upstreamReady`.
  var isReady: Bool { get }
  /// The sender should stop until `upstreamDrained`.
  var isCongested: Bool { get }
  /// What it has in the memory ledger.
  var heldBytes: Int { get }

  /// A request whose length says that it has no content is complete with this.
  func send(_ request: borrowing RequestHead, target: Bytes, authority: Bytes)
  func send(content: Bytes)
  func endRequest(trailers: borrowing Fields)
  func pauseResponse()
  func resumeResponse()
  /// Gives the request up; nothing more is reported. A server that `isSuspect` gets no more on that connection.
  func abandon(isSuspect: Bool)
}

/// Hears what becomes of a request. After `upstreamFinished` or `upstreamFailed` the link must not be used.
protocol UpstreamClient: AnyObject {
  func upstreamReady()
  func upstreamDrained()
  /// A hint, before its answer is read.
  func upstreamWillSend()
  /// An interim or the final head, which the client may edit. After a 101, content is the tunnel's bytes.
  func upstreamSent(head: inout ResponseHead)
  func upstreamSent(content: Bytes)
  func upstreamFinished(trailers: inout Fields)
  func upstreamFailed(_ failure: UpstreamFailure)
}

extension UpstreamClient {
  func upstreamWillSend() {}
}

struct UpstreamFailure: Error {
  enum Kind {
    /// No connection was made, so nothing was sent.
    case notConnected
    /// This process is short of descriptors or memory, so nothing was sent.
    case noResources
    /// The server is certain not to have read the request.
    case undelivered
    /// A connection that had served others closed without an answer. The request may have run.
    case droppedOnReuse
    /// The request may have run.
    case broken
  }

  let kind: Kind
  let reason: String
}

/// Where and how to connect.
package struct Dial: Sendable {
  package var address: SocketAddress
  var tls: TLSClientContext?
  var serverName: String
  var connectMilliseconds: Int
  var writeMilliseconds: Int
  var idleMilliseconds: Int

  func connect(application: String, on loop: EventLoop) throws(UpstreamFailure) -> Connection {
    let session = tls?.makeSession(serverName: serverName, application: application)
    guard (session == nil) == (tls == nil) else {
      throw UpstreamFailure(kind: .notConnected, reason: "cannot start TLS to \(serverName)")
    }
    do {
      let connection = try Connection.connect(
        to: address, tls: session, timeoutMilliseconds: connectMilliseconds, mayUseReserve: false, on: loop)
      connection.writeTimeoutMilliseconds = writeMilliseconds
      return connection
    } catch {
      let isOurs = [EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC].contains(error.code)
      throw UpstreamFailure(kind: isOurs ? .noResources : .notConnected, reason: error.description)
    }
  }
}
