import Checks
import SealwickWire
import Testing

private let ordinaryTargets: [(String, Int)] = [
  ("/", 0), ("/healthy", 0), ("/health", 1), ("/health/", 1), ("/health?a=/../%00", 1), ("/health.json", 5),
  ("/v1/pay", 2), ("/v1/pay//A%2Fb;c=d%2Fe/f.json", 2), ("/v1/payments", 0), ("/v1/Maps/.hidden/.../a..b", 3),
  ("/files/100%25/%zz/%", 0), ("/img;src=a%2Fb", 0), ("//a", 0), ("/caf%C3%A9/x", 6), ("/.well-known/a", 0),
  ("/health/" + String(repeating: "%41", count: 2000), 1),
]

private let ambiguousTargets: [String] = [
  "/v1/PAY", "/v1/maps", "/v1/p%61y", "/v1%2Fpay", "/v1/pay%2fx", "/v1\\pay", "/v1%5cpay", "//v1/pay", "/v1//pay",
  "/v1;a/pay", "/v1/pay;a", "/v1/pay%3Ba", "/;a/v1/pay", "/v1/pay.json", "/v1/pay%2Ejson", "/caf%c3%a9",
  "/health/../v1/pay", "/health/..", "/health/.", "/./a", "/health/%2e%2E/a", "/health/..;/a", "/health/..%3Bx/a",
  "/health/a%2F..%2Fb", "/health/a\\..\\b", "/a%00", "/a%0D", "/a\u{7F}", "/a;b=%0a", "/;a%2Fb/v1/pay",
  "/v1;a\\b/pay", "/;a\\b%2Fv1/pay", String(repeating: "/", count: 2000) + "v1/pay",
  "/health/" + String(repeating: "a", count: 2000) + "/..",
]

@Suite struct RouteTableTests {
  private let table: RouteTable

  init() throws {
    table = try RouteTable([
      ("/", []), ("/health", []), ("/v1/pay/", ["API.example.com.", "[::1]"]), ("/v1/Maps", []),
      ("/v1/Maps", ["maps.example.com"]), ("/health.json", []), ("/caf%C3%A9", []),
    ])
  }

  private func route(_ target: String, host: String = "api.example.com", in other: RouteTable? = nil) -> String {
    var index = -1
    let outcome = SampleRequest.outcome {
      index = try host.withBytes { host in
        try target.withBytes { try (other ?? table).route(authority: host, target: $0) }
      }
    }
    return index < 0 ? outcome : String(index)
  }

  @Test(arguments: ordinaryTargets) func ordinaryPaths(target: String, index: Int) {
    #expect(route(target) == String(index))
  }

  @Test(arguments: ambiguousTargets) func ambiguousPaths(target: String) { #expect(route(target) == "ambiguous_path") }

  @Test func hosts() {
    for host in ["API.EXAMPLE.COM", "api.example.com.:8443", "api.example.com:", "[::1]", "[::1]:443"] {
      #expect(route("/v1/pay", host: host) == "2")
    }
    for host in ["other.example.com", "[::2]", ""] { #expect(route("/v1/pay", host: host) == "route_unknown") }
    for host in ["api.example.com..", "a@api.example.com", "a/b", "a:b", "::1", "[::1", "[::1]x", "%61", "a b", ":1"] {
      #expect(route("/", host: host) == "bad_request")
    }
    #expect(route("/v1/Maps", host: "maps.example.com") == "4")
    #expect(route("/v1/PAY", host: "other.example.com") == "ambiguous_path")
  }

  @Test func targetsWithoutARoute() throws {
    let narrow = try RouteTable([("/api", [])])
    #expect(
      ["/", "/apis", "/API"].map { route($0, in: narrow) } == ["route_unknown", "route_unknown", "ambiguous_path"])
    #expect(
      ["*", "", "/a#b", "/a?b#c"].map { route($0) } == ["route_unknown", "route_unknown", "bad_request", "bad_request"])
  }

  @Test(arguments: [
    "", "api", "/a//b", "//", "/a/../b", "/a?b", "/a#", "/a;b", "/a\\b", "/a%2Fb", "/a%00", "/a/*", "/{id}", "/a b",
    "/é",
    "/" + String(repeating: "a", count: 512),
  ]) func badPrefixes(path: String) {
    #expect(#expect(throws: RouteError.self) { try RouteTable([("/ok", []), (path, [])]) }?.index == 1)
  }

  @Test(arguments: ["", "a:443", "*.a", "https://a", "::1", "é.example"]) func badHosts(host: String) {
    #expect(throws: RouteError.self) { try RouteTable([("/", [host])]) }
  }

  @Test(
    arguments: [("/a/", [], []), ("/A", ["x"], ["y"]), ("/%61", [], ["y"]), ("/a", ["x", "y"], ["Y."])]
      as [(String, [String], [String])])
  func collisions(path: String, first: [String], second: [String]) {
    #expect(#expect(throws: RouteError.self) { try RouteTable([("/a", first), (path, second)]) }?.other == 0)
  }

  @Test func theGatewaysOwnPaths() throws {
    func endpoint(_ path: String) throws -> String? {
      try path.withBytes { try RouteTable.wellKnownEndpoint(of: $0)?.string }
    }
    #expect(try endpoint("/.well-known/sealwick/devices/self") == "devices/self")
    #expect(try endpoint("/.well-known/sealwick") == "")
    for path in ["/", "*", "/.well-known/sealwickets", "/v1/.well-known/sealwick/a"] {
      #expect(try endpoint(path) == nil)
    }
    for path in [
      "/.well-known/SEALWICK/a", "//.well-known/sealwick/a", "/%2Ewell-known/sealwick/a", "/.well-known/sealwick/../a",
    ] {
      #expect(throws: Refusal.self) { try endpoint(path) }
    }
  }

  @Test(arguments: [("/v1/pay", 2, "/"), ("/v1/pay?a=/", 2, "/?a=/"), ("/v1/pay/%41?b", 2, "/%41?b"), ("/a", 0, "/a")])
  func stripsThePrefix(target: String, route: Int, expected: String) {
    var output = ByteBuffer()
    target.withBytes { table.appendStripped(target: $0, route: route, to: &output) }
    let stripped = output.bytes.string
    #expect(stripped == expected)
  }

  @Test func mutatedTargetsNeverTrapOrLeaveTheirPrefix() {
    var mutator = SeededMutator(state: 2)
    for _ in 0..<3000 {
      let target = mutator.mutate("/v1/pay/a;b/%2e%2Fc?d")
      let outcome = route(target, host: mutator.number(below: 4) == 0 ? mutator.mutate("[::1]:443") : "[::1]")
      if outcome == "2" { #expect(target.hasPrefix("/v1/pay")) }
      if outcome == "0" { #expect(!target.hasPrefix("/v1/pay/")) }
    }
  }
}
