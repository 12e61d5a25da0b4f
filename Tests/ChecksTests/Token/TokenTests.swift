import Checks
import Foundation
import SealwickCrypto
import SealwickWire
import Testing

struct TokenTests {
  private static let secret: [UInt8] = Array(1...32)
  private let now: Int = 1_800_000_000
  private let settings: TokenSettings = TokenSettings(
    issuer: "https://login.example.com", audiences: ["another", "api"], maxLifetime: 3600)
  private let keys: TokenKeys

  init() throws { keys = try Self.keys(#"{"kty": "oct", "kid": "k", "k": "\#(Base64.encode(Self.secret, .url))"}"#) }

  private static func keys(_ members: String) throws -> TokenKeys {
    try #"{"keys": [\#(members)]}"#.withBytes { try TokenKeys(jwks: $0) }
  }

  private func token(_ changes: [String: String?] = [:], header: String = #"{"alg":"HS256","kid":"k"}"#) -> String {
    let usual: [String: String?] = ["iss": #""\#(settings.issuer)""#, "aud": #""api""#, "exp": "\(now + 600)"]
    let members = usual.merging(changes) { $1 }.compactMap { name, value in value.map { #""\#(name)":\#($0)"# } }
    let signed = [header, "{\(members.sorted().joined(separator: ","))}"].map { Base64.encode(Array($0.utf8), .url) }
      .joined(separator: ".")
    return signed + "." + Base64.encode(signed.withBytes { HMACKey(secret: Self.secret).mac($0).array }, .url)
  }

  private func verify(_ token: String, keys other: TokenKeys? = nil) throws -> VerifiedToken {
    try token.withBytes { try Token.verify($0, keys: other ?? keys, settings: settings, now: now) }
  }

  private func refusal(_ token: String, keys other: TokenKeys? = nil) -> Refusal? {
    do { _ = try verify(token, keys: other) } catch { return error as? Refusal }
    return nil
  }

  private func fixture() throws -> (keys: TokenKeys, json: JSON) {
    let file = URL(fileURLWithPath: #filePath).appendingPathComponent("../../../Fixtures/tokens.json").standardized
    return try Array(Data(contentsOf: file)).withBytes { (try TokenKeys(jwks: $0), try #require(JSON(parsing: $0))) }
  }

  @Test(arguments: ["RS256", "PS256", "ES256", "EdDSA", "HS256", "ML-DSA-44"])
  func tokensFromPythonVerify(algorithm: String) throws {
    let (keys, json) = try fixture()
    let token = try #require(algorithm.withBytes { json["tokens"]?[$0] }?.text)
    let verified = try verify(token, keys: keys)
    #expect(verified.subject == "zoë 100%" && verified.userHeader == Array("zo%C3%AB%20100%25".utf8))
    #expect(try token.withBytes { try Token.identify($0) } == (verified.id, now + 600))
    let parts = token.split(separator: ".")
    #expect(verified.id == SHA256.hash(text: "\(parts[0]).\(parts[1])"))
    #expect(
      refusal("\(parts[0]).\(self.token().split(separator: ".")[1]).\(parts[2])", keys: keys)?.code == .tokenInvalid)
    #expect(refusal("\(parts[0]).\(parts[1]).", keys: keys)?.code == .tokenInvalid)
  }

  @Test func theKeyDecidesTheAlgorithm() throws {
    let keys = try fixture().keys
    for (algorithm, id) in [("HS256", "RS256"), ("PS256", "RS256"), ("HS256", "ES256"), ("ML-DSA-65", "ML-DSA-44")] {
      let found = refusal(token(header: #"{"alg":"\#(algorithm)","kid":"\#(id)"}"#), keys: keys)
      #expect(found?.detail == "The token's `alg` is not that of its key.")
    }
  }

  @Test func thumbprintsMatchJwcryptoAndBindTheHolder() throws {
    let json = try fixture().json
    for (index, algorithm, name) in [(2, SignatureAlgorithm.ecdsaP256, "ES256" as Bytes), (3, .ed25519, "EdDSA")] {
      let jwk = try #require(json["keys"]?.items?[index])
      let key = try PublicKey(algorithm: algorithm, raw: (jwk["x"]?.base64 ?? []) + (jwk["y"]?.base64 ?? []))
      let bound = try verify(token(["cnf": #"{"jkt":"\#(json["thumbprints"]?[name]?.text ?? "")"}"#]))
      try bound.checkHolder(thumbprint: key.thumbprint)
      for other in [nil, key.fingerprint] { #expect(throws: Refusal.self) { try bound.checkHolder(thumbprint: other) } }
    }
    try verify(token()).checkHolder(thumbprint: nil)
  }

  @Test func claimsAreJudged() {
    let cases: [([String: String?], RefusalCode?)] = [
      (["aud": #"["web","api"]"#, "sub": "42"], nil), (["exp": "\(now - 29).5"], nil), (["nbf": "\(now + 30)"], nil),
      (["exp": "\(now + 3630)"], nil), (["exp": "\(now - 30)"], .tokenExpired), (["nbf": "\(now + 31)"], .tokenInvalid),
      (["exp": "\(now + 3631)"], .tokenInvalid), (["iat": "\(now - 3100)"], .tokenInvalid),
      (["iat": "\(now + 9000)", "exp": "\(now + 9001)"], .tokenInvalid), (["exp": nil], .tokenInvalid),
      (["exp": "1e999"], .tokenInvalid), (["iat": "\(Int.min)"], .tokenInvalid), (["exp": #""1""#], .tokenInvalid),
      (["iss": nil], .tokenInvalid), (["iss": #""x""#], .tokenInvalid), (["aud": nil], .tokenInvalid),
      (["aud": #"["apis"]"#], .tokenInvalid), (["sub": "{}"], .tokenInvalid),
      (["cnf": #"{"jkt":"AA"}"#], .tokenInvalid),
      (["sub": #""a","sub":"b""#], .tokenInvalid), (["x": String(repeating: "[", count: 9000)], .tokenInvalid),
      (["x": String(repeating: "1", count: 33000)], .tokenInvalid),
    ]
    for (index, (changes, code)) in cases.enumerated() {
      #expect(refusal(token(changes))?.code == code, "case \(index)")
    }
  }

  @Test func headersAreJudged() {
    #expect(refusal(token(header: #"{"alg":"HS256"}"#)) == nil)
    #expect(refusal(token(header: #"{"alg":"HS256","kid":"new"}"#)) == .tokenKeyUnknown)
    #expect(refusal(token(), keys: TokenKeys.none) == .tokenKeyUnknown)
    let headers = [
      #"{"alg":"none"}"#, "{}", "[]", #"{"alg":"HS256","crit":["b64"]}"#, #"{"alg":"none","alg":"HS256"}"#,
    ]
    for wrong in headers.map({ token(header: $0) }) + ["", "..", token() + ".", String(token().dropLast(4))] {
      #expect(refusal(wrong)?.code == .tokenInvalid && refusal(wrong) != .tokenKeyUnknown)
    }
  }

  @Test func scopesComeFromEitherClaim() throws {
    for claims in [["scope": #""read pay""#], ["scp": #"["pay","read"]"#]] {
      let verified = try verify(token(claims))
      try verified.checkScopes(["pay", "read"])
      #expect(#expect(throws: Refusal.self) { try verified.checkScopes(["read", "pa"]) }?.code == .scopeMissing)
    }
  }

  @Test func unusableKeysAreSkipped() throws {
    let good = #""kty":"oct","k":"\#(Base64.encode(Self.secret))""#
    let unusable = """
      {\(good),"use":"enc"}, {\(good),"key_ops":["encrypt"]}, {\(good),"alg":"HS512"}, {"kty":"oct","k":"AAAA"},
      {"kty":"EC","crv":"P-384"}, {"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"}, {"kty":"RSA","n":"AQ","e":"AQAB"}, 7
      """
    let mixed = try Self.keys("\(unusable), {\(good)}")
    #expect(mixed.count == 1 && mixed.skipped.count == 8 && refusal(token(), keys: mixed) == nil)
    for members in [unusable, "", "{"] { #expect(throws: TokenKeys.Unusable.self) { try Self.keys(members) } }
  }

  @Test func theCacheChecksTimeKeysAndTheWholeToken() throws {
    let cache = TokenCache(settings: settings, capacity: 16384)
    func look(_ token: String, keys other: TokenKeys? = nil, after: Int = 0) throws -> VerifiedToken {
      try token.withBytes { try cache.verify($0, keys: other ?? keys, now: now + after) }
    }
    let first = try look(token())
    for user in 0..<100 {
      #expect(try look(token(["sub": "\(user)"])).subject == "\(user)")
      #expect(try look(token()) === first)
    }
    #expect(cache.count <= 24)
    #expect(#expect(throws: Refusal.self) { try look(token(), after: 630) }?.code == .tokenExpired)
    let sameSignature = token(["exp": "\(now + 601)"]).dropLast(43) + token().suffix(43)
    #expect(throws: Refusal.self) { try look(String(sameSignature)) }
    #expect(throws: Refusal.tokenKeyUnknown) { try look(token(), keys: fixture().keys) }
    #expect(cache.count == 0)
  }

  @Test func theSchemeIsReadGenerously() {
    for value: Bytes in ["Bearer a.b", "bearer  a.b ", "BEARER\ta.b"] { #expect(Token.bearer(in: value) == "a.b") }
    #expect(Token.bearer(in: "Basic a") == nil && Token.bearer(in: "") == nil)
  }
}
