import Addresses
import Config
import Credentials
import Dispatch
import Glibc
import Net
import Pins
import Proxy
import Store
import Synchronization
import Telemetry

/// A running gateway: its workers, its store and the control loop with the admin listener.
package final class Server: @unchecked Sendable {
  struct Tally {
    var succeeded = 0
    var failed = 0
    var lastFailed = false

    mutating func add(didFail: Bool) {
      if didFail { failed += 1 } else { succeeded += 1 }
      lastFailed = didFail
    }
  }

  struct State {
    var loaded: LoadedConfiguration
    var bound: [ServedListener.Key: SocketAddress] = [:]
    var reloads = (configuration: Tally(), certificates: Tally())
    var isStopping = false
    /// Once it serves, this gateway only finishes its requests.
    var successor: Successor?
  }

  package static let version: String = "0.2.0"
  /// For the open connections of the admin listener and the management API, which a drain does not wait for.
  private static let replacedDelayMilliseconds: Int = 1000

  package let adminAddress: SocketAddress?
  let startedAt: Int = Instant.now().unixSeconds
  let logs: GatewayLogs
  let services: Services
  let workers: [Worker]
  let manage: ManageServer
  let acme: ACMEService
  let history = TrafficHistory(startingAt: Instant.now().unixSeconds)
  let state: Mutex<State>
  /// Reloads, certificate changes and stopping take turns here.
  let changes = DispatchQueue(label: "changes")
  let controlLoop: EventLoop
  let census: CensusKeeper
  /// The control loop's.
  var monitors: [UpstreamMonitor] = []
  private var adminServer: SimpleServer?
  private var control: ControlServer?
  private let predecessor: Predecessor?

  /// Returns once it is serving. `isQuiet` keeps events off standard error.
  package init(_ configuration: Configuration, isQuiet: Bool = false, succeeding predecessor: Predecessor? = nil) throws
  {
    try TLSLibrary.requireHybridGroup()
    HostProcess.prepareForServing()
    let loaded = try LoadedConfiguration(configuration)
    let logs = GatewayLogs(isQuiet: isQuiet)
    let headStart = try predecessor?.prepare(loaded, events: logs.events)
    let services = Services(
      store: try Self.openStore(configuration, events: logs.events, headStart: headStart), logs: logs,
      stateDirectory: configuration.stateDirectory.value)
    self.predecessor = predecessor
    self.logs = logs
    self.services = services
    acme = ACMEService(
      store: services.store, stateDirectory: configuration.stateDirectory.value, pins: services.pins,
      events: logs.events)
    let count = configuration.workers ?? HostProcess.coreCount
    let sockets: Sockets
    let admin: ListeningSocket?
    let manageSocket: ListeningSocket?
    let challengeSockets: ACMEService.Sockets
    do {
      try predecessor?.requireNoWorse(services.store)
      try services.issuers.admit(configuration)
      logs.use(try GatewayLogs.open(configuration.logs))
      sockets = try Self.bind(loaded.listeners, workerCount: count)
      admin = try configuration.admin.map { try Self.bind($0, count: 1, role: "admin")[0] }
      manageSocket = try Self.bindManage(loaded, replacing: nil)
      challengeSockets = try ACMEService.bind(loaded, replacing: nil)
      manage = try ManageServer(services: services, loaded: loaded, audit: logs.confirmedAudit)
      controlLoop = try EventLoop()
      workers = try (0..<count).map { try Worker(index: $0, loaded: loaded, services: services) }
    } catch {
      services.store.close()
      throw error
    }
    census = CensusKeeper(workers: workers.map(\.metrics.tally), store: services.store, on: controlLoop)
    adminAddress = admin?.address
    state = Mutex(State(loaded: loaded))
    control = try startControlServer()
    if let admin {
      adminServer = try SimpleServer(admin, on: controlLoop, bodyLimit: 16 << 10) { self.answerAdmin($0) }
      logs.events.write(
        .info, "listening", "admin listener", [("role", "admin"), ("address", admin.address.description)])
    }
    for (index, worker) in workers.enumerated() { startThread(named: "worker-\(index)") { worker.loop.run() } }
    startThread(named: "control") { self.controlLoop.run() }
    if predecessor == nil { loaded.startFetching(events: logs.events) }
    activate(loaded, sockets: sockets, manageSocket: manageSocket)
    acme.adopt(loaded, sockets: challengeSockets, isReload: false, on: controlLoop)
    for address in ListeningSockets.closeUnused() {
      logs.events.write(.warning, "socket_unused", "systemd listens on \(address), but no setting has that address")
    }
    services.shortages.warnIfDescriptorsAreTooFew(forConnections: configuration.limits.connections)
    startThread(named: "upkeep") { self.keepUp() }
    logs.events.write(
      .info, "ready", "Sealwick \(Self.version) with \(TLSLibrary.version)",
      [("workers", "\(count)"), ("config", configuration.outline.identity)])
    if let predecessor { predecessor.relieve(by: self) } else { HostProcess.notifySupervisor("READY=1") }
  }

  /// Where it listens, in the configuration's order.
  package var addresses: [SocketAddress] {
    state.withLock { state in state.loaded.listeners.compactMap { state.bound[$0.key] } }
  }
  var loaded: LoadedConfiguration { state.withLock { $0.loaded } }
  var reloads: (configuration: Tally, certificates: Tally) { state.withLock { $0.reloads } }
  var isStopping: Bool { state.withLock { $0.isStopping || $0.successor != nil } }
  var isReplaced: Bool { state.withLock { $0.successor != nil } }

  func replaceControlServer() throws(SystemError) {
    control?.retire()
    control = try startControlServer()
  }

  /// Leaves every new connection and command to the successor.
  func stopAccepting() {
    control?.retire()
    controlLoop.mailbox.post { self.adminServer?.stopAccepting() }
    manage.stopAccepting()
    acme.stop(on: controlLoop)
    onEveryWorker { worker, _ in worker.frontend.drain {} }
  }

  /// Fails readiness, lets requests in flight finish within the deadline, and closes the store.
  package func stop() {
    guard !state.withLock({ exchange(&$0.isStopping, with: true) }) else { return }
    let drain = loaded.configuration.drain
    let longest = isReplaced ? drain.timeoutAfterUpgrade : drain.timeout
    logs.events.write(.info, "draining", "finishing requests in flight, for at most \(longest)")
    if !isReplaced { HostProcess.notifySupervisor("STOPPING=1") }
    let delay = isReplaced ? Self.replacedDelayMilliseconds : drain.delay.milliseconds
    _ = DispatchSemaphore(value: 0).wait(timeout: .now() + .milliseconds(delay))
    changes.sync {}
    acme.stop(on: controlLoop)
    let drained = DispatchGroup()
    for worker in workers {
      drained.enter()
      worker.post { $0.frontend.drain { drained.leave() } }
    }
    let deadline: DispatchTime = .now() + .milliseconds(drain.timeout.milliseconds)
    let lastDeadline: DispatchTime = .now() + .milliseconds(longest.milliseconds)
    // Nobody waits for a replaced gateway, until its successor is stopped too.
    func wait(for group: DispatchGroup) -> Bool {
      var until = deadline
      while group.wait(timeout: until) == .timedOut {
        guard until < lastDeadline, state.withLock({ $0.successor })?.isPresent == true else { return false }
        until = min(.now() + .milliseconds(250), lastDeadline)
      }
      return true
    }
    if !wait(for: drained) {
      logs.events.write(
        .warning, "drain_timed_out", "closing \(services.connections.open.used) connections that are still open")
    }
    if let predecessor { _ = wait(for: predecessor.presence) }
    control?.stop()
    manage.stop()
    services.receipts.stop()
    services.activity.flush()
    // A stored change gets its audit line on its worker's loop.
    services.store.finishChanges()
    onEveryWorker { worker, _ in worker.loop.stop() }
    census.finish()
    services.store.close()
    logs.events.write(.info, "stopped", "the store is closed")
    services.spans.flush()
    logs.flush()
  }

  /// Returns when every worker has run it.
  func onEveryWorker(_ work: @escaping @Sendable (Worker, Int) -> Void) {
    let done = DispatchGroup()
    for (index, worker) in workers.enumerated() {
      done.enter()
      worker.post { worker in
        work(worker, index)
        done.leave()
      }
    }
    done.wait()
  }

  private func keepUp() {
    while !isStopping {
      let (now, loaded) = (Instant.now(), loaded)
      services.store.maintain(now: now)
      loaded.android?.statusList.refreshIfDue(now: now, events: logs.events)
      for source in loaded.tokenKeys { source.refreshIfDue(now: now) }
      services.issuers.catchUp(events: logs.events)
      services.users.tick(now: now)
      services.receipts.tick(asking: loaded.apple, now: .now())
      loaded.manageListener?.tickets?.rotateIfDue(now: now)
      for listener in loaded.listeners { listener.tickets?.rotateIfDue(now: now) }
      reloadChangedCertificates(of: loaded)
      services.pins.update()
      history.sampleIfDue(at: Instant.now().unixSeconds) { Traffic(of: workers.map(\.metrics)) }
      sleep(1)
    }
  }

  static func openStore(
    _ configuration: Configuration, events: EventLog, isForServing: Bool = true, headStart: JournalHeadStart? = nil
  ) throws(ConfigError) -> any Store {
    try configuration.openStore(isForServing: isForServing, headStart: headStart) { event in
      switch event {
      case .created: events.write(.info, "store_created", event.description)
      case .floorRaised: events.write(.warning, "floor_raised", event.description)
      case .fault: events.write(.error, "store_failed", event.description)
      case .warning(let name, let message): events.write(.warning, name, message)
      }
    }
  }
}
