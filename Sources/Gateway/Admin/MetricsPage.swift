import Admission
import Checks
import Model
import Net
import Pins
import Proxy
import SealwickWire
import Telemetry

/// The `/metrics` page. Apart from `app`, every label's values come from the configuration or from a fixed list.
struct MetricsPage {
  private let server: Server
  private let loaded: LoadedConfiguration
  private let workers: [WorkerMetrics]
  private var page = Exposition()

  static func text(of server: Server) -> String {
    var metrics = MetricsPage(server: server, loaded: server.loaded, workers: server.workers.map(\.metrics))
    metrics.addRequests()
    RolloutMetrics(server.census, under: metrics.loaded.configuration).write(to: &metrics.page)
    metrics.addConnections()
    metrics.addUpstreams()
    metrics.addCredentials()
    metrics.addIssuers()
    metrics.addAttestation()
    metrics.addStore()
    server.services.reports.write(to: &metrics.page)
    server.services.spans.write(to: &metrics.page)
    metrics.addProcess()
    return metrics.page.text
  }

  private mutating func addRequests() {
    let routes = Dictionary(grouping: workers.flatMap(\.allRoutes), by: \.key)
      .map { (name: $0.key, parts: $0.value.map(\.value)) }.sorted { $0.name < $1.name }
    let configured = Dictionary(loaded.configuration.routes.map { ($0.name, $0) }) { first, _ in first }
    let used = routes.filter { $0.parts.contains(where: \.isUsed) }
    page.begin("sealwick_requests_total", .counter, help: "Requests by outcome: forwarded, answered or a refusal code.")
    for (name, parts) in routes {
      let isConfigured = configured[name] != nil
      for outcome in RouteMetrics.outcomes where outcome != .abandoned {
        let count = parts.sum { $0[outcome] }
        guard count > 0 || (isConfigured && outcome == .forwarded) else { continue }
        page.sample(count, [("route", name), ("outcome", outcome.name.string)])
      }
    }
    page.begin("sealwick_requests_abandoned_total", .counter, help: "Requests whose client left before any outcome.")
    for (name, parts) in routes {
      if case let count = parts.sum({ $0[.abandoned] }), count > 0 { page.sample(count, [("route", name)]) }
    }
    page.begin("sealwick_verdicts_total", .counter, help: "Requests by what enforce answers: pass or a refusal code.")
    for (name, parts) in used { addVerdicts(ofRoute: name, parts) }
    page.begin("sealwick_checks_total", .counter, help: "Results of checks: pass, skipped or what enforce answers.")
    for (name, parts) in used { addChecks(ofRoute: name, parts) }
    page.begin("sealwick_attested_requests_total", .counter, help: "Requests whose attestation passed, by platform.")
    for (name, parts) in routes {
      for platform in Platform.allCases {
        guard case let count = parts.sum({ $0[platform: platform] }), count > 0 else { continue }
        page.sample(count, [("route", name), ("platform", platform.rawValue)])
      }
    }
    page.begin("sealwick_store_bypasses_total", .counter, help: "Requests forwarded by on_store_error: pass.")
    for (name, parts) in routes where configured[name]?.passesOnStoreError == true {
      page.sample(parts.sum { $0.passedWithoutStore[0] }, [("route", name)])
    }
    page.begin("sealwick_request_duration_seconds", .histogram, help: "From a request's head to its answer's end.")
    for (name, parts) in used { page.sample(merging: parts.map(\.requestTime), [("route", name)]) }
    page.begin("sealwick_upstream_duration_seconds", .histogram, help: "From forwarding to the upstream's head.")
    for (name, parts) in used where parts.contains(where: { $0[.forwarded] > 0 }) {
      page.sample(merging: parts.map(\.upstreamTime), [("route", name)])
    }
    page.begin("sealwick_clock_skew_seconds", .histogram, help: "How far signatures' times are from this clock.")
    page.sample(merging: workers.map(\.clockSkew))
  }

  private mutating func addVerdicts(ofRoute name: String, _ parts: [RouteMetrics]) {
    let counts = CheckResult.all.map { result in (result: result, count: parts.sum { $0[verdict: result] }) }
    guard counts.contains(where: { $0.count > 0 }) else { return }
    // Without a sample for `pass`, a route that passes nothing would have no share at all.
    for (result, count) in counts where count > 0 || result == .pass {
      page.sample(count, [("route", name), ("result", result.name.string)])
    }
  }

  private mutating func addChecks(ofRoute name: String, _ parts: [RouteMetrics]) {
    func add(_ check: Bytes, count: (RouteMetrics, Mode, CheckResult) -> Int) {
      for mode in Mode.allCases {
        for result in CheckResult.all {
          guard case let total = parts.sum({ count($0, mode, result) }), total > 0 else { continue }
          page.sample(
            total, [("route", name), ("check", check.string), ("mode", mode.name), ("result", result.name.string)])
        }
      }
    }
    for check in Check.allCases { add(check.name(listsPlatforms: false)) { $0[check, $1, $2] } }
    add(Check.appAttest.name(listsPlatforms: true)) { $0[attestation: $1, $2] }
  }

  private mutating func addConnections() {
    page.begin("sealwick_tls_handshakes_total", .counter, help: "Completed handshakes, by key exchange group.")
    for group in TLSGroup.allCases {
      page.sample(workers.sum { $0.connections.handshakes[Int(group.rawValue)] }, [("group", group.name.string)])
    }
    page.single(
      "sealwick_tls_resumptions_total", .counter, workers.sum { $0.connections.resumptions[0] },
      help: "Handshakes that used a ticket.")
    page.single("sealwick_connections", .gauge, server.services.connections.open.used, help: "Open client connections.")
    page.begin(
      "sealwick_connections_dropped_total", .counter, help: "Connections or streams closed for a limit or fault.")
    for drop in ConnectionMetrics.Drop.allCases {
      page.sample(workers.sum { $0.connections.drops[drop.rawValue] }, [("reason", drop.name)])
    }
    page.begin("sealwick_deferred_work_total", .counter, help: "Handshake steps and costly checks that had to wait.")
    for rank in Rank.allCases {
      page.sample(workers.sum { $0.connections.deferrals[rank.rawValue] }, [("rank", "\(rank)")])
    }
    page.single(
      "sealwick_body_memory_bytes", .gauge, server.services.bodies.memory.used, help: "Bodies held in memory.")
    page.single("sealwick_spool_bytes", .gauge, server.services.bodies.spool.used, help: "Request bodies held on disk.")
  }

  private mutating func addUpstreams() {
    let now = Instant.now()
    let servers = loaded.upstreams.flatMap { group in
      Dictionary(grouping: group.members, by: \.dial.address.description).sorted { $0.key < $1.key }
        .map { (labels: [(name: "upstream", value: group.name), (name: "server", value: $0.key)], members: $0.value) }
    }
    page.begin("sealwick_upstream_up", .gauge, help: "1 if the server passes its health checks and is not ejected.")
    for (labels, members) in servers { page.sample(members.allSatisfy { $0.isAvailable(now: now) } ? 1 : 0, labels) }
    page.begin("sealwick_upstream_failures_total", .counter, help: "Attempts that a server failed before answering.")
    for (labels, members) in servers { page.sample(members.sum { $0.failureCount.load(ordering: .relaxed) }, labels) }
  }

  private mutating func addCredentials() {
    page.begin("sealwick_certificate_expiry_timestamp_seconds", .gauge, help: "When each served certificate expires.")
    for (file, time) in loaded.certificateExpiries { page.sample(time, [("file", file)]) }
    server.services.pins.report?.addMetrics(to: &page)
    server.acme.addMetrics(to: &page)
    page.single(
      "sealwick_app_attest_unverified_receipts_total", .counter,
      server.services.unverifiedReceipts.load(ordering: .relaxed), help: "Enrolments whose receipt did not verify.")
  }

  private mutating func addIssuers() {
    let sources = loaded.tokenKeys.map { (labels: [(name: "issuer", value: $0.tokens.settings.name)], source: $0) }
    guard !sources.isEmpty else { return }
    page.begin("sealwick_issuer_keys", .gauge, help: "Usable keys of each token issuer.")
    for (labels, source) in sources { page.sample(source.keys.count, labels) }
    page.begin("sealwick_issuer_failures_total", .counter, help: "Failed refreshes of each issuer's keys.")
    for (labels, source) in sources { page.sample(source.statistics.failures, labels) }
    page.begin("sealwick_issuer_refresh_timestamp_seconds", .gauge, help: "When each issuer's keys were last read.")
    for (labels, source) in sources { page.sample(source.statistics.refreshedAt ?? 0, labels) }
    // These have no label, and show the issuer that is worst off, so that an alert on them covers all.
    let all = loaded.tokenKeys
    page.single(
      "sealwick_jwks_keys", .gauge, all.map(\.keys.count).min() ?? 0, help: "Usable keys of the issuer with the fewest."
    )
    page.single(
      "sealwick_jwks_failures_total", .counter, all.sum(\.statistics.failures), help: "Failed JWKS refreshes.")
    page.single(
      "sealwick_jwks_refresh_timestamp_seconds", .gauge, all.map { $0.statistics.refreshedAt ?? 0 }.min() ?? 0,
      help: "When the oldest JWKS was last read.")
  }

  private mutating func addAttestation() {
    let now = Instant.now().unixSeconds
    let hasTestRoot = loaded.configuration.appAttest?.settings.testRoot != nil
    page.single(
      "sealwick_app_attest_test_root", .gauge, hasTestRoot ? 1 : 0, help: "1 if simulated devices can pass App Attest.")
    page.single(
      "sealwick_debug_tokens", .gauge, loaded.configuration.enrolment.debugTokens.all.count { $0.isLive(now: now) },
      help: "Debug tokens that are configured and have not expired.")
    loaded.android?.addMetrics(to: &page, now: now)
    if loaded.apple != nil { server.services.appleRequests.write(to: &page) }
    server.services.proofs.write(to: &page)
    server.services.stepUpKeys.write(to: &page)
  }

  private mutating func addStore() {
    let (store, statistics) = (server.services.store, server.services.store.statistics)
    page.single("sealwick_store_up", .gauge, store.isReady ? 1 : 0, help: "1 if the store can record nonces.")
    page.single("sealwick_store_errors_total", .counter, statistics.errors, help: "Faults of the store.")
    page.single(
      "sealwick_replay_floor_timestamp_seconds", .gauge, statistics.floor,
      help: "Signatures from before this time may get replay_unknown; 0 if none can.")
    page.single(
      "sealwick_replay_unknown_start_timestamp_seconds", .gauge, statistics.replayUnknownFrom,
      help: "When new signatures start to get replay_unknown, after the clock was ahead; 0 if they will not.")
    page.single(
      "sealwick_replay_unknown_end_timestamp_seconds", .gauge, statistics.replayUnknownUntil,
      help: "When they pass again; 0 if they never stop.")
    guard loaded.configuration.store.redis == nil else {
      page.single(
        "sealwick_store_keys_lost", .gauge, statistics.hasLostKeys ? 1 : 0,
        help: "1 if Redis held keys and came back empty.")
      page.begin("sealwick_store_duration_seconds", .histogram, help: "Round trips to Redis on the request path.")
      return page.sample(merging: store.latencies)
    }
    page.single("sealwick_nonces", .gauge, statistics.liveNonces, help: "Live nonces in the embedded store.")
    page.single("sealwick_bound_tokens", .gauge, statistics.boundTokens, help: "Token bindings in the embedded store.")
  }

  private mutating func addProcess() {
    let reloads = server.reloads
    page.begin("sealwick_reloads_total", .counter, help: "Reloads of the configuration.")
    page.sample(reloads.configuration.succeeded, [("result", "success")])
    page.sample(reloads.configuration.failed, [("result", "failure")])
    page.single(
      "sealwick_last_reload_successful", .gauge, reloads.configuration.lastFailed ? 0 : 1,
      help: "0 if the last reload was refused, so that an older configuration is serving.")
    page.begin("sealwick_certificate_reloads_total", .counter, help: "Reloads of certificates whose files changed.")
    page.sample(reloads.certificates.succeeded, [("result", "success")])
    page.sample(reloads.certificates.failed, [("result", "failure")])
    page.begin("sealwick_log_lines_dropped_total", .counter, help: "Lines lost because a log was blocked or failed.")
    for (name, writer) in server.logs.writers { page.sample(writer.droppedLines, [("log", name)]) }
    page.begin("sealwick_config_info", .gauge, help: "Always 1. The hash is of the settings that are serving.")
    page.sample(1, [("hash", loaded.configuration.outline.identity)])
    page.begin("sealwick_build_info", .gauge, help: "Always 1.")
    page.sample(1, [("version", Server.version), ("openssl", TLSLibrary.version)])
    page.single("process_cpu_seconds_total", .counter, HostProcess.cpuSeconds, help: "CPU time used.")
    page.single("process_resident_memory_bytes", .gauge, HostProcess.residentBytes, help: "Resident memory.")
    page.single("process_start_time_seconds", .gauge, server.startedAt, help: "When the process started.")
  }
}

extension Sequence {
  func sum(_ value: (Element) -> Int) -> Int { reduce(0) { $0 &+ value($1) } }
}
