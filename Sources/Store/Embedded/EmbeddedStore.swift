import Dispatch
import FoundationEssentials
import Model
import Net
import Synchronization
import Telemetry

/// The store for one machine: SQLite for what lasts, and tables in memory with a journal for what each request uses.
package final class EmbeddedStore: Store, @unchecked Sendable {
  /// What tests vary.
  struct Environment {
    var bootID: String = StateFolder.bootID
    /// Records in a segment; about 8 MB.
    var segmentCapacity: Int = 200_000
    var mostWaitingChanges: Int = 1024
    /// The folder is removed when the store closes.
    var isTemporary: Bool = false
    var headStart: JournalHeadStart?
  }

  private static let checkpointMicroseconds: Int = 5_000_000
  /// Few enough that a change which waits behind them is not held up.
  private static let compactKeysAtOnce: Int = 500
  /// A smaller jump of the clock is not worth a line in the log.
  private static let notableJumpMilliseconds: Int = 60_000

  let folder: StateFolder
  let secret: MasterSecret
  let journal: Journal = Journal()
  let limiter: RateLimiter = RateLimiter()
  let nonces: NonceTable
  let tokens: TokenTable
  let marks: MarkTable = MarkTable()
  let links: LinkQueue = LinkQueue()
  let keys: KeyDirectory
  let writer: DatabaseQueue
  /// Of the list that this store has begun for a successor.
  let newsStamp: Mutex<TokenNews.Stamp?> = Mutex(nil)
  private let backlog: Backlog
  private let isTemporary: Bool
  private let bootID: String
  private let report: @Sendable (StoreEvent) -> Void

  /// The widest window and the widest `max_age` in one word, so that a claim never sees half a change.
  private let lifetimes: Atomic<UInt64> = Atomic(0)
  private let counterWindow: Atomic<Int> = Atomic(0)
  private let closed: Atomic<Bool> = Atomic(false)
  private let isCompacting: Atomic<Bool> = Atomic(false)
  private let isFinishing: Atomic<Bool> = Atomic(false)
  private let errors: Atomic<Int> = Atomic(0)
  private let lastFaultSecond: Atomic<Int> = Atomic(-1)
  /// The monotonic time at which a loss of nonces was found, or -1, and the floor that follows from it so far.
  private let lossUptime: Atomic<Int> = Atomic(-1)
  private let lossFloor: Atomic<Int> = Atomic(0)
  private let floorLevel: Atomic<Int> = Atomic(0)
  private let doubtAhead: Mutex<Range<Int>?> = Mutex(nil)
  private let successorLine: Mutex<SuccessorLine?> = Mutex(nil)

  /// The only queue that touches the properties below it. It never waits for the database.
  private let upkeep: DispatchQueue = DispatchQueue(label: "sealwick.store.upkeep")
  private let keeper: JournalKeeper
  /// Everything that expired before these times has been swept, and the floor on disk knows it.
  private var horizons: ExpiryClocks.Horizons = ExpiryClocks.Horizons()
  private var clocks: ExpiryClocks
  private var lastSweep: Instant
  private var notices: StoreNotices = StoreNotices(
    whenFull: "the nonce table is full, so signed requests get overloaded; raise `limits.nonces`")
  private var lastCheckpoint: Int?
  private var isCheckpointing: Bool = false

  package convenience init(
    settings: StoreSettings, use: StoreUse = .serving, headStart: JournalHeadStart? = nil, now: Instant,
    report: @escaping @Sendable (StoreEvent) -> Void
  ) throws(StoreError) {
    guard use != .visiting || StateFolder.hasStore(settings.stateDirectory) else {
      throw StoreError(.notFound, "there is no store in \(settings.stateDirectory); check --config and its state_dir")
    }
    do {
      try self.init(settings: settings, environment: Environment(headStart: headStart), now: now, report: report)
    } catch {
      throw StoreError(error)
    }
  }

  /// An empty store that leaves nothing behind.
  package static func temporary(settings: StoreSettings, now: Instant) throws(StoreError) -> EmbeddedStore {
    var settings = settings
    settings.stateDirectory = FileManager.default.temporaryDirectory.path + "/sealwick-\(UUID())"
    do {
      return try EmbeddedStore(settings: settings, environment: Environment(isTemporary: true), now: now) { _ in }
    } catch {
      throw StoreError(error)
    }
  }

  init(
    settings: StoreSettings, environment: Environment, now: Instant, report: @escaping @Sendable (StoreEvent) -> Void
  ) throws {
    self.report = report
    isTemporary = environment.isTemporary
    bootID = environment.bootID
    lastSweep = now
    clocks = ExpiryClocks(unixMilliseconds: now.unixMilliseconds)
    folder = try StateFolder(settings.stateDirectory)
    let isNew = try folder.isNew()
    secret = try MasterSecret(settings.secret ?? folder.secret(isNew: isNew))
    if isNew { try Database.create(path: folder.databasePath, secret: secret) }
    let database = try Database(writingIn: folder, secret: secret)
    writer = DatabaseQueue(database, label: "sealwick.store.write", limit: environment.mostWaitingChanges)
    nonces = environment.headStart?.nonces ?? NonceTable(capacity: settings.nonceCapacity)
    tokens = environment.headStart?.tokens?.table ?? TokenTable(capacity: settings.bindingCapacity)
    backlog = Backlog(journal: journal)
    keys = try KeyDirectory(
      databasePath: folder.databasePath, capacity: settings.keyCacheCapacity, backlog: backlog, secret: secret)
    keeper = JournalKeeper(
      directory: folder.journalPath, segmentCapacity: environment.segmentCapacity, journal: journal, nonces: nonces)
    policy = settings.policy

    let stamp = environment.headStart?.tokens?.stamp
    // A gateway that died during an upgrade has left its list behind.
    if stamp == nil { try TokenNews(database: database).end() }
    try recover(database, isNew: isNew, known: environment.headStart?.known ?? [:], news: stamp, now: now)
    clocks = keeper.savedClocks ?? clocks
    try sweep(now: now)
    try keeper.prepareSpares()
    if isNew { report(.created(directory: folder.path)) }
  }

  /// Adds all that the files hold to the tables in memory.
  private func recover(_ database: Database, isNew: Bool, known: [Int: Int], news: TokenNews.Stamp?, now: Instant)
    throws
  {
    try database.forEachLongNonce(nonces.restore)
    let loss = try NonceLoader.load(into: nonces, expecting: keeper.countRecords(beyond: known)) { loader in
      try keeper.recover(isNew: isNew, bootID: bootID, policy: policy, now: now.unixSeconds, known: known) { record in
        loader.replay(record)
        if record.kind.movesToDatabase { backlog.add(recovered: record) }
      }
    }
    try checkpoint(database)
    keeper.noteCheckpoint(through: keeper.lastRetired)
    try loadTokens(from: database, knowing: news)
    journal.whenSpareIsTaken { [weak self] in
      self?.upkeep.async { [weak self] in self?.prepareSpares() }
    }
    guard let loss else { return }
    report(.floorRaised(to: nonces.floor.lostBefore, reason: loss))
    lossUptime.store(now.uptimeMicroseconds, ordering: .relaxed)
  }

  /// After a power cut the clock is often behind until it is set. The floor then moves to when the loss really was.
  func followClock(_ now: Instant) {
    let since = lossUptime.load(ordering: .relaxed)
    guard since >= 0 else { return }
    let elapsed = (now.uptimeMicroseconds - since) / 1000
    let policy = policy
    guard elapsed / 1000 <= 2 * max(policy.widestWindow, policy.widestMaxAge) else {
      return lossUptime.store(-1, ordering: .relaxed)
    }
    let lossTime = (now.unixMilliseconds - elapsed) / 1000
    guard lossTime > lossFloor.load(ordering: .acquiring) else { return }
    nonces.changeFloor { $0.raise(to: lossTime) }
    lossFloor.store(lossTime, ordering: .releasing)
  }

  private(set) var policy: StorePolicy {
    get {
      let word = lifetimes.load(ordering: .acquiring)
      return StorePolicy(
        widestWindow: Int(word >> 32), widestMaxAge: Int(word & 0xFFFF_FFFF),
        counterWindow: counterWindow.load(ordering: .relaxed))
    }
    set {
      let window = UInt32(clamping: newValue.widestWindow)
      let maxAge = UInt32(clamping: newValue.widestMaxAge)
      counterWindow.store(newValue.counterWindow, ordering: .relaxed)
      lifetimes.store(UInt64(window) << 32 | UInt64(maxAge), ordering: .releasing)
    }
  }

  var isClosed: Bool { closed.load(ordering: .relaxed) }

  var takesChanges: Bool { !isFinishing.load(ordering: .relaxed) }

  package var isReady: Bool { !isClosed && journal.hasRoom && !nonces.isFull }

  package var statistics: StoreStatistics {
    var statistics = StoreStatistics()
    statistics.liveNonces = nonces.count
    statistics.boundTokens = tokens.bindingCount
    statistics.floor = floorLevel.load(ordering: .relaxed)
    statistics.errors = errors.load(ordering: .relaxed)
    statistics.isFull = nonces.isFull
    let doubt = doubtAhead.withLock { $0 }
    statistics.replayUnknownFrom = doubt?.lowerBound ?? 0
    statistics.replayUnknownUntil = doubt?.upperBound ?? 0
    return statistics
  }

  package func makeSession(worker: Int, loop: EventLoop) -> any StoreSession {
    EmbeddedSession(store: self, loop: loop)
  }

  package var latencies: [Histogram] { [] }

  package func derivedSecret(for purpose: String) -> [UInt8] { secret.derived(for: purpose) }

  package func apply(_ new: StorePolicy, now: Instant) {
    upkeep.sync {
      guard !isClosed else { return }
      let old = policy
      if (old.widestWindow, old.widestMaxAge) != (new.widestWindow, new.widestMaxAge) {
        nonces.changeFloor { $0.retire(old, now: now.unixSeconds) }
      }
      policy = new
      attempt { try keeper.save(policy: policy) }
      let level = measureFloor(now: now.unixSeconds)
      if level > 0, new.widestWindow > old.widestWindow {
        report(.floorRaised(to: level, reason: "the signature window was widened"))
      }
    }
  }

  package func maintain(now: Instant) {
    upkeep.sync {
      guard !isClosed else { return }
      backlog.catchUp()
      keeper.collectRetired()
      attempt { try sweep(now: now) }
      notices.events(for: statistics, uptimeMilliseconds: now.uptimeMilliseconds).forEach(report)
      prepareSpares()
      let isDue = lastCheckpoint.map { now.uptimeMicroseconds - $0 >= Self.checkpointMicroseconds } ?? true
      guard isDue, !isCheckpointing else { return }
      lastCheckpoint = now.uptimeMicroseconds
      if !isCompacting.exchange(true, ordering: .relaxed) { fillCompactKeys() }
      isCheckpointing = writer.submit { [self, horizons, last = keeper.lastRetired] database in
        let isDone = isClosed || attempt { try checkpoint(database, deletingBefore: horizons) }
        upkeep.async { [self] in
          isCheckpointing = false
          if isDone, !isClosed { keeper.noteCheckpoint(through: last) }
        }
      }
    }
  }

  package func finishChanges() {
    writer.wait { _ in isFinishing.store(true, ordering: .relaxed) }
    links.drain()
  }

  package func close() {
    guard !closed.exchange(true, ordering: .sequentiallyConsistent) else { return }
    keys.close()
    upkeep.sync { journal.close() }
    let isFlushed = writer.wait { database in
      defer { database.connection.close() }
      return attempt { try checkpoint(database) }
    }
    upkeep.sync {
      keeper.collectRetired()
      if isFlushed { keeper.noteCheckpoint(through: keeper.lastRetired) }
      attempt { try keeper.close() }
    }
    folder.unlock()
    if isTemporary { try? FileManager.default.removeItem(atPath: folder.path) }
  }

  /// Set once the store is closed because a successor has it.
  var successor: SuccessorLine? { successorLine.withLock { $0 } }

  func holdUpkeep(in standstill: Standstill) { standstill.hold { upkeep.async(execute: $0) } }

  /// This and the next two are for an `EmbeddedLoan`, which holds the queues.
  func putAside(_ database: Database) throws {
    journal.close()
    try checkpoint(database)
    keeper.collectRetired()
    keeper.noteCheckpoint(through: keeper.lastRetired)
    try keeper.putAside()
    folder.unlock()
  }

  func takeUpAgain(_ database: Database, now: Instant) throws {
    try folder.lockAgain()
    guard try database.format() <= StoreFormat.newest else {
      throw StoreError(.fault, "\(folder.databasePath) was written by a newer Sealwick; run that version")
    }
    keeper.collectRetired()
    try recover(database, isNew: false, known: keeper.everyRecord, news: newsStamp.withLock { $0 }, now: now)
    try keys.forgetAll(mergingCountersFrom: database)
    prepareSpares()
  }

  /// Closes without a write, since the files are no longer this process's.
  func abandon(_ database: Database, to successor: SuccessorLine?) {
    successorLine.withLock { $0 = successor }
    closed.store(true, ordering: .sequentiallyConsistent)
    isFinishing.store(true, ordering: .relaxed)
    database.connection.close()
  }

  /// Returns once the work that is queued now has been done.
  func settle() {
    writer.wait { _ in }
    upkeep.sync {}
  }

  /// This store refuses to open when it has lost its keys, so only nonces can be lost.
  package func acceptLoss(now: Instant) throws -> Bool {
    try upkeep.sync {
      let time = now.unixSeconds
      guard !isClosed else { throw StoreError(.fault, "the store is closed") }
      guard nonces.floor.doubtAhead(under: policy, now: time) != nil else { return false }
      nonces.changeFloor { $0.acceptDoubtAhead(now: time) }
      _ = measureFloor(now: time)
      try keeper.forgetTimes(after: time)
      return true
    }
  }

  func raiseFloor(to time: Int, reason: String) throws {
    try upkeep.sync {
      nonces.changeFloor { $0.raise(to: time) }
      try keeper.save()
      _ = measureFloor(now: time)
    }
    report(.floorRaised(to: time, reason: reason))
  }

  func checkpoint(_ database: Database, deletingBefore horizons: ExpiryClocks.Horizons = .init()) throws {
    try backlog.flush { records in
      try database.write {
        try database.absorb(records)
        try database.deleteExpired(before: horizons)
      }
    }
  }

  func loadTokens(from database: Database, knowing news: TokenNews.Stamp? = nil) throws {
    try TokenNews(database: database).load(into: tokens, knowing: news)
    try marks.load(from: UserTables(database), secret: secret)
  }

  func noteFault(_ error: any Error) {
    guard successor == nil else { return }
    errors.add(1, ordering: .relaxed)
    let second = Instant.now().uptimeMilliseconds / 1000
    if lastFaultSecond.exchange(second, ordering: .relaxed) != second { report(.fault("\(error)")) }
  }

  /// For the request path, where `maintain` reports the cause.
  func countFault() { errors.add(1, ordering: .relaxed) }

  @discardableResult private func attempt(_ work: () throws -> Void) -> Bool {
    do { try work() } catch {
      noteFault(error)
      return false
    }
    return true
  }

  /// Catches up after an upgrade or an import, taking turns with other changes.
  private func fillCompactKeys() {
    let isQueued = writer.submit { [self] database in
      var hasMore = false
      if !isClosed { attempt { hasMore = try database.compactKeys.fill(atMost: Self.compactKeysAtOnce) } }
      if hasMore { fillCompactKeys() } else { isCompacting.store(false, ordering: .relaxed) }
    }
    if !isQueued { isCompacting.store(false, ordering: .relaxed) }
  }

  private func prepareSpares() {
    if !isClosed { attempt { try keeper.prepareSpares() } }
  }

  private func sweep(now instant: Instant) throws {
    let now = instant.unixSeconds
    defer { _ = measureFloor(now: now) }
    advanceClocks(to: instant)
    let next = clocks.horizons
    guard next != horizons else { return }
    if next.nonces < horizons.nonces, nonces.floor.lastDiscarded >= now {
      report(.floorRaised(to: measureFloor(now: now), reason: "the clock stepped back"))
    }
    horizons = ExpiryClocks.Horizons(
      nonces: min(horizons.nonces, next.nonces), tokens: min(horizons.tokens, next.tokens))
    nonces.changeFloor { $0.correct(now: now) }
    nonces.sweep(before: next.nonces)
    tokens.sweep(before: next.tokens)
    keeper.note(clocks)
    try keeper.deleteSegments(before: next.nonces, now: now)
    horizons = next
  }

  private func advanceClocks(to now: Instant) {
    let elapsed = max(now.uptimeMilliseconds - lastSweep.uptimeMilliseconds, 0)
    let jump = now.unixMilliseconds - lastSweep.unixMilliseconds - elapsed
    lastSweep = now
    clocks.advance(by: elapsed, wall: now.unixMilliseconds, policy: policy, isCrowded: nonces.isHalfFull)
    guard jump >= Self.notableJumpMilliseconds else { return }
    let message =
      "the clock jumped \(jump / 1000) s ahead; tokens are forgotten by it only once it has stayed so for a day"
    report(.warning(name: "clock_jumped", message))
  }

  private func measureFloor(now: Int) -> Int {
    let floor = nonces.floor
    let level = floor.level(under: policy, now: now)
    doubtAhead.withLock { $0 = floor.doubtAhead(under: policy, now: now) }
    floorLevel.store(level, ordering: .relaxed)
    return level
  }
}
