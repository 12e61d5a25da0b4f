import Admission
import Checks
import Model
import Testing

struct TurnTests {
  private func scenario(_ change: (inout Scenario) -> Void = { _ in }) -> Scenario {
    var scenario = Scenario()
    scenario.turnTaking = .evident
    scenario.modes.attestation = .off
    change(&scenario)
    return scenario
  }

  /// Each makes a request ask for one turn.
  private var costlyWork: [(inout Scenario) -> Void] {
    [
      { $0.usesPublicKey = true },
      { $0.modes.attestation = .enforce },
      { $0.turnTaking = .all },
      { ($0.seal, $0.isSealed) = (.enforce, true) },
      { ($0.modes.attestation, $0.modes.stepUp, $0.isApproved) = (.enforce, .enforce, true) },
    ]
  }

  @Test func anHMACRequestTakesNoTurn() throws {
    let result = try scenario().run()
    #expect(result.outcome == "admitted" && !result.questions.contains("turn") && result.wasWorthItsCost == nil)
  }

  @Test func aTurnThatIsGivenAtOnceAddsNoLookUp() throws {
    let result = try scenario { $0.usesPublicKey = true }.run()
    #expect(result.questions.prefix(4) == ["address", "key", "turn", "claim"])
    #expect(result.outcome == "admitted" && result.wasWorthItsCost == true)
  }

  @Test func whatChangesDuringTheWaitCounts() throws {
    let changes: [(String, (inout Scenario, inout Int) -> Void)] = [
      ("key_revoked", { world, _ in world.isRevoked = true }),
      ("key_unknown", { world, _ in world.answers["key"] = .key(.unknown) }),
      ("device_flagged", { world, _ in world.flags = ["jailbreak_detected"] }),
      ("token_revoked", { world, _ in world.answers["standing"] = .standing(.revoked) }),
      ("signature_stale", { _, now in now += 301 }),
    ]
    for makeCostly in costlyWork {
      for (outcome, change) in changes {
        var waiting = scenario(makeCostly)
        waiting.whileWaiting = change
        #expect(try waiting.run().outcome == outcome)
      }
    }
  }

  @Test func aWaitAloneChangesNoVerdict() throws {
    for makeCostly in costlyWork {
      for isForged in [false, true] {
        var waiting = scenario(makeCostly)
        waiting.isForged = isForged
        var plain = waiting
        plain.turnTaking = .never
        waiting.whileWaiting = { _, now in now += 5 }
        let (waited, expected) = (try waiting.run(.late), try plain.run())
        #expect(waited.questions.count { $0 == "turn" } == 1)
        #expect((waited.outcome, waited.verdict) == (expected.outcome, expected.verdict))
        #expect(waited.wasWorthItsCost == !isForged)
      }
    }
  }

  @Test(arguments: [Mode.enforce, .optional, .monitor])
  func withoutATurnNothingPassesOrIsSpent(mode: Mode) throws {
    for makeCostly in costlyWork {
      var refused = scenario { $0.modes = Modes(signature: mode, attestation: .off, token: mode) }
      makeCostly(&refused)
      refused.passesOnStoreError = true
      refused.answers["turn"] = .unavailable
      let result = try refused.run()
      #expect(result.outcome == "overloaded" && !result.questions.contains("claim") && result.wasWorthItsCost == nil)
    }
  }

  @Test func failuresCountAlsoWhereTheyAreLetPass() throws {
    let faults: [(inout Scenario) -> Void] = [
      { ($0.usesPublicKey, $0.isForged) = (true, true) },
      { ($0.usesPublicKey, $0.answers["claim"]) = (true, .claim(.replayed)) },
      { ($0.modes.attestation, $0.isAssertionForged) = (.monitor, true) },
      { $0.tokenClaims = #""nbf":"soon""# },
      { ($0.usesPublicKey, $0.isForged, $0.created) = (true, true, $0.created + 3600) },
    ]
    for fault in faults {
      var monitored = scenario { $0.modes = Modes(signature: .monitor, attestation: .off, token: .monitor) }
      fault(&monitored)
      let result = try monitored.run()
      #expect(result.outcome == "admitted" && result.wasWorthItsCost == false)
    }
  }

  @Test func ourOwnOutageIsHeldAgainstNobody() throws {
    let result = try scenario { ($0.usesPublicKey, $0.answers["claim"]) = (true, .unavailable) }.run()
    #expect(result.outcome == "store_unavailable" && result.wasWorthItsCost == nil)
  }
}
