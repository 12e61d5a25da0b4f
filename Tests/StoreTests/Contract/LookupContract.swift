import Foundation
import Model
import SealwickCrypto
import SealwickWire
import Synchronization
import Testing

@testable import Store

@Suite(.serialized) struct LookupContract {
  /// Asks for many keys in one turn of the loop.
  private final class Crowd: StoreWaiter {
    private var answers: [Int: KeyAnswer] = [:]

    func storeAnswered(_ answer: StoreAnswer, ticket: Int) {
      #expect(answers[ticket] == nil)
      if case .key(let key) = answer { answers[ticket] = key }
    }

    static func find(_ ids: [String], in rig: Rig) -> [KeyAnswer] {
      let (crowd, session) = (Crowd(), rig.session)
      for (ticket, id) in ids.enumerated() {
        crowd.answers[ticket] = id.withBytes {
          session.findKey(.briefID($0), now: rig.now, waiter: crowd, ticket: ticket)
        }
      }
      _ = rig.wait { crowd.answers.count == ids.count ? true : nil }
      return ids.indices.compactMap { crowd.answers[$0] }
    }
  }

  @Test(arguments: StoreKind.allCases) func aBriefRecordLacksOnlyWhatAnAssertionNeeds(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let device = try rig.newDevice()
    let issued = try rig.issue(device)
    try rig.redis?.checkGuards()
    _ = try rig.key(issued.keyID, as: KeyName.briefID)
    let brief = try rig.key(issued.keyID, as: KeyName.briefID)
    #expect(brief.isBrief && brief.attestedKey == nil && rig.claim("a", key: brief, counter: 1) == .assertionReplayed)
    let whole = try rig.key(issued.keyID)
    #expect(!whole.isBrief && whole.attestedKey?.encoded == device.attestedKey?.encoded)
    for key in [brief, whole] {
      #expect(key.id == issued.keyID && key.deviceID == device.id && key.accepts(secret: issued.secret))
      #expect(key.platform == .apple && key.attestedApp == device.attestedKey?.app && key.risk == device.risk)
      #expect(key.thumbprint == device.thumbprint && key.owner == device.owner && key.partition == device.partition)
      #expect(key.expiresAt == issued.expiresAt)
    }
    #expect(rig.claim("b", key: whole, counter: 1).isFresh)
    #expect(rig.claim("c", key: device, counter: 1) == .assertionReplayed)
    #expect(try !rig.key(issued.keyID, as: KeyName.briefID).isBrief)
  }

  @Test(arguments: StoreKind.allCases) func devicesOfOneAppShareItsFactsButNotTheirOwn(kind: StoreKind) throws {
    let rig = try Rig(kind)
    let devices = try (0..<3).map { _ in try rig.newDevice() }
    _ = try rig.complete { rig.session.flagDevice(signer: devices[2], as: .allCases[0], now: rig.now, completion: $0) }
    let keys = try devices.map { try rig.key(rig.issue($0).keyID, as: KeyName.briefID) }
    #expect(keys[0].attestedApp != nil && keys[0].attestedApp === keys[1].attestedApp)
    #expect(keys.map(\.flags.count) == [0, 0, 1])
  }

  @Test(arguments: StoreKind.allCases) func missesOfOneTurnEachGetTheirOwnAnswer(kind: StoreKind) throws {
    let rig = try Rig(kind)
    var numbers = (0..<100).makeIterator()
    _ = try rig.store.importKeys(now: rig.now) { numbers.next().map { .secret(UInt8($0), id: "k\($0)") } }
    let wanted: [Int] = (0..<150).map { $0 * 7 % 120 }
    let found: [String] = Crowd.find(wanted.map { "k\($0)" }, in: rig).map {
      if case .found(let key) = $0 { key.id } else { "\($0)" }
    }
    #expect(found == wanted.map { $0 < 100 ? "k\($0)" : "unknown" })
  }

  @Test func missesBeyondTheLimitAreRefusedAtOnceAndFreeTheirPlaces() throws {
    let rig = try Rig()
    let keys = try #require(rig.embedded?.keys)
    try rig.importKeys(.secret(1, id: "a"), .secret(2, id: "b"))
    #expect((0..<8191).allSatisfy { _ in keys.reserveLookup() })
    let states: [Bool] = Crowd.find(["a", "b"], in: rig).map { if case .unavailable = $0 { true } else { false } }
    #expect(states == [false, true] && rig.state("b") == nil)
  }

  /// The cache is emptied before each revocation, so the readers are missing as it commits.
  @Test func noMissBringsBackAKeyThatWasRevokedMeanwhile() throws {
    let rig = try Rig()
    let ids: [String] = try (0..<40).map { _ in try rig.issue(rig.newDevice()).keyID }
    let store = try #require(rig.embedded)
    let revoked = Revoked()
    let stale: [Int] = rig.race(3) { worker, index in
      guard index > 0 else {
        defer { revoked.count.store(ids.count, ordering: .releasing) }
        for (done, id) in ids.enumerated() {
          try? store.keys.forgetAll(mergingCountersFrom: nil)
          guard (try? store.revokeKey(id, now: worker.now)) == true else { return 1 }
          revoked.count.store(done + 1, ordering: .releasing)
        }
        return 0
      }
      var (stale, confirmed) = (0, 0)
      while confirmed < ids.count {
        confirmed = revoked.count.load(ordering: .acquiring)
        stale += Crowd.find(ids, in: worker).prefix(confirmed).count {
          if case .found(let key) = $0 { !key.isRevoked } else { true }
        }
      }
      return stale
    }
    #expect(stale == [0, 0, 0])
  }
}

private final class Revoked: Sendable { let count: Atomic<Int> = Atomic(0) }
