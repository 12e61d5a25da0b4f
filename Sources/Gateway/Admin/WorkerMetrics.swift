import Checks
import Net
import SealwickWire
import Synchronization
import Telemetry

/// What one worker counts. Only that worker writes; the admin listener reads.
final class WorkerMetrics: Sendable {
  /// Why the gateway closed a connection or stream.
  enum Drop: Int, CaseIterable {
    case connectionLimit, addressLimit, descriptors, proxyProtocol, handshake, timeout, slowReader, flood

    var name: String {
      switch self {
      case .connectionLimit: "connections"
      case .addressLimit: "connections_per_address"
      case .descriptors: "descriptors"
      case .proxyProtocol: "proxy_protocol"
      case .handshake: "handshake"
      case .timeout: "head_timeout"
      case .slowReader: "write_timeout"
      case .flood: "http2_flood"
      }
    }
  }

  let handshakes = Counters(count: TLSGroup.allCases.count)
  let resumptions = Counters(count: 1)
  let drops = Counters(count: Drop.allCases.count)
  let clockSkew = Histogram(Histogram.Scale(bounds: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 86_400], unit: 1))
  private let routes = Mutex<[String: RouteMetrics]>([:])

  /// A route's counts outlive reloads as long as its name does.
  func route(named name: String) -> RouteMetrics {
    routes.withLock { routes in
      if let known = routes[name] { return known }
      let added = RouteMetrics()
      routes[name] = added
      return added
    }
  }

  var allRoutes: [String: RouteMetrics] { routes.withLock { $0 } }

  func count(_ drop: Drop) { drops.add(at: drop.rawValue) }

  func countHandshake(_ group: TLSGroup, isResumed: Bool) {
    handshakes.add(at: Int(group.rawValue))
    if isResumed { resumptions.add(at: 0) }
  }
}

final class RouteMetrics: Sendable {
  static let outcomes: [Exchange.Outcome] =
    [.abandoned, .forwarded, .answered] + RefusalCode.allCases.map { .refused($0) }
  private static let resultCount: Int = CheckResult.all.count

  let requestTime = Histogram(.latency)
  let upstreamTime = Histogram(.latency)
  let passedWithoutStore = Counters(count: 1)
  private let byOutcome = Counters(count: outcomes.count)
  private let byCheck = Counters(count: Check.count * Mode.allCases.count * resultCount)
  private let byVerdict = Counters(count: resultCount)

  subscript(verdict result: CheckResult) -> Int { byVerdict[result.index] }
  subscript(outcome: Exchange.Outcome) -> Int { byOutcome[Self.cell(outcome)] }
  subscript(check: Check, mode: Mode, result: CheckResult) -> Int { byCheck[Self.cell(check, mode, result)] }

  func count(_ outcome: Exchange.Outcome) { byOutcome.add(at: Self.cell(outcome)) }

  func count(_ exchange: Exchange, microseconds: Int) {
    if let result = exchange.resultUnderEnforce { byVerdict.add(at: result.index) }
    count(exchange.state.outcome)
    requestTime.observe(microseconds)
    if exchange.state.hasPassedWithoutStore, exchange.state.outcome == .forwarded { passedWithoutStore.add(at: 0) }
    guard exchange.state.hasReachedChecks else { return }
    let route = exchange.route
    exchange.state.verdict.visit { check, result in
      if result != .off { byCheck.add(at: Self.cell(check, route.mode(of: check), result)) }
    }
  }

  private static func cell(_ outcome: Exchange.Outcome) -> Int {
    switch outcome {
    case .abandoned: 0
    case .forwarded: 1
    case .answered: 2
    case .refused(let code): 3 + Int(code.rawValue)
    }
  }

  private static func cell(_ check: Check, _ mode: Mode, _ result: CheckResult) -> Int {
    (Int(mode.rawValue) * Check.count + check.rawValue) * resultCount + result.index
  }
}

extension Exchange {
  /// What this request would have met with each of its route's checks in `enforce`. Nil if there are none, or if its
  /// client left before that was clear.
  fileprivate var resultUnderEnforce: CheckResult? {
    guard route.endpoint == nil, route.signature.mode != .off || route.token.mode != .off else { return nil }
    if let code = state.verdict.firstFailure { return .failed(code) }
    switch state.outcome {
    case .abandoned: return nil
    case .forwarded, .answered, .refused(.upstreamFailed), .refused(.upstreamTimeout): return .pass
    case .refused(let code): return .failed(code)
    }
  }
}

extension Verdict {
  /// In the order in which the checks run, which puts the digest last.
  fileprivate var firstFailure: RefusalCode? {
    func failure(_ check: Check) -> RefusalCode? { if case .failed(let code) = self[check] { code } else { nil } }
    return failure(.signature) ?? failure(.nonce) ?? failure(.appAttest) ?? failure(.token) ?? failure(.digest)
  }
}
