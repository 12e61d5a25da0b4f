import Addresses
import Admission
import Testing

/// A scheduler with a clock, and the names of the turns that it has started.
private final class Desk {
  let scheduler: TurnScheduler
  var now = 1_000_000
  private var started: [String] = []

  init(room: Int = 4096) { scheduler = TurnScheduler(room: room) }

  func requester(_ address: String = "192.0.2.1", passes: Int = 0, failures: Int = 0) -> Requester {
    let requester = Requester(at: IPAddress(address)!)
    for _ in 0..<passes { scheduler.note(hasPassed: true, by: requester, now: now) }
    for _ in 0..<failures { scheduler.note(hasPassed: false, by: requester, now: now) }
    return requester
  }

  func rank(_ requester: Requester) -> Rank { scheduler.rank(of: requester, now: now) }

  /// Returns those that found room.
  @discardableResult func add(_ name: String, _ count: Int = 1, cost: Int = 1, for requester: Requester) -> [Turn] {
    (0..<count).map { _ in Turn(cost: cost) { self.started.append(name) } }
      .filter { scheduler.add($0, for: requester, now: now) != nil }
  }

  func round(busy: Int = 0) -> [String] {
    now += 100
    scheduler.beginServing(afterBusy: busy, now: now)
    while let turn = scheduler.takeNext(now: now) { turn.start() }
    return exchange(&started, with: [])
  }

  func rounds(_ count: Int) -> [String] { (0..<count).flatMap { _ in round() } }
}

private struct Seeded: RandomNumberGenerator {
  var state: UInt64

  mutating func next() -> UInt64 {
    state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
    return state ^ state >> 32
  }
}

struct TurnSchedulerTests {
  @Test func trustedWorkStartsAtOnceUpToTheBudgetOfARound() {
    let desk = Desk()
    let greedy = desk.requester()
    let started = (0..<200).count { _ in desk.scheduler.startsAtOnce(cost: 1, for: greedy, now: desk.now) }
    #expect(started == TurnScheduler.budget)
    #expect(desk.scheduler.startsAtOnce(cost: 1, for: greedy, now: desk.now + 1))
    desk.add("waiting", for: greedy)
    #expect(!desk.scheduler.startsAtOnce(cost: 1, for: desk.requester(), now: desk.now + 2))
  }

  @Test func aConnectionThatPassesIsUntouchedByAForgerAtItsAddress() {
    let desk = Desk()
    let honest = desk.requester(passes: 1)
    for _ in 0..<64 { desk.add("forged", 16, for: desk.requester(failures: 1)) }
    #expect(desk.scheduler.startsAtOnce(cost: 1, for: honest, now: desk.now))
    #expect(desk.round() == ["forged"])
  }

  @Test func newcomersAreRankedByTheirAddressUntilItsFailuresAreOld() {
    let desk = Desk()
    let forger = desk.requester("2001:db8::1", failures: 1)
    #expect(desk.rank(forger) == .failing && desk.rank(desk.requester("2001:db8::2")) == .trusted)
    for number in 0..<1000 { _ = desk.requester("2001:db8::\(number)", failures: 1) }
    _ = desk.requester("2001:db8::2", passes: 10_000)
    let (neighbour, stranger) = (desk.requester("2001:db8::f:f"), desk.requester("2001:db8:0:1::1"))
    #expect([neighbour, stranger].map(desk.rank) == [.suspect, .unknown])
    #expect(desk.scheduler.isContended(now: desk.now))
    desk.now += 5_000_000
    #expect([forger, neighbour, stranger].map(desk.rank) == [.failing, .trusted, .trusted])
    #expect(!desk.scheduler.isContended(now: desk.now))
    desk.now += 26_000_000
    #expect(desk.rank(forger) == .trusted)
  }

  @Test func oneSlipCostsNoTrustAndPassesBuyFewForgeries() {
    let desk = Desk()
    #expect(desk.rank(desk.requester(passes: 1000, failures: 1)) == .trusted)
    #expect(desk.rank(desk.requester(passes: 1000, failures: 2)) == .failing)
  }

  @Test func aProxysClientsAnswerOnlyForThemselves() {
    let desk = Desk()
    let proxy = desk.requester("10.0.0.1")
    func client(_ address: String) -> Requester { desk.scheduler.requester(at: IPAddress(address)!, through: proxy) }
    desk.scheduler.note(hasPassed: true, by: client("192.0.2.1"), now: desk.now)
    for _ in 0..<100 { desk.scheduler.note(hasPassed: false, by: client("192.0.2.2"), now: desk.now) }
    #expect([client("192.0.2.1"), client("192.0.2.2"), proxy].map(desk.rank) == [.trusted, .failing, .unknown])
  }

  @Test func moreConnectionsAndStreamsTakeNothingFromOthers() {
    let desk = Desk()
    for _ in 0..<50 { desk.add("many", 20, for: desk.requester("192.0.2.1", failures: 1)) }
    desk.add("deep", 500, for: desk.requester("192.0.2.2", failures: 1))
    desk.add("shallow", 5, for: desk.requester("192.0.2.2", failures: 1))
    #expect(desk.rounds(8) == ["many", "deep", "many", "shallow", "many", "deep", "many", "shallow"])
  }

  @Test func workThatPassesIsSharedToo() {
    let desk = Desk()
    for _ in 0..<10 { desk.add("greedy", 100, for: desk.requester("192.0.2.1", passes: 4)) }
    desk.add("modest", for: desk.requester("192.0.2.2"))
    let served = desk.round()
    #expect(served.count == TurnScheduler.budget && served.firstIndex(of: "modest") == TurnScheduler.trustedQuantum)
  }

  @Test func whatWaitsSinksWithItsRequesterOrAddress() {
    let desk = Desk()
    let forger = desk.requester()
    desk.add("forger", 100, for: forger)
    desk.add("neighbour", 100, for: desk.requester())
    for _ in 0..<5 { desk.scheduler.note(hasPassed: false, by: forger, now: desk.now) }
    #expect(desk.rounds(4) == ["neighbour", "neighbour", "neighbour", "forger"])
  }

  @Test func everyRankIsServedWhileThoseAboveAreNeverEmpty() {
    let desk = Desk()
    desk.add("failing", 1000, for: desk.requester("192.0.2.1", failures: 200))
    desk.add("suspect", 1000, for: desk.requester("192.0.2.1"))
    desk.add("unknown", 1000, for: desk.requester("192.0.2.2"))
    desk.add("trusted", 2000, for: desk.requester("192.0.2.3", passes: 1))
    let counts = Dictionary(grouping: desk.rounds(16)) { $0 }.mapValues(\.count)
    #expect(counts == ["trusted": 1024, "unknown": 204, "suspect": 51, "failing": 17])
  }

  @Test func aBusyRoundEarnsTheLowerRanksMore() {
    let desk = Desk()
    desk.add("forged", 100, for: desk.requester(failures: 1))
    #expect([0, 2000, 5_000_000].map { desk.round(busy: $0).count } == [1, 6, 17])
  }

  @Test func aForgerCannotTakeTheRoomOfOthers() {
    let desk = Desk(room: 100)
    #expect(desk.add("failing", 1000, for: desk.requester("192.0.2.1", failures: 100)).count == 200)
    #expect(desk.add("failing elsewhere", 1000, for: desk.requester("192.0.2.2", failures: 1)).count == 16)
    #expect(desk.add("suspect", 1000, for: desk.requester("192.0.2.1")).count == 84)
    #expect(desk.add("unknown", 1000, for: desk.requester("192.0.2.3")).count == 100)
    #expect(desk.add("trusted", 1000, for: desk.requester("192.0.2.1", passes: 1)).count == 100)
  }

  @Test func oneFailureCostsNobodyTheirRoomWhileAForgersNewConnectionsFillIt() {
    let desk = Desk(room: 100)
    _ = desk.requester("192.0.2.1", failures: 100)
    #expect((0..<4).flatMap { _ in desk.add("forged", 100, for: desk.requester("192.0.2.1")) }.count == 301)
    #expect(desk.add("neighbour", 10, for: desk.requester("192.0.2.1", failures: 1)).count == 1)
    #expect(desk.add("elsewhere", 10, for: desk.requester("192.0.2.2", failures: 1)).count == 10)
  }

  @Test func aProxysNewConnectionInheritsNoCredit() {
    let desk = Desk()
    let client = IPAddress("192.0.2.9")!
    for _ in 0..<3 {
      let requester = desk.scheduler.requester(at: client, through: desk.requester())
      #expect(desk.rank(requester) == .trusted)
      desk.scheduler.note(hasPassed: false, by: requester, now: desk.now)
    }
  }

  @Test(arguments: 1...20 as ClosedRange<UInt64>)
  func eachTurnStartsOnceAndInItsRequestersOrderUnlessWithdrawn(seed: UInt64) {
    var random = Seeded(state: seed)
    let desk = Desk(room: 20)
    let requesters = (0..<12).map { desk.requester("192.0.2.\($0 % 4)") }
    var waiting: [(name: String, owner: Int, turn: Turn)] = []
    var gone: [Turn] = []
    func serve() {
      let served = desk.round(busy: .random(in: 0...1000, using: &random))
      #expect(served.isEmpty == waiting.isEmpty)
      for name in served {
        guard let place = waiting.firstIndex(where: { $0.name == name }) else {
          Issue.record("\(name) was not waiting")
          continue
        }
        #expect(place == waiting.firstIndex { $0.owner == waiting[place].owner })
        gone.append(waiting.remove(at: place).turn)
      }
    }
    for step in 0..<2000 {
      let owner = Int.random(in: requesters.indices, using: &random)
      switch Int.random(in: 0..<100, using: &random) {
      case ..<60:
        let added = desk.add("\(step)", cost: .random(in: 1...4, using: &random), for: requesters[owner])
        waiting += added.map { ("\(step)", owner, $0) }
      case ..<80:
        desk.scheduler.note(hasPassed: .random(using: &random) || owner < 3, by: requesters[owner], now: desk.now)
      case ..<88:
        guard let place = waiting.indices.randomElement(using: &random) else { continue }
        desk.scheduler.withdraw(waiting.remove(at: place).turn)
      case ..<92: if let turn = gone.randomElement(using: &random) { desk.scheduler.withdraw(turn) }
      case ..<93: desk.now += .random(in: 0...20_000_000, using: &random)
      default: serve()
      }
      #expect(desk.scheduler.waitingCount == waiting.count && waiting.count <= 110)
    }
    for _ in waiting { serve() }
    #expect(waiting.isEmpty && desk.scheduler.waitingCount == 0)
  }
}
