import Admission
import Census
import Credentials
import Model
import Net
import Proxy
import SealwickWire
import Store
import Telemetry

/// One thread's loop, with its connections, upstream pools, store session and counters. A request never leaves it.
/// Other threads reach it only through `post`.
final class Worker: RequestHandlerSource, @unchecked Sendable {
  let loop: EventLoop
  let frontend: Frontend
  let metrics = WorkerMetrics()
  let store: any StoreSession
  let streams: StreamWatch
  private(set) var plan: WorkerPlan
  private let services: Services
  private var accessLog: AccessLog
  private var spareExchanges = Spares<Exchange>()
  private lazy var checks: CheckDesk = CheckDesk(worker: self)

  init(index: Int, loaded: LoadedConfiguration, services: Services) throws(SystemError) {
    loop = try EventLoop()
    self.services = services
    store = services.store.makeSession(worker: index, loop: loop)
    streams = StreamWatch(store: store, activity: services.activity, loop: loop)
    plan = WorkerPlan(loaded, replacing: nil, services: services, store: store, loop: loop, metrics: metrics)
    accessLog = AccessLog(writer: services.accessLog)
    frontend = Frontend(
      on: loop, settings: plan.proxy, counts: services.connections, room: services.bodies,
      shortages: services.shortages, metrics: metrics.connections)
    frontend.handlers = self
    frontend.checkHandlers = checks
  }

  func post(_ work: @escaping @Sendable (Worker) -> Void) { loop.mailbox.post { work(self) } }

  /// Serves under `loaded` from the next request on. `sockets` are this worker's for the listeners that are new.
  func adopt(_ loaded: LoadedConfiguration, sockets: [ServedListener.Key: ListeningSocket]) {
    if plan.loaded !== loaded {
      plan = WorkerPlan(loaded, replacing: plan, services: services, store: store, loop: loop, metrics: metrics)
    }
    frontend.adopt(plan.proxy)
    streams.setRunning(plan.tracksUsers || loaded.configuration.manage != nil)
    while let spare = spareExchanges.take() { spare.retire() }
    checks.retireSpares()
    for (key, socket) in sockets {
      do { try frontend.listen(on: socket, as: key) } catch {
        services.events.write(.error, "listener_failed", error.description, [("address", socket.address.description)])
      }
    }
  }

  func nextHandler() -> any RequestHandler {
    if let spare = spareExchanges.next { return spare }
    let exchange = Exchange(worker: self)
    putBack(exchange)
    return exchange
  }

  /// The exchange that `nextHandler` gave is no longer spare.
  func exchangeBegan() { _ = spareExchanges.take() }

  func putBack(_ exchange: Exchange) {
    if !spareExchanges.keep(exchange, owning: exchange.keptBytes) { exchange.retire() }
  }

  func audit(_ link: LinkRequest, under plan: WorkerPlan) {
    let user = plan.logsUsers ? link.user.details : []
    services.audit.write(.info, "device_linked", "a user's token came with it", [("device_id", link.deviceID)] + user)
  }

  /// Once a request is decided, and while its head is still as it came.
  func tally(_ request: ClientRequest, on route: ServedRoute, admission: borrowing Admission, refusal: RefusalCode?) {
    if let hasPassed = admission.facts.wasWorthItsCost(refusal: refusal) {
      frontend.costlyWork.note(hasPassed: hasPassed, by: frontend.costlyWork.requester(of: request))
    }
    guard let route = route.tallyNumber else { return }
    let fate = Fate(admission.facts, refusal: refusal)
    let countsCaller = refusal != nil || admission.facts.route.judgesCallers
    metrics.tally.count(
      route: route, app: admission.facts.app, fate: fate,
      caller: countsCaller ? admission.caller(of: request.head) : nil,
      unixSeconds: loop.now.unixSeconds)
  }

  /// The last step of every request.
  func record(_ ending: Ending, admission: borrowing Admission, under plan: WorkerPlan) {
    let microseconds = loop.now.uptimeMicroseconds - ending.startedAt
    if let skew = admission.facts.clockSkew { metrics.clockSkew.observe(skew) }
    ending.route.metrics.count(ending.outcome, facts: admission.facts, microseconds: microseconds)
    if let span = ending.span { plan.tracer?.end(span, as: ending, facts: admission.facts) }
    if self.plan.tracksUsers { services.activity.record(ending, facts: admission.facts, now: loop.now.unixSeconds) }
    if self.plan.logsAccess { accessLog.write(ending, admission: admission, logsUsers: plan.logsUsers, now: loop.now) }
  }
}
