import Foundation
import SealwickCrypto
import SealwickWire
import Testing

@testable import SealwickClient

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension AgainstGateway {
  @Suite struct RecoveryTests {
    @Test(arguments: [-3600.0, 3600])
    func aClockThatIsAnHourWrongIsCorrectedOnce(offset: TimeInterval) async throws {
      try await Rig.run { rig in
        rig.time.wallOffset.update { $0 = offset }
        try await rig.client().passes()
        #expect(rig.appAttest.attestations == 1 && rig.relay.count(of: "devices") == 2)

        let relaunched = try rig.client()
        try await relaunched.passes()
        #expect(rig.relay.count(of: "/pay") == 3)
        // The user sets the clock again.
        rig.time.wallOffset.update { $0 = -offset * 24 }
        try await relaunched.passes()
        #expect(rig.relay.count(of: "/pay") == 4 && rig.upstream.requests.count == 3)

        // A refusal of HEAD has no body to tell the time in.
        try await rig.client().passes("HEAD", "/head", nil)
      }
    }

    @Test func aPOSTThatWentStaleOnItsWayIsNotSignedAgain() async throws {
      try await Rig.run(movesClock: true) { rig in
        let client = try rig.client()
        for method in ["POST", "GET"] {
          rig.tamper(with: "/slow") { request, forward in
            try? rig.advance(400)
            return forward(request)
          }
          guard method == "POST" else { return try await client.passes(method, "/slow", nil) }
          await expectFailure(.refused, "signature_stale") { try await client.passes(method, "/slow") }
        }
      }
    }

    /// The route checks nothing, so the gateway would not stop a second copy.
    @Test func aPOSTWhoseAnswerIsLostIsNotSentAgain() async throws {
      try await Rig.run(routes: ["path: /open, signature: off"]) { rig in
        let client = try rig.client()
        let (empty, full) = (
          rig.gateway.folder.appending(path: "empty"), rig.gateway.folder.appending(path: "root.pem")
        )
        try Data().write(to: empty)
        let calls: [() async throws -> Any] = [
          { try await client.passes("POST", "/open", "1") }, { try await client.passes("POST", "/open", nil) },
          { try await client.passes("DELETE", "/open", nil) },
          { try await client.upload(for: client.request("POST", "/open"), fromFile: empty) },
          { try await client.upload(for: client.request("POST", "/open"), fromFile: full) },
        ]
        for (index, call) in calls.enumerated() {
          // libcurl resends only on a connection that it has used before.
          try await client.passes("GET", "/warm", nil)
          rig.loseAnswers(to: "/open")
          await #expect(throws: URLError.self) { _ = try await call() }
          #expect(rig.upstream.count(of: "/open") == index + 1)
        }
      }
    }

    @Test func theConnectionsOfSinglePOSTsAreClosed() async throws {
      try await Rig.run { rig in
        let client = try rig.client()
        for _ in 0..<20 { try await client.passes() }
        try await eventually("the connections to close") { rig.relay.connectionCount == 0 }
        for _ in 0..<3 { try await client.passes("GET", "/pay", nil) }
        #expect(rig.relay.connectionCount == 1)
      }
    }

    @Test func whatIsSafeIsRepeatedAfterALostAnswer() async throws {
      try await Rig.run { rig in
        let client = try rig.client()
        for (method, body) in [("POST", "1"), ("GET", nil)] {
          rig.loseAnswers(to: "/pay")
          let request = client.request(method, "/pay", body)
          #expect(try await client.data(for: request, safeToRepeat: method == "POST").1.statusCode == 200)
        }
        #expect(rig.upstream.requests.map(\.method) == ["POST", "POST", "GET", "GET"])
      }
    }

    @Test func aCopyThatTheNetworkDuplicatedIsNotSignedAgain() async throws {
      try await Rig.run { rig in
        rig.tamper(with: "/pay") { request, forward in forward(request).flatMap { _ in forward(request) } }
        let error = await expectFailure(.refused, "replayed") { try await rig.client().passes() }
        #expect(rig.upstream.requests.count == 1 && error?.status == 409 && error?.requestID != nil)
      }
    }

    @Test func everyRefusalIsRetriedAsTheProtocolSaysAndAtMostOnce() async throws {
      let always = ["signature_stale", "key_unknown", "key_expired", "rate_limited", "overloaded", "store_unavailable"]
      let ifSafe = ["replayed", "replay_unknown", "assertion_replayed"]
      try await Rig.run("enrolment: {unattested: open}\nlimits: {endpoint_rate: off}") { rig in
        rig.platform.attestation = nil
        let client = try rig.client()
        let codes = RefusalCode.allCases.map { ($0.status, $0.name.string) } + [(403, "from_a_later_release")]
        for (status, code) in codes {
          for method in ["GET", "POST"] {
            let target = "/\(code)/\(method)"
            rig.answer(target, times: 100, with: StubServer.refusal(status, code))
            await expectFailure(status == 401 ? .loginRequired : .refused, code) {
              try await client.passes(method, target, nil)
            }
            let isRetried = always.contains(code) || ifSafe.contains(code) && method == "GET"
            #expect(rig.relay.count(of: target) == (isRetried ? 2 : 1), "\(target)")
          }
        }
      }
    }

    @Test func retryAfterIsAwaitedWithJitterUnlessItIsLong() async throws {
      try await Rig.run { rig in
        let client = try rig.client()
        for _ in 0..<2 {
          rig.answer("/pay", with: StubServer.refusal(429, "rate_limited", ["Retry-After": "7"]))
          try await client.passes()
        }
        let sleeps = rig.time.sleeps.current
        #expect(Set(sleeps).count == 2 && sleeps.allSatisfy((7...8).contains))
        rig.answer("/pay", with: StubServer.refusal(429, "rate_limited", ["Retry-After": "600"]))
        #expect(await expectFailure(.refused, "rate_limited") { try await client.passes() }?.retryAfter == 600)
      }
    }
  }
}
