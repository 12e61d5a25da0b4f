import CCrypto
import SealwickWire
import Synchronization

/// A validated P-256, Ed25519 or ML-DSA public key. OpenSSL allows any number of threads to verify with one key.
package final class PublicKey: Equatable, @unchecked Sendable {
  package let algorithm: SignatureAlgorithm
  /// The form that travels; for P-256, the 65-byte point.
  package let raw: [UInt8]
  /// SHA-256 of `raw`.
  package let fingerprint: Digest256
  private let format: KeyFormat
  private let loaded = AtomicLazyReference<Loaded>()

  /// OpenSSL's form of a key other than P-256, or nil if OpenSSL refuses it.
  private final class Loaded: @unchecked Sendable {
    let key: OpaquePointer?

    init(_ key: OpaquePointer?) { self.key = key }
    deinit { EVP_PKEY_free(key) }
  }

  /// Also takes the SPKI form, and a P-256 point without its leading 04. A key that `wasValidated` before it was
  /// stored is given to OpenSSL only when it verifies, which for many keys never happens.
  package init(algorithm: SignatureAlgorithm, raw given: [UInt8], wasValidated: Bool = false) throws(CryptoError) {
    let format = try KeyFormat(algorithm)
    let raw = algorithm == .ecdsaP256 && given.count == 64 ? [4] + given : format.raw(spki: given) ?? given
    guard raw.count == format.rawLength else {
      throw CryptoError("a raw \(algorithm.name.string) public key has \(format.rawLength) bytes, not \(raw.count)")
    }
    // OpenSSL also takes X9.62's hybrid points, which would give one key several IDs.
    let isAllowed = algorithm == .ecdsaP256 ? raw[0] == 4 : algorithm != .ed25519 || !Self.isWeakEd25519(raw)
    self.algorithm = algorithm
    self.raw = raw
    self.format = format
    fingerprint = SHA256.hash(array: raw)
    guard isAllowed, wasValidated || (algorithm == .ecdsaP256 ? P256Verifier.isOnCurve(raw) : key != nil) else {
      throw CryptoError("the bytes are not a valid \(algorithm.name.string) public key, or OpenSSL is too old for it")
    }
  }

  package convenience init(spki: [UInt8]) throws(CryptoError) {
    guard let format = KeyFormat.all.first(where: { $0.raw(spki: spki) != nil }) else { throw KeyFormat.unsupported }
    try self.init(algorithm: format.algorithm, raw: spki)
  }

  package convenience init(pem: String) throws(CryptoError) {
    let blocks = try PEM.blocks(in: pem)
    guard let block = blocks.first(where: { $0.label == "PUBLIC KEY" }) else {
      throw CryptoError(
        blocks.contains { $0.label.hasSuffix("PRIVATE KEY") }
          ? "this is a private key; write its public half with `openssl pkey -in FILE -pubout`"
          : "there is no PEM block that starts with BEGIN PUBLIC KEY")
    }
    try self.init(spki: block.der)
  }

  private var key: OpaquePointer? {
    if let known = loaded.load() { return known.key }
    return loaded.storeIfNil(Loaded(raw.withBytes { OpenSSL.key(type: format.type, parameter: ("pub", $0)) })).key
  }

  package static func == (left: PublicKey, right: PublicKey) -> Bool { left.fingerprint == right.fingerprint }

  /// base64url(SHA-256(raw key)).
  package var keyID: String { Base64.encode(fingerprint.array, .url) }
  package var shortID: String? { algorithm == .ecdsaP256 ? Self.shortID(ofPoint: raw) : nil }
  package var spki: [UInt8] { format.spki(raw: raw) }
  package var pem: String { PEM.encode(spki, label: "PUBLIC KEY") }

  /// How `X-Signature` clients name a P-256 key: 8 bytes of the SHA-256 of the point without its leading 04.
  package static func shortID(ofPoint point: [UInt8]) -> String {
    String(SHA256.hash(array: Array(point.dropFirst())).hex.prefix(16))
  }

  /// The JWK with only its required members, in the order of RFC 7638 section 3.
  package var jwk: String {
    func text(_ bytes: ArraySlice<UInt8>) -> String { Base64.encode(Array(bytes), .url) }
    switch algorithm {
    case .ecdsaP256: return #"{"crv":"P-256","kty":"EC","x":"\#(text(raw[1..<33]))","y":"\#(text(raw[33...]))"}"#
    case .ed25519: return #"{"crv":"Ed25519","kty":"OKP","x":"\#(text(raw[...]))"}"#
    default: return #"{"alg":"\#(format.type)","kty":"AKP","pub":"\#(text(raw[...]))"}"#
    }
  }

  /// RFC 7638, with SHA-256. It is computed on each call.
  package var thumbprint: Digest256 { SHA256.hash(text: jwk) }

  /// An ECDSA signature with a high S is valid. ML-DSA is pure, with an empty context.
  package func verify(signature: Bytes, message: Bytes, encoding: SignatureEncoding = .raw) -> Bool {
    guard algorithm == .ecdsaP256 else { return verifyWhole(message, signature: signature) }
    if encoding == .der { return P256Verifier.verify(der: signature, message: message, point: raw) }
    return ECDSA.withDER(raw: signature) { P256Verifier.verify(der: $0, message: message, point: raw) }
  }

  private func verifyWhole(_ message: Bytes, signature: Bytes) -> Bool {
    defer { ERR_clear_error() }
    guard let key, let context = EVP_MD_CTX_new() else { return false }
    defer { EVP_MD_CTX_free(context) }
    return EVP_DigestVerifyInit_ex(context, nil, nil, nil, nil, key, nil) == 1
      && EVP_DigestVerify(context, signature.start, signature.count, message.start, message.count) == 1
  }

  /// Anyone can sign for a point of small order, and a y of 2^255 - 19 or more is a second spelling of another key.
  private static func isWeakEd25519(_ raw: [UInt8]) -> Bool {
    let y = raw.dropLast() + [raw[31] & 0x7F]
    let isMinusOneOrAbove = y[0] >= 0xEC && y[1..<31].allSatisfy { $0 == 0xFF } && y[31] == 0x7F
    let isZeroOrOne = y[0] <= 1 && y[1...].allSatisfy { $0 == 0 }
    let ofOrderEight = [
      "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
      "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    ]
    return isMinusOneOrAbove || isZeroOrOne || ofOrderEight.contains(Hex.encode(Array(y)))
  }
}
