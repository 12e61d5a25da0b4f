import FoundationEssentials
import Glibc
import Model
import Net

/// Owns the journal's files: reads them at the start, prepares segments ahead and deletes expired ones. One thread at
/// a time uses it.
final class JournalKeeper {
  /// What cannot be told from the segments themselves. It is replaced atomically, and is on disk before it matters.
  private struct Manifest: Codable, Equatable {
    var version: Int = 1
    var segments: [Int] = []
    var nextSegment: Int = 1
    /// Every segment up to this one has been copied to the database.
    var checkpointed: Int = 0
    var bootID: String = ""
    var isClosed: Bool = false
    var window: Int = 0
    var maxAge: Int = 0
    var floor: ReplayFloor = ReplayFloor()
    /// The time of the last sweep that discarded a nonce, in case the clock is behind after a power cut.
    var lastSeen: Int = 0
    /// At most a minute old.
    var clocks: ExpiryClocks?

    /// A number that no gateway writes is damage, whatever the checksum says, and sums with it could overflow.
    var isInRange: Bool {
      (segments + [nextSegment, checkpointed, window, maxAge, lastSeen] + floor.numbers + (clocks?.numbers ?? []))
        .allSatisfy { $0.magnitude < 1 << 48 }
    }
  }

  private static let sparesWanted: Int = 2

  private let directory: String
  private let segmentCapacity: Int
  private let journal: Journal
  private let nonces: NonceTable
  private var manifest: Manifest = Manifest()
  private var saved: Manifest?
  private var retired: [Journal.Retired] = []

  private var manifestPath: String { directory + "/manifest.jsonl" }

  /// The newest segment that takes no more records.
  var lastRetired: Int { retired.last?.number ?? 0 }

  var savedClocks: ExpiryClocks? { manifest.clocks }

  init(directory: String, segmentCapacity: Int, journal: Journal, nonces: NonceTable) {
    self.directory = directory
    self.segmentCapacity = segmentCapacity
    self.journal = journal
    self.nonces = nonces
  }

  /// Oldest first, for reading.
  static func segments(in directory: String) throws -> [JournalSegment] {
    try numbers(in: directory).sorted().compactMap {
      try JournalSegment(reading: path(of: $0, in: directory), number: $0)
    }
  }

  /// About how many records `recover` will replay.
  func countRecords(beyond known: [Int: Int]) -> Int {
    let segments = (try? Self.segments(in: directory)) ?? []
    return segments.reduce(0) { $0 + max(0, $1.confirmedCount - known[$1.number, default: 0]) }
  }

  /// Replays the journal, and returns why nonces may have been lost, if they may. `known` says how many of each
  /// segment's first records the nonce table has already. The journal must be new or closed.
  func recover(
    isNew: Bool, bootID: String, policy: StorePolicy, now: Int, known: [Int: Int], replay: (JournalRecord) -> Void
  ) throws -> String? {
    try OpenFile.makeDirectory(directory)
    retired = []
    saved = nil
    var loss: String?
    if let found = try readManifest() {
      manifest = found
      if !found.isClosed, found.bootID != bootID || bootID.isEmpty { loss = "the machine stopped before the gateway" }
      if (found.window, found.maxAge) != (policy.widestWindow, policy.widestMaxAge) {
        manifest.floor.retire(StorePolicy(widestWindow: found.window, widestMaxAge: found.maxAge), now: now)
      }
    } else if !isNew {
      loss = "the journal's manifest is missing or damaged"
    }
    let present = try Self.numbers(in: directory)
    let listed = Set(manifest.segments)
    manifest.segments = listed.union(present).sorted()
    for number in manifest.segments {
      var keepUntil: UInt32 = 0
      var count = 0
      // Records for the database may name the same nonces, so beside them every record is replayed, in order.
      let isCheckpointed = number <= manifest.checkpointed
      let skipped = known[number] ?? 0
      let isWhole = try JournalSegment(reading: path(of: number), number: number)?.recover { record in
        count += 1
        if !record.kind.movesToDatabase { keepUntil = max(keepUntil, record.value) }
        if !isCheckpointed || (!record.kind.movesToDatabase && count > skipped) { replay(record) }
      }
      if listed.contains(number), isWhole != true { loss = loss ?? "journal segment \(number) is missing or damaged" }
      // Only a manifest from an earlier copy of the folder fails to list a segment that is still in use.
      if count > 0, number >= manifest.nextSegment { loss = loss ?? "the journal's manifest is out of date" }
      // A damaged segment is unlisted now, so that it raises the floor once and not at every start.
      if isWhole != true { manifest.segments.removeAll { $0 == number } }
      retired.append(Journal.Retired(number: number, keepUntil: keepUntil))
    }
    manifest.nextSegment = max(manifest.nextSegment, lastRetired + 1)
    if loss != nil { manifest.floor.raise(to: max(now, manifest.lastSeen) + 1) }
    manifest.floor.correct(now: now)
    nonces.changeFloor { $0 = manifest.floor }
    manifest.bootID = bootID
    manifest.isClosed = false
    try save(policy: policy)
    return loss
  }

  /// A segment is listed before it is used, so that its loss is always noticed.
  func prepareSpares() throws {
    while journal.spareCount < Self.sparesWanted {
      let number = manifest.nextSegment
      let segment = try JournalSegment(creating: path(of: number), number: number, capacity: segmentCapacity)
      let before = manifest
      manifest.segments.append(number)
      manifest.nextSegment += 1
      do { try save() } catch {
        manifest = before
        throw error
      }
      journal.add(spare: segment)
    }
  }

  func collectRetired() { retired += journal.takeRetired() }

  func noteCheckpoint(through number: Int) { manifest.checkpointed = max(manifest.checkpointed, number) }

  func note(_ clocks: ExpiryClocks) {
    if manifest.clocks?.isFar(from: clocks) ?? true { manifest.clocks = clocks }
  }

  /// The clock has come back, and a later loss must not raise the floor to where it was.
  func forgetTimes(after now: Int) throws {
    manifest.lastSeen = min(manifest.lastSeen, now)
    try save()
  }

  /// Call after sweeping the table to `horizon`. The floor is saved first, so it knows of every deleted nonce.
  func deleteSegments(before horizon: UInt32, now: Int) throws {
    let expired = Set(retired.filter { $0.keepUntil < horizon && $0.number <= manifest.checkpointed }.map(\.number))
    manifest.segments.removeAll(where: expired.contains)
    if nonces.floor != manifest.floor { manifest.lastSeen = now }
    try save()
    for number in expired { unlink(path(of: number)) }
    retired.removeAll { expired.contains($0.number) }
  }

  /// For another process of this boot, which needs no flush to disk. The journal must be closed and drained.
  func putAside() throws { if manifest.bootID.isEmpty { try close() } else { try save() } }

  /// For `recover` after `putAside`.
  var everyRecord: [Int: Int] { Dictionary(retired.map { ($0.number, .max) }) { first, _ in first } }

  /// After this, a reboot loses nothing. The journal must be closed and drained.
  func close() throws {
    let used = Set(retired.map(\.number))
    let spares = manifest.segments.filter { !used.contains($0) }
    for number in used where OpenFile.exists(path(of: number)) {
      try OpenFile(path(of: number), O_RDONLY).synchronize()
    }
    manifest.segments.removeAll { spares.contains($0) }
    manifest.isClosed = true
    try save()
    for number in spares { unlink(path(of: number)) }
  }

  func save(policy: StorePolicy? = nil) throws {
    if let policy {
      manifest.window = policy.widestWindow
      manifest.maxAge = policy.widestMaxAge
    }
    manifest.floor = nonces.floor
    guard manifest != saved else { return }
    let body = try RecordCoding.encode(manifest)
    try OpenFile.replace(manifestPath, with: body + Self.checksumLine(of: body))
    saved = manifest
  }

  private func readManifest() throws -> Manifest? {
    struct Versioned: Decodable { let version: Int }
    guard OpenFile.exists(manifestPath) else { return nil }
    let file = try OpenFile(manifestPath, O_RDONLY)
    let contents = try file.read(upTo: min(file.status().st_size, 16 << 20))
    let body = Array(contents.prefix { $0 != UInt8(ascii: "\n") })
    guard contents == body + Self.checksumLine(of: body) else { return nil }
    if let found = try? RecordCoding.decode(Versioned.self, from: body), found.version > Manifest().version {
      throw StoreError(.fault, "\(manifestPath) was written by a newer Sealwick; run that version")
    }
    return (try? RecordCoding.decode(Manifest.self, from: body)).flatMap { $0.isInRange ? $0 : nil }
  }

  static func checksumLine(of body: [UInt8]) -> [UInt8] {
    Array("\n{\"checksum\":\(body.reduce(1) { mix($0, UInt64($1)) } >> 32)}\n".utf8)
  }

  private func path(of number: Int) -> String { Self.path(of: number, in: directory) }

  private static func path(of number: Int, in directory: String) -> String { "\(directory)/\(number).segment" }

  private static func numbers(in directory: String) throws -> [Int] {
    try FileManager.default.contentsOfDirectory(atPath: directory).compactMap(number(ofFile:))
  }

  private static func number(ofFile name: String) -> Int? {
    guard name.hasSuffix(".segment"), let number = UInt32(name.dropLast(8)) else { return nil }
    return name == "\(number).segment" ? Int(number) : nil
  }
}
