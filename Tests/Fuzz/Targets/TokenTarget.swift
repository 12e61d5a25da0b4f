import Checks
import SealwickCrypto
import SealwickWire

/// JWT and JWKS, and everything else that our JSON parser reads: pin lists, reports and enrolment requests.
struct TokenTarget: FuzzTarget {
  private static let secret: [UInt8] = Array(1...32)
  private static let header: String = #"{"alg":"HS256","kid":"k","typ":"at+jwt"}"#
  private static let member: String = #"{"kty":"oct","kid":"k","k":"\#(Base64.encode(secret, .url))"}"#
  private static let claims: String = """
    {"iss":"i","aud":["x","a"],"exp":\(now + 60).5,"nbf":\(now),"iat":\(now),"sub":"z\\u00eb %","sid":"s",\
    "scope":"a b","scp":["c"],"cnf":{"jkt":"\(Base64.encode(secret, .url))"}}
    """

  private let keys: TokenKeys
  private let settings: TokenSettings = TokenSettings(issuer: "i", audiences: ["a"], maxLifetime: 3600)

  init() throws { keys = try #"{"keys":[\#(Self.member)]}"#.withBytes { try TokenKeys(jwks: $0) } }

  var seeds: [[UInt8]] {
    get throws {
      let point = try PrivateKey.generate(.ecdsaP256).publicKey.raw
      let (x, y) = (Base64.encode(Array(point[1..<33]), .url), Base64.encode(Array(point[33...]), .url))
      let modulus = Base64.encode(Array(repeating: 0xC1, count: 256), .url)
      let pin = PinList.Pin(host: "a.example", spkiHash: Base64.encode(Self.secret), expiresAt: now, isPrimary: true)
      let list = PinList(
        pins: [pin], issuedAt: now, expiresAt: now + 9, serial: 7, enforce: true,
        sealKeys: [PinList.SealKey(id: "s", publicKey: [1, 2])])
      let jws = list.jws(signers: [(.es256, "k")]) { _, _ in [1] }
      let payload = jws.withBytes { JSON(parsing: $0) }?["payload"]?.base64 ?? []
      let token = Self.token(header: Array(Self.header.utf8), claims: Array(Self.claims.utf8))
      return [token, list.json(signature: [1]), jws, payload]
        + bytes(of: [
          Self.claims, Self.header,
          #"{"keys":[\#(Self.member),{"kty":"EC","crv":"P-256","use":"sig","x":"\#(x)","y":"\#(y)"}]}"#,
          #"{"keys":[{"kty":"RSA","alg":"PS256","n":"\#(modulus)","e":"AQAB","key_ops":["verify"]}]}"#,
          #"{"keys":[{"kty":"OKP","crv":"Ed25519","x":"\#(x)"},{"kty":"AKP","alg":"ML-DSA-44","pub":"AA"}]}"#,
          #"{"type":"frida_detected","severity":"high","timestamp":-1.5e3,"host":"\ud83d\ude00","reason":false}"#,
          #"{"hostname":"a","known-pins":["b"],"served-certificate-chain":["-----BEGIN A-----\nAA==\n-----END A-----"]}"#,
          #"{"challenge":"c","alg":"ed25519","public_key":"\#(x)","proof":"AA","app_attest":{"key_id":"\#(y)","attestation":"oA"}}"#,
        ])
    }
  }

  private static func token(header: [UInt8], claims: [UInt8]) -> [UInt8] {
    let signed = Base64.encode(header, .url) + "." + Base64.encode(claims, .url)
    return Array("\(signed).\(Base64.encode(signed.withBytes { HMACKey(secret: secret).mac($0).array }, .url))".utf8)
  }

  func run(_ input: Bytes) throws -> Bool {
    _ = (Token.bearer(in: input), try? Token.identify(input))
    if let token = try verify(input) { try require(token.subject == "zë %", "a changed token verifies") }
    guard JSON(parsing: input)?.isObject == true else { return false }
    // Signed here, since claims are read only behind a good signature.
    _ = try Self.token(header: Array(Self.header.utf8), claims: input.array).isolated(verify)
    _ = try Self.token(header: input.array, claims: Array(Self.claims.utf8)).isolated(verify)
    _ = (try? TokenKeys(jwks: input), try? EnrolmentRequest(json: input), try? KeyRequest(json: input, deviceID: "d"))
    for (name, value) in (try? input.isolated { try Report(json: $0) })?.details ?? [] {
      try require(value.utf8.count < 4096, "a report's \(name) is not cut short")
    }
    try readPinLists(input.array)
    return true
  }

  private func verify(_ text: Bytes) throws -> VerifiedToken? {
    guard let token = try? Token.verify(text, keys: keys, settings: settings, now: now) else { return nil }
    try require(token.refusedFrom > now, "an expired token verifies")
    try require(token.userHeader?.allSatisfy { $0 > 0x20 && $0 < 0x7F } != false, "a subject is not safe in a header")
    try require(try Token.identify(text) == (token.id, token.expiresAt), "a token has two identities")
    try? token.checkScopes(["a"])
    return token
  }

  private func readPinLists(_ document: [UInt8]) throws {
    if let list = try? PinList(json: document, isValid: { _, _ in true }) {
      try require(try PinList(json: list.json(signature: [1])) { _, _ in true } == list, "pins.json changes")
    }
    let protected = Base64.encode(Array(#"{"alg":"ES256"}"#.utf8), .url)
    let envelope = """
      {"payload":"\(Base64.encode(document, .url))","signatures":[{"protected":"\(protected)","signature":"AA"}]}
      """
    for candidate in [document, Array(envelope.utf8)] {
      guard let list = try? PinList(jws: candidate, isValid: { _ in true }) else { continue }
      try? list.checkCurrent(now: now)
      let written = list.jws(signers: [(.es256, "k")]) { _, _ in [1] }
      try require(try PinList(jws: written) { _ in true } == list, "pins.jws changes")
    }
  }
}
