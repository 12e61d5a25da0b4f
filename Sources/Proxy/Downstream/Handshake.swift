import Addresses
import Admission
import Credentials
import HTTP
import Net
import SealwickWire

/// A new connection's PROXY header and TLS handshake, after which it goes to HTTP/1.1 or HTTP/2.
final class Handshake: ConnectionDelegate, TimerTarget, ClientConnection {
  private let connection: Connection
  private let frontend: Frontend
  private let listener: ServedListener.Key
  private let tls: TLSServerContext?
  private let checksFor: AskingProxy?
  private let timer: Timer
  private var address: IPAddress
  private var awaitsProxyHeader: Bool
  private var turns: HandshakeTurns?

  init(_ connection: Connection, from address: IPAddress, to listener: ServedListener, frontend: Frontend) {
    self.connection = connection
    self.address = address
    self.frontend = frontend
    self.listener = listener.key
    tls = listener.context
    checksFor = listener.settings.checksFor
    awaitsProxyHeader = listener.settings.expectsProxyProtocol
    timer = Timer(on: frontend.loop)
  }

  func start() {
    connection.delegate = self
    connection.endsOnHangUp = true
    connection.writeTimeoutMilliseconds = frontend.settings.limits.writeTimeout.milliseconds
    timer.start(milliseconds: frontend.settings.limits.headTimeout.milliseconds, for: self)
    guard awaitsProxyHeader else { return admit() }
    if !frontend.settings.isTrustedProxy(address) { drop(.proxyProtocol) }
  }

  private func admit() {
    guard frontend.admit(connection, from: address) else { return drop(.addressLimit) }
    guard let tls else { return }
    guard let session = tls.makeSession() else { return drop(.handshake) }
    turns = HandshakeTurns(for: Requester(at: address), in: frontend.costlyWork)
    connection.acceptTLS(session)
  }

  func mayContinueHandshake() -> Bool {
    let permission = turns?.ask(for: connection)
    if permission == .noRoom { drop(.handshake) }
    return permission == .granted
  }

  func received(_ bytes: Bytes) -> Int {
    guard awaitsProxyHeader else { return receivedInPlain(bytes) }
    switch ProxyHeader(parsing: bytes) {
    case .incomplete: return 0
    case .invalid:
      drop(.proxyProtocol)
      return bytes.count
    case .complete(let length, let source):
      awaitsProxyHeader = false
      address = source ?? address
      admit()
      return length + (connection.isOpen ? receivedInPlain(bytes.slice(from: length)) : 0)
    }
  }

  /// Without ALPN, HTTP/2 announces itself by its preface (RFC 9113 section 3.3).
  private func receivedInPlain(_ bytes: Bytes) -> Int {
    let preface: Bytes = "PRI * HTTP/2"
    guard bytes.count >= preface.count || !preface.hasPrefix(bytes) else { return 0 }
    handOver(toHTTP2: bytes.hasPrefix(preface), group: nil)
    return connection.delegate?.received(bytes) ?? bytes.count
  }

  func connectionOpened() {
    guard let session = connection.tls else { return }
    // The certificate was the whole answer (RFC 8737 section 4).
    if tls?.validations != nil, session.isValidation {
      timer.cancel()
      return connection.finish(lingering: false)
    }
    let group = session.group
    frontend.metrics.countHandshake(group, isResumed: session.isResumed)
    handOver(toHTTP2: session.choseHTTP2, group: group)
  }

  private func handOver(toHTTP2: Bool, group: TLSGroup?) {
    timer.cancel()
    let certificate = tls?.clientAuthority == nil ? nil : connection.tls?.clientCertificate
    let peer = Peer(address: address, listener: listener, tlsGroup: group, certificate: certificate)
    peer.checksFor = checksFor
    if let turns = turns.take() {
      connection.whenClosed = { [earlier = connection.whenClosed] in
        turns.connectionClosed(hasServed: peer.hasSentRequest)
        earlier?()
      }
    }
    let server: (any ConnectionDelegate & ClientConnection)? =
      toHTTP2
      ? HTTP2Server(connection, peer: peer, frontend: frontend)
      : HTTP1Server(connection, peer: peer, frontend: frontend)
    guard let server else { return connection.close() }
    connection.delegate = server
    if frontend.isDraining { server.drain() }
  }

  var heldBytes: Int { 0 }

  func evicted() { drop(nil) }
  func drain() { timer.start(milliseconds: 2 * Frontend.drainGraceMilliseconds, for: self) }
  func inputEnded(_ end: Connection.End) { drop(nil) }
  func connectionFailed(_ reason: String) { drop(.handshake) }
  func timerExpired() { drop(.timeout) }

  private func drop(_ reason: ConnectionMetrics.Drop?) {
    if let reason { frontend.metrics.count(reason) }
    turns.take()?.connectionClosed(hasServed: false)
    timer.cancel()
    connection.close()
  }
}
