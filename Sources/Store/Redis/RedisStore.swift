import Dispatch
import Glibc
import Model
import Net
import Synchronization
import Telemetry

/// The store for a fleet: everything is in Redis or Valkey, and each gateway keeps only caches.
///
/// Workers talk to Redis on their own loops. One more loop watches the servers and the guards, and carries the
/// commands of changes and of operators, whose threads wait for it.
package final class RedisStore: Store, @unchecked Sendable {
  /// What tests replace.
  struct Environment {
    /// With it, Redis judges by the times that this gateway sends, and a lease outlasts a starved test.
    var clock: (@Sendable () -> Instant)?
    /// Runs the next round after so many milliseconds, on any thread.
    var schedule: (@Sendable (_ milliseconds: Int, _ round: @escaping @Sendable () -> Void) -> Void)?
  }

  private static let roundMilliseconds: Int = 400
  private static let changeLanes: Int = 4
  /// How long opening waits for Redis to answer, and then for a new floor to pass.
  private static let patienceSeconds: (answer: Int, floor: Int) = (3, 6)

  let schema: Schema
  let secret: MasterSecret
  let topology: Topology
  let faults: FaultLog
  let keyCache: KeyCache<KeyOrigin>
  /// Changes to one device take the same lane, so that they do not make each other start again.
  private(set) var lanes: [ChangeLane] = []
  let links: LinkQueue = LinkQueue()
  /// Shared by all work on users, which would otherwise connect anew for each piece.
  private(set) var userRecords: Records?
  /// A gateway holds it for its control socket and its spool.
  let folder: StateFolder?
  private let closed: Atomic<Bool> = Atomic(false)
  private let isFinishing: Atomic<Bool> = Atomic(false)
  private let stateDirectory: String
  private let environment: Environment
  private let report: @Sendable (StoreEvent) -> Void
  private let summary: Mutex<GuardWatcher.Summary> = Mutex(GuardWatcher.Summary())
  private let histograms: Mutex<[Histogram]> = Mutex([])
  private let tls: @Sendable () -> TLSClientContext?
  private let stopped: DispatchSemaphore = DispatchSemaphore(value: 0)

  /// The properties below belong to this loop.
  private let loop: EventLoop
  private let client: RedisClient
  private let discovery: Discovery
  private let watcher: GuardWatcher
  private let alarm: Alarm
  private var round: Int = 0
  /// Checking a guard creates it, so a command first looks whether there is a store.
  private var isWatching: Bool
  private var notices: StoreNotices = StoreNotices(
    whenFull: "Redis is at its `maxmemory`, so signed requests and changes get overloaded")

  /// `tls` is asked again now and then, for renewed certificates. A Redis that is set up wrongly is always an error.
  package convenience init(
    settings: StoreSettings, tls: @escaping @Sendable () -> TLSClientContext?, use: StoreUse,
    report: @escaping @Sendable (StoreEvent) -> Void
  ) throws(StoreError) {
    do { try self.init(settings: settings, tls: tls, use: use, environment: Environment(), report: report) } catch {
      throw StoreError(error)
    }
  }

  init(
    settings: StoreSettings, tls: @escaping @Sendable () -> TLSClientContext?, use: StoreUse, environment: Environment,
    report: @escaping @Sendable (StoreEvent) -> Void
  ) throws {
    guard let redis = settings.redis, let master = settings.secret else {
      throw StoreError(.invalid, "a Redis store needs its address and `secret`")
    }
    let clock = environment.clock
    stateDirectory = settings.stateDirectory
    self.environment = environment
    self.report = report
    // A folder that has seen keys here is the witness of a store that has been emptied.
    isWatching = use != .visiting || OpenFile.exists(GuardWatcher.marker(in: stateDirectory))
    if use == .importing { try OpenFile.makeDirectory(stateDirectory) }
    folder = use == .serving ? try StateFolder(settings.stateDirectory) : nil
    secret = try MasterSecret(master)
    topology = Topology(redis)
    faults = FaultLog(report: report)
    self.tls = tls
    schema = Schema(settings: redis, policy: settings.policy, secret: secret, clock: clock)
    keyCache = KeyCache(capacity: settings.keyCacheCapacity)
    loop = try EventLoop()
    client = RedisClient(
      on: loop, topology: topology, scripts: schema.scripts, faults: faults,
      timeoutMilliseconds: max(redis.timeoutMilliseconds, 1000))
    discovery = Discovery(
      client: client, schema: schema, leaseSeconds: clock == nil ? RedisNode.leaseSeconds : 60, report: report)
    watcher = GuardWatcher(client: client, schema: schema, stateDirectory: settings.stateDirectory, report: report)
    alarm = Alarm(on: loop)
    lanes = (0..<Self.changeLanes).map { _ in ChangeLane(records: makeRecords()) }
    userRecords = makeRecords()
    faults.isMuted.store(true, ordering: .relaxed)
    let mustFindStore = !isWatching
    loop.mailbox.post { self.poll() }
    startThread(named: "redis") {
      self.loop.run()
      self.loop.dismantle()
      self.stopped.signal()
    }
    do { try start(isForServing: use == .serving, mustFindStore: mustFindStore) } catch {
      close()
      throw error
    }
  }

  var isClosed: Bool { closed.load(ordering: .relaxed) }
  var takesChanges: Bool { !isFinishing.load(ordering: .relaxed) }
  var guards: GuardWatcher.Summary { summary.withLock { $0 } }

  package var isReady: Bool { isAnswering && !isFull }

  private var isFull: Bool {
    let now = Instant.now()
    return topology.distinctPrimaries.contains { $0.isFull(at: now) }
  }

  private var isAnswering: Bool {
    let now = Instant.now()
    return !isClosed && guards.ready.contains(now.uptimeMicroseconds)
      && topology.primaries.allSatisfy { $0?.isLeased(at: now) == true }
  }

  package var statistics: StoreStatistics {
    var statistics = StoreStatistics()
    statistics.floor = guards.floor
    statistics.errors = faults.count.load(ordering: .relaxed)
    statistics.hasLostKeys = guards.lostPartitions > 0
    statistics.isFull = isFull
    let doubt = guards.doubt
    statistics.replayUnknownFrom = doubt?.lowerBound ?? 0
    statistics.replayUnknownUntil = doubt?.upperBound ?? 0
    return statistics
  }

  package var latencies: [Histogram] { histograms.withLock { $0 } }

  package func makeSession(worker: Int, loop: EventLoop) -> any StoreSession {
    let client = makeClient(on: loop, timeoutMilliseconds: topology.settings.timeoutMilliseconds)
    histograms.withLock { $0.append(client.latency) }
    return RedisSession(store: self, client: client)
  }

  package func derivedSecret(for purpose: String) -> [UInt8] { secret.derived(for: purpose) }

  /// Every claim carries the policy too, so nothing is missed if Redis does not answer now.
  package func apply(_ policy: StorePolicy, now: Instant) {
    schema.policy = policy
    try? checkGuards()
  }

  /// Redis expires what is old, and the store's own loop does the rest.
  package func maintain(now: Instant) {}

  package func finishChanges() {
    isFinishing.store(true, ordering: .sequentiallyConsistent)
    for lane in lanes { lane.drain() }
    links.drain()
  }

  package func close() {
    guard !closed.exchange(true, ordering: .sequentiallyConsistent) else { return }
    for lane in lanes { lane.drain() }
    links.drain()
    faults.isMuted.store(true, ordering: .relaxed)
    loop.mailbox.post { [self] in
      alarm.cancel()
      loop.stop()
    }
    stopped.wait()
    folder?.unlock()
  }

  /// Records with connections of their own, since `WAIT` holds one up.
  func makeRecords() -> Records {
    let timeout = topology.settings.timeoutMilliseconds
    return Records(
      client: makeClient(on: loop, timeoutMilliseconds: 2 * timeout + 1000), schema: schema,
      stateDirectory: stateDirectory)
  }

  /// Returns once every partition has answered, and this gateway knows all that had changed.
  func checkGuards(_ request: GuardRequest = GuardRequest()) throws(RedisFailure) {
    guard !isClosed else { throw .unavailable("the store is closed") }
    let failure: RedisFailure?? = loop.mailbox.wait { [self] done in
      discovery.poll()
      watcher.checkAll(request) { [self] failure in
        publishSummary()
        done(failure)
      }
    }
    if let failure = failure ?? .unavailable("Redis did not answer") { throw failure }
  }

  private func makeClient(on loop: EventLoop, timeoutMilliseconds: Int) -> RedisClient {
    RedisClient(
      on: loop, topology: topology, scripts: schema.scripts, faults: faults, timeoutMilliseconds: timeoutMilliseconds)
  }

  private func start(isForServing: Bool, mustFindStore: Bool) throws {
    defer { faults.isMuted.store(false, ordering: .relaxed) }
    let patience = max(Self.patienceSeconds.answer * 1000, topology.settings.timeoutMilliseconds)
    var deadline = Instant.now().uptimeMilliseconds + patience
    while true {
      do {
        if mustFindStore { try findStore() }
        try checkGuards()
        // A second round takes what one guard knows of the store's past to the others.
        if schema.board.heldSince(0) != nil { try checkGuards() }
        break
      } catch let error as RedisFailure {
        if case .misconfigured = error { throw error }
        guard Instant.now().uptimeMilliseconds < deadline else { if isForServing { return } else { throw error } }
        usleep(20_000)
      }
    }
    deadline = Instant.now().uptimeMilliseconds + Self.patienceSeconds.floor * 1000
    while isForServing, !isAnswering, Instant.now().uptimeMilliseconds < deadline { usleep(20_000) }
  }

  private func findStore() throws {
    loop.mailbox.post { self.discovery.poll() }
    guard try makeRecords().hasStore() else {
      let place =
        "under the prefix `\(topology.settings.prefix)` in database \(topology.settings.database) of this Redis"
      throw StoreError(.notFound, "there is no store \(place); check --config and its `store`")
    }
    loop.mailbox.post { self.isWatching = true }
  }

  private func poll() {
    if round.isMultiple(of: 5) {
      topology.tls = tls()
      for node in topology.nodes { topology.resolve(node) }
    }
    publishSummary()
    discovery.poll()
    if round > 0, isWatching { watcher.poll() }
    round += 1
    guard let schedule = environment.schedule else {
      return alarm.start(milliseconds: Self.roundMilliseconds) { self.poll() }
    }
    schedule(Self.roundMilliseconds) { self.loop.mailbox.post { self.poll() } }
  }

  private func publishSummary() {
    let latest = watcher.summarise()
    summary.withLock { $0 = latest }
    notices.events(for: statistics, uptimeMilliseconds: loop.now.uptimeMilliseconds).forEach(report)
  }
}

extension Mailbox {
  /// Starts work on the loop, and blocks until it calls back. Nil if the loop has stopped.
  func wait<Value: Sendable>(for work: @escaping (_ done: @escaping @Sendable (Value) -> Void) -> Void) -> Value? {
    let result = Mutex<Value?>(nil)
    let done = DispatchSemaphore(value: 0)
    let finish: @Sendable (Value) -> Void = { value in
      result.withLock { $0 = value }
      done.signal()
    }
    post { work(finish) }
    _ = done.wait(timeout: .now() + 60)
    return result.withLock { $0 }
  }
}
