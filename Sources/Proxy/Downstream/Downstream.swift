import Addresses
import Admission
import Credentials
import HTTP
import Net
import SealwickWire

/// One request's way back to its client: an HTTP/1.1 connection or an HTTP/2 stream. No call on it calls back.
/// After `endResponse` or `abort` it must not be used.
package protocol Downstream: AnyObject {
  /// The sender should stop until `RequestHandler.downstreamDrained`.
  var isCongested: Bool { get }

  /// The request's body is held back until this is first called.
  func resumeBody()
  func pauseBody()
  /// A hint, before the upstream's answer is read.
  func willSend()
  /// An interim or the final head. After a 101, content in both directions is the tunnel's bytes.
  func send(_ head: borrowing ResponseHead)
  func send(content: Bytes)
  func endResponse(trailers: borrowing Fields)
  /// Ends the response so that the client can tell that it is not whole.
  func abort()
}

extension Downstream {
  package func willSend() {}
}

/// A client's connection, as the worker sees it while shutting down or short of memory.
protocol ClientConnection {
  /// What its requests have in the memory ledger, with their upstream connections.
  var heldBytes: Int { get }

  /// Ends its requests, after its socket has been reset.
  func evicted()
  /// Finishes the requests that are in flight or on their way, and then closes.
  func drain()
}

/// Who is at the other end of a connection.
package final class Peer {
  /// The socket's, or the one that a PROXY header gave.
  package let address: IPAddress
  package let addressText: [UInt8]
  /// Nil on a plain listener.
  package let tlsGroup: TLSGroup?
  let listener: ServedListener.Key
  /// What the client showed. Whether it is trusted is judged for each request.
  let certificate: ClientCertificate?
  /// What its listener last had. A connection can outlive its listener, and must not start to forward then.
  var checksFor: AskingProxy?
  var hasSentRequest: Bool = false
  private(set) lazy var requester: Requester = Requester(at: address)

  init(address: IPAddress, listener: ServedListener.Key, tlsGroup: TLSGroup?, certificate: ClientCertificate?) {
    self.listener = listener
    self.certificate = certificate
    self.address = address
    addressText = Array(address.description.utf8)
    self.tlsGroup = tlsGroup
  }
}
