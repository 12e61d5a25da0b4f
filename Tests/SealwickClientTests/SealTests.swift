import Foundation
import SealwickCrypto
import SealwickWire
import Testing

@testable import SealwickClient

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension AgainstGateway {
  @Suite struct SealTests {
    @Test func bodiesAreSecretBothWaysAndCannotBeChanged() async throws {
      let key = try XWing.PrivateKey.generate()
      try await Rig.run("seal: {keys: [{id: a, key: seal.key}]}", routes: ["path: /vault, seal: enforce"]) {
        try $0.write(key.pem, to: "seal.key")
      } _: { rig in
        let answers = Locked(Data())
        rig.intercept { request, forward in
          let answer = forward(request)
          answers.update { $0 += answer ?? Data() }
          return answer
        }
        rig.upstream.handler.update {
          $0 = { StubServer.reply($0.method == "DELETE" ? 204 : 200, [:], $0.method == "DELETE" ? "" : "balance") }
        }
        let client = try rig.client {
          ($0.sealedPaths, $0.issuedKeyPaths, $0.sealKeys) = (
            ["/vault", "/.well-known"], ["/"], ["a": Data(key.publicKey.raw)]
          )
        }
        for (method, target, body) in [
          ("POST", "/vault?a=%20", "diagnosis"), ("GET", "/vault?", nil), ("POST", "/vault", nil),
        ] {
          #expect(try await client.data(for: client.request(method, target, body)).0 == Data("balance".utf8))
          #expect(rig.upstream.requests.last?.body == Data((body ?? "").utf8))
        }
        #expect(try await client.data(for: client.request("DELETE", "/vault")).1.statusCode == 204)
        let file = rig.gateway.folder.appending(path: "file")
        try Data("diagnosis".utf8).write(to: file)
        _ = try await client.upload(for: client.request("PUT", "/vault"), fromFile: file)
        #expect(rig.upstream.requests.last?.body == Data("diagnosis".utf8))
        let wire = rig.relay.requests.reduce(answers.current) { $0 + $1.body }
        for word in ["diagnosis", "balance", "secret"] { #expect(wire.firstRange(of: Data(word.utf8)) == nil) }

        rig.answer("/vault", with: StubServer.reply(200, [:], "forged"))
        await expectFailure(.invalidResponse) { try await client.passes("POST", "/vault") }
        rig.tamper(with: "/vault") { request, forward in
          forward(request).map { Data("HTTP/1.1 201".utf8) + $0.dropFirst(12) }
        }
        await expectFailure(.invalidResponse) { try await client.passes("POST", "/vault") }
        await expectFailure(.invalidRequest) {
          try await client.signUpload(client.request("PUT", "/vault"), fromFile: file, validFor: 60)
        }
        await expectFailure(.refused, "seal_required") { try await rig.client().passes("POST", "/vault") }
      }
    }
  }
}
