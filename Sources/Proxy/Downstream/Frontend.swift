import Addresses
import Config
import Credentials
import Net
import SealwickCrypto
import SealwickWire
import Telemetry

/// What one configuration says about clients' connections and requests. Each worker has its own.
package final class ProxySettings {
  let limits: Limits
  let listeners: [ServedListener]
  let checksForProxy: Bool
  private let trustedProxies: [IPNetwork]

  package init(limits: Limits, trustedProxies: [IPNetwork], listeners: [ServedListener]) {
    self.limits = limits
    self.trustedProxies = trustedProxies
    self.listeners = listeners
    checksForProxy = listeners.contains { $0.settings.checksFor != nil }
  }

  func isTrustedProxy(_ address: IPAddress) -> Bool { trustedProxies.contains { $0.contains(address) } }
  func listener(_ key: ServedListener.Key) -> ServedListener? { listeners.first { $0.key == key } }
}

/// One worker's listeners and its clients' connections.
package final class Frontend {
  /// How long an idle connection stays open in a drain, for a request that may be on its way.
  static let drainGraceMilliseconds: Int = 1000

  package let loop: EventLoop
  /// Set it before the first listener.
  package var handlers: (any RequestHandlerSource)?
  package var checkHandlers: (any CheckHandlerSource)?
  package let costlyWork: CostlyWork
  let metrics: ConnectionMetrics
  let bodies: BodyStorage
  let shortages: Shortages
  /// For what HTTP/2 streams send. The one that was given back last is still in the processor's cache.
  var streamBuffers = BufferPool()
  private(set) var settings: ProxySettings
  private(set) var isDraining: Bool = false
  private let counts: ConnectionCounts
  private let requestIDPrefix: [UInt8] = Array(Hex.encode(SecureRandom.bytes(8)).utf8)
  private var requestCount: UInt64 = 0
  private var timestamps = Timestamps()
  private var listeners: [ServedListener.Key: Listener] = [:]
  /// Each with the address that it counts against, if any.
  private var connections: [ObjectIdentifier: (connection: Connection, counted: IPAddress?)] = [:]
  private var spareStreams = Spares<HTTP2Downstream>()
  private var whenDrained: (() -> Void)?

  package init(
    on loop: EventLoop, settings: ProxySettings, counts: ConnectionCounts, room: BodyRoom, shortages: Shortages,
    metrics: ConnectionMetrics
  ) {
    self.loop = loop
    self.settings = settings
    self.counts = counts
    self.metrics = metrics
    self.shortages = shortages
    costlyWork = CostlyWork(on: loop, metrics: metrics)
    bodies = BodyStorage(room: room, on: loop)
    loop.memory.join(counts.buffers, mailbox: loop.mailbox, release: evictLargest)
  }

  /// Serves under `settings` from the next request on, and closes the listeners that they lack.
  package func adopt(_ settings: ProxySettings) {
    self.settings = settings
    counts.buffers.setLimit(settings.limits.bufferMemory)
    for (key, listener) in listeners where settings.listener(key) == nil {
      listener.close()
      listeners[key] = nil
    }
  }

  package func listen(on socket: ListeningSocket, as key: ServedListener.Key, mayUseReserve: Bool = false)
    throws(SystemError)
  {
    listeners[key] = try Listener(
      socket, on: loop, mayUseReserve: mayUseReserve, shed: shedForDescriptors,
      accepted: { self.accept($0, from: $1, at: key) })
  }

  /// Stops accepting, and calls `done` when the last connection has closed.
  package func drain(then done: @escaping () -> Void) {
    for listener in listeners.values { listener.close() }
    listeners = [:]
    isDraining = true
    guard !connections.isEmpty else { return done() }
    whenDrained = done
    for (connection, _) in connections.values { (connection.delegate as? any ClientConnection)?.drain() }
  }

  /// Counts a connection against its client's address, once that is known.
  func admit(_ connection: Connection, from address: IPAddress) -> Bool {
    guard let limit = settings.limits.connectionsPerAddress, !settings.isTrustedProxy(address) else { return true }
    guard counts.add(from: address, limit: limit) else { return false }
    connections[ObjectIdentifier(connection)]?.counted = address
    return true
  }

  func nextHandler(for peer: Peer) -> (any RequestHandler)? {
    peer.hasSentRequest = true
    guard settings.checksForProxy || peer.checksFor != nil else { return handlers?.nextHandler() }
    if let listener = settings.listener(peer.listener) { peer.checksFor = listener.settings.checksFor }
    guard let proxy = peer.checksFor else { return handlers?.nextHandler() }
    return checkHandlers?.nextHandler(for: proxy)
  }

  var httpDate: Bytes { timestamps.httpDate(unixSeconds: loop.now.unixSeconds) }

  func nextRequestNumber() -> UInt64 {
    requestCount &+= 1
    return requestCount
  }

  func writeRequestID(_ number: UInt64, to output: inout ByteBuffer) {
    output.append(array: requestIDPrefix)
    output.append(hex: number, width: 16)
  }

  func takeStream() -> HTTP2Downstream { spareStreams.take() ?? HTTP2Downstream(frontend: self) }

  func putBack(_ stream: HTTP2Downstream) {
    if !spareStreams.keep(stream, owning: stream.stream.capacity) { stream.timer.cancel() }
  }

  private func shedForDescriptors() {
    metrics.count(.descriptors)
    shortages.descriptorsRanOut(now: loop.now)
  }

  /// Closing those that hold most frees the memory at the cost of the fewest clients.
  private func evictLargest(toFree bytes: Int) {
    shortages.memoryRanOut(now: loop.now)
    let holders = connections.values.map { entry in
      let client = entry.connection.delegate as? any ClientConnection
      return (connection: entry.connection, client: client, held: entry.connection.heldBytes + (client?.heldBytes ?? 0))
    }
    var left = bytes
    for holder in holders.sorted(by: { $0.held > $1.held }) where left > 0 && holder.held > 0 {
      left -= holder.held
      metrics.count(.memory)
      holder.connection.reset()
      holder.client?.evicted()
    }
  }

  private func accept(_ connection: Connection, from address: IPAddress, at key: ServedListener.Key) {
    guard let listener = settings.listener(key), counts.open.take(1, limit: settings.limits.connections) else {
      metrics.count(.connectionLimit)
      return connection.close()
    }
    let id = ObjectIdentifier(connection)
    connections[id] = (connection, nil)
    connection.whenClosed = { self.connectionClosed(id) }
    Handshake(connection, from: address, to: listener, frontend: self).start()
  }

  private func connectionClosed(_ id: ObjectIdentifier) {
    if let address = connections.removeValue(forKey: id)?.counted { counts.remove(from: address) }
    counts.open.giveBack(1)
    if connections.isEmpty { whenDrained.take()?() }
  }
}
