import Admission
import Checks
import Config
import Foundation
import HTTP
import SealwickWire
import Testing

private let issuer = "{issuer: a, audience: b, jwks: k}"
private let staff = "{name: staff, issuer: s, audience: b, jwks: k}"

private func route(_ options: String) -> String { "routes: [{path: /v1, upstream: api, \(options)}]" }

private let mistakes: [(String, String)] = [
  (route("methods: ['GET, POST']"), "list of methods"), (route("methods: ANY"), "no method"),
  (route("listeners: [office]"), "no listener is named"), (route("allow: []"), "empty list"),
  (route("allow: [10.0.0.0/8], deny: all"), "no `all`"), (route("allow: office"), "IP address"),
  (route("client_certificate: {names: [a.test]}"), "client_ca"), (route("respond: {body: ok}"), "beside `respond`"),
  (route("replace_prefix: v2"), "must start with /"), (route("replace_prefix: '/{id}'"), "in the route's path"),
  (route("replace_prefix: /a/../b"), "dot segment"), (route("strip_prefix: on, replace_prefix: /a"), "no effect"),
  (route("cors: {origins: '*', credentials: true}"), "every site"), (route("cors: {origins: 'null'}"), "sandboxed"),
  (route("cors: {origins: 'https://a.test/app'}"), "no path"), (route("cors: {origins: a.test}"), "scheme"),
  (route("cors: {origins: '*'}, cors_preflight: pass"), "beside `cors`"),
  (route("refusals: {token_expird: {status: 403}}"), "did you mean `token_expired`"),
  (route("refusals: {replayed: {headers: {Sealwick-Refusal: x}}}"), "belongs to the gateway"),
  (route("refusals: {replayed: {status: 101}}"), "200 to 599"),
  (route("refusals: {replayed: {body_file: x}}"), "does not exist"),
  (route("refusals: {replayed: {status: 204, body: x}}"), "no body"),
  (route("set_headers: {A: '${request:ip}'}"), "no such value"),
  (route("set_headers: {A: '${token:a:-b}'}"), "no default"),
  (route("name: '${request:host}'"), "only in the value of a header"),
  (route("token: {from: [staf]}") + "\ntokens: [\(issuer), \(staff)]", "did you mean `staff`"),
  (route("token: enforce") + "\ntokens: [\(staff)]", "add `from: [staff]`"),
  (route("token: {claims: {a: {b: c}}}") + "\ntokens: \(issuer)", "with a dot"),
  ("tokens: [\(issuer), {name: b, issuer: a, audience: c, jwks: k}]", "same `issuer`"),
  ("tokens: [\(issuer), {issuer: b, audience: c, jwks: k}]", "also called `default`"),
  ("tokens: {issuer: me, audience: b}", "has no `jwks`"), ("enrolment: {from: [staff]}\ntokens: \(staff)", "no effect"),
  ("tokens: {issuer: 'http://login.example.com', audience: b}", "only an https:// issuer"),
  ("routes: [{path: /admin, upstream: api}, {path: '/{t}/public', upstream: api}]", "/admin and /{t}/public"),
]

@Suite struct PolicyTests {
  @Test(arguments: mistakes) func mistake(text: String, words: String) throws { try Fixture.expectMistake(text, words) }

  @Test(arguments: [
    ("${UNSET:-a b}", "a b"), ("${EMPTY:-a}", "a"), ("${SECRET:-${UNSET}}", Fixture.secretText), ("a${UNSET:-}", "a"),
    ("${UNSET:-${EMPTY:-/{id}}}x", "/{id}x"), ("$${request:id}", "${request:id}"),
  ])
  func defaults(written: String, value: String) throws {
    let headers = try Fixture().route("set_headers: {A: '\(written)'}").forwarding?.headers
    #expect(headers?.set.first?.value.pieces == [.text(Array(value.utf8))])
  }

  @Test func routesAtOnePathGetTheirOwnNames() throws {
    let routes = ["/a", "/a, methods: [get, PUT]", "/a, exact: true", "/b, methods: POST"]
    let configuration = try Fixture().load(
      "routes: [" + routes.map { "{upstream: api, path: \($0)}" }.joined(separator: ",") + "]")
    #expect(configuration.routes.map(\.name) == ["/a", "GET,PUT /a", "/a (exact)", "/b"])
  }

  @Test(arguments: [
    ("signature: off", true), ("signature: monitor, app_attest: monitor, max_body: 1kB", true),
    ("signature: off, set_headers: {A: b}", true), ("set_response_headers: {A: b}, response_timeout: 1s", true),
    ("signature: optional", false), ("signature: off, token: optional", false), ("signature: {window: 10}", false),
    ("signature: off, max_body: 1kB", false), ("signature: off, deny: 10.0.0.1", false), ("remove_headers: A", false),
    ("signature: off, rate_limit: {per: address, rate: 1/s}", false),
    ("token: {mode: optional, claims: {a: b}}", false),
    ("signature: off, require_post_quantum: on", false), ("on_store_error: pass", false), ("respond", false),
  ])
  func whichReadingsAreHarmless(options: String, isHarmless: Bool) throws {
    let other = options == "respond" ? "signature: off, respond: {}" : "upstream: api, " + options
    let configuration = try Fixture().load(
      "lenient_paths: true\nroutes: [{path: /, upstream: api}, {path: /a, \(other)}]\n" + Fixture.credentials)
    let found = try? configuration.router.route(of: RequestHead(method: "GET", target: "/A", authority: "h"))
    #expect(found == (isHarmless ? 0 : nil))
  }
}
