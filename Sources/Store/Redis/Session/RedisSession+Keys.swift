import Model
import Net
import SealwickWire

extension RedisSession {
  /// Unknown names are not cached, so that a key that another gateway has just made is found at once.
  func findKey(_ name: KeyName, now: Instant, waiter: any StoreWaiter, ticket: Int) -> KeyAnswer? {
    if store.isClosed { return .unavailable }
    return name.withCacheName { namespace, text in
      var fallback = KeyAnswer.unavailable
      let cached = store.keyCache.find(namespace, text)
      if let cached, var record = cached.record {
        if !name.takesBrief, let whole = record.unfolded {
          record = whole
          store.keyCache.insert(whole, origin: cached.origin, as: namespace, text)
        }
        if standing(of: cached) == .current { return .found(record) }
        fallback = .unconfirmed(record)
      }
      guard let lookup = KeyLookup(namespace, text, takesBrief: name.takesBrief) else { return .unknown }
      KeySearch(lookup, session: self) { [self, fallback] answer in
        let isUsable = standing(of: cached) != .changed
        waiter.storeAnswered(.key(answer ?? (isUsable ? fallback : .unavailable)), ticket: ticket)
      }.start()
      return nil
    }
  }

  private func standing(of entry: KeyCache<KeyOrigin>.Entry?) -> ChangeBoard.Standing {
    entry?.origin.standing { standing(of: $0, readAt: $1) } ?? .changed
  }
}

/// Follows a name through the records, on the worker's loop: an index if any, the key's ID, and its device.
private final class KeySearch {
  private let namespace: KeyNamespace
  private let name: String
  private let takesBrief: Bool
  private let session: RedisSession
  /// Gets nil if the store could not tell.
  private let completion: (KeyAnswer?) -> Void
  private let startedAt: Int
  private var candidates: [String] = []
  private var best: NamedKey?
  private var sources: [RecordName] = []
  private var mayHaveLostIt: Bool = false
  private var isCacheable: Bool = true

  init(_ lookup: KeyLookup, session: RedisSession, completion: @escaping (KeyAnswer?) -> Void) {
    namespace = lookup.namespace
    name = lookup.name
    takesBrief = lookup.takesBrief
    self.session = session
    self.completion = completion
    startedAt = session.client.loop.now.uptimeMicroseconds
  }

  func start() {
    guard namespace != .id else { return follow(name) }
    guard namespace != .stepUp else { return findStepUpKey() }
    read(namespace == .user ? .user(name) : .shortID(name)) { [self] index in
      candidates = namespace == .user ? index.candidates : index.candidates.reversed()
      try tryNextCandidate()
    }
  }

  /// It is read for each approval, so that a new key, or the end of an old one, holds at once on every gateway.
  private func findStepUpKey() {
    isCacheable = false
    read(.device(StepUpRules.deviceID(inName: name))) { [self] record in
      if let state = try record.state(), let key = StepUpRules.key(named: name, among: state.keys) {
        best = NamedKey(key, of: state.device)
      }
      try finish()
    }
  }

  private func tryNextCandidate() throws {
    if let id = candidates.popLast() { follow(id) } else { try finish() }
  }

  private func follow(_ id: String) {
    read(.key(id)) { [self] name in
      guard let device = name[text: "device"] else { return try consider(NamedKey(id: id, name: name, device: nil)) }
      read(.device(device)) { [self] in try consider(NamedKey(id: id, name: name, device: $0)) }
    }
  }

  /// A user's newest key that is not revoked is preferred, and for a short ID the oldest that has a device.
  private func consider(_ found: NamedKey?) throws {
    guard let found else {
      isCacheable = false
      return try tryNextCandidate()
    }
    // The user's index lists it only so that an erasure finds it.
    if namespace == .user, found.key.kind == .stepUp { return try tryNextCandidate() }
    let isPreferred = namespace == .user ? found.key.revokedAt == nil : found.device != nil
    if isPreferred || best == nil { best = found }
    if isPreferred { try finish() } else { try tryNextCandidate() }
  }

  private func finish() throws {
    // Part of the way to a key may be missing, and with it a revocation.
    guard !mayHaveLostIt else { return completion(nil) }
    guard let best else { return completion(.unknown) }
    let record = try KeyRecord(opening: best.key, device: best.device, with: session.store.secret, brief: false)
    if isCacheable, let origin = KeyOrigin(records: sources, readAt: startedAt) {
      // Folded and not just brief, so that an assertion can still be checked while Redis is down.
      name.withBytes {
        session.store.keyCache.insert(takesBrief ? record.folded : record, origin: origin, as: namespace, $0)
      }
    }
    completion(.found(record))
  }

  private func read(_ name: RecordName, then next: @escaping (Record) throws -> Void) {
    sources.append(name)
    session.client.send(session.schema.read(name), to: name.partition) { [self] result in
      guard case .success(let values) = result else { return completion(nil) }
      let record = Record(name, values: values)
      if record.mayBeLost, record.revision == 0 { mayHaveLostIt = true }
      do { try next(record) } catch {
        session.store.faults.note(error)
        completion(nil)
      }
    }
  }
}
