import HTTP
import SealwickCrypto
import SealwickWire

/// Judges a request in the `X-Signature` scheme in three steps: `read` the head, `bodyArrived`, then `verify`.
/// It owns all that it exposes, and keeps its memory from one request to the next.
///
/// The request does not say how its client wrote the target and the body's hash, so each reading that the route
/// allows is tried, the one that covers most first.
package struct XSignatureCheck: ~Copyable {
  /// The longest body that `canonical: [json]` re-encodes. A longer one must be signed as it is sent.
  package static var maximumJSONLength: Int { CanonicalJSON.maximumLength }

  package private(set) var freshness = Freshness()
  package private(set) var created: Int?
  /// Whether `bodyArrived` has a use for the body itself.
  package private(set) var wantsBody: Bool = false
  /// After `verify`: false only where `allow_unsigned_body` let a body pass.
  package private(set) var coversBody: Bool = false
  /// After `verify`: false only where `allow_unsigned_query` let a query pass.
  package private(set) var coversQuery: Bool = false

  private var values = ByteBuffer()
  private var signatureRange: Range<Int> = 0..<0
  private var nonceRange: Range<Int> = 0..<0
  private var keyIDRange: Range<Int> = 0..<0
  /// The lines of timestamp, nonce and method.
  private var openingRange: Range<Int> = 0..<0
  private var targets = TargetReadings()
  /// Nil stands for an empty last line.
  private var bodyHashes: [Digest256?] = []
  private var hasBody: Bool = false
  private var mayOmitBody: Bool = false
  private var jsonProblem: Refusal?
  private var text = ByteBuffer()

  package init() {}

  package var nonce: Bytes { values.bytes.slice(nonceRange) }
  /// `X-Key-ID`, if it was sent: a key ID, or the hex of the first 8 bytes of the SHA-256 of a 64-byte point.
  package var keyID: Bytes? { keyIDRange.isEmpty ? nil : values.bytes.slice(keyIDRange) }
  /// The text that verified. Until one has, the first reading, from `bodyArrived` on.
  package var base: Bytes { text.bytes }

  package mutating func removeAll() {
    values.removeAll(keepingUpTo: 4 << 10)
    text.removeAll(keepingUpTo: 4 << 10)
    targets.removeAll()
    bodyHashes.removeAll(keepingCapacity: true)
    signatureRange = 0..<0
    nonceRange = 0..<0
    keyIDRange = 0..<0
    openingRange = 0..<0
    freshness = Freshness()
    created = nil
    jsonProblem = nil
    wantsBody = false
    coversBody = false
    coversQuery = false
    hasBody = false
    mayOmitBody = false
  }

  /// Throws missing, malformed, `ambiguous_path` or incomplete.
  package mutating func read(_ head: borrowing RequestHead, policy: SignaturePolicy) throws(Refusal) {
    removeAll()
    guard policy.acceptsXSignature, let signature = head.fields.first(.xSignature) else { throw SignatureCheck.missing }
    guard let timestamp = head.fields.first(.xTimestamp), let nonce = head.fields.first(.xNonce),
      !head.fields.isRepeated(.xSignature), !head.fields.isRepeated(.xTimestamp), !head.fields.isRepeated(.xNonce),
      !head.fields.isRepeated(.xKeyID)
    else { throw Refusal(.signatureMalformed, "Send X-Signature, X-Timestamp and X-Nonce, and each X- field once.") }
    guard let seconds = timestamp.decimal else {
      throw Refusal(.signatureMalformed, "X-Timestamp must be whole Unix seconds.")
    }
    guard SignatureDraft.nonceLengths.contains(nonce.count), nonce.allSatisfy({ $0 &- 0x20 < 0x5F }) else {
      throw Refusal(.signatureMalformed, "X-Nonce must be 16 to 128 printable ASCII characters.")
    }
    guard (1...128).contains(signature.count), Base64.decode(signature, into: &values) else {
      throw Refusal(.signatureMalformed, "X-Signature must be base64url or base64, of at most 128 characters.")
    }
    signatureRange = 0..<values.count
    if let keyID = head.fields.first(.xKeyID) {
      guard (1...SignatureCheck.maximumKeyIDLength).contains(keyID.count) else {
        throw Refusal(.signatureMalformed, "X-Key-ID must have 1 to 256 characters.")
      }
      keyIDRange = store(keyID)
    }
    let start = store(timestamp).lowerBound
    values.append("\n")
    nonceRange = store(nonce)
    values.append("\n")
    values.append(head.method)
    values.append("\n")
    openingRange = start..<values.count
    try targets.read(path: head.path, query: head.query, policy: policy)
    for name in policy.cover where name.withBytes({ head.fields.first(named: $0) != nil }) {
      throw Refusal(.signatureIncomplete, "X-Signature cannot cover the fields in this route's cover list.")
    }
    try MethodOverride.requireCovered(in: head) { _ in false }
    wantsBody = policy.canonicalJSON
    // No upload uses these methods, so a body on one was added to a request that was signed without.
    mayOmitBody = policy.allowUnsignedBody && head.method != "GET" && head.method != "HEAD"
    created = seconds
  }

  private mutating func store(_ bytes: Bytes) -> Range<Int> {
    values.append(bytes)
    return values.count - bytes.count..<values.count
  }

  /// Throws stale; see also `Freshness.isAhead`. Call it for an empty body too. `body` is needed only if `wantsBody`
  /// and the length is at most `maximumJSONLength`.
  package mutating func bodyArrived(
    sha256: Digest256, length: Int, body: Bytes? = nil, policy: SignaturePolicy, now: Int
  ) throws(Refusal) {
    bodyHashes.removeAll(keepingCapacity: true)
    guard let created else { throw SignatureCheck.missing }
    hasBody = length > 0
    write(path: targets.paths[0], query: targets.queries[0], hash: hasBody ? sha256 : nil)
    freshness = try Freshness(created: created, expires: nil, policy: policy, now: now)
    if !hasBody { bodyHashes.append(nil) }
    bodyHashes.append(sha256)
    guard hasBody else { return }
    if wantsBody, let body, body.count == length { addCanonicalHashes(of: body) }
    if mayOmitBody { bodyHashes.append(nil) }
  }

  private mutating func addCanonicalHashes(of body: Bytes) {
    do {
      for hash in try CanonicalJSON.hashes(of: body) where !bodyHashes.contains(hash) { bodyHashes.append(hash) }
    } catch {
      jsonProblem = error.refusal
    }
  }

  /// How many texts `verify` may try.
  package var readingCount: Int { bodyHashes.count * targets.queries.count * targets.paths.count }

  /// Never passes unless `read` and `bodyArrived` did.
  package mutating func verify(with key: VerifyingKey) throws(Refusal) {
    guard !bodyHashes.isEmpty else { throw SignatureCheck.missing }
    guard key.algorithm == .hmacSHA256 || key.algorithm == .ecdsaP256 else {
      throw Refusal(.signatureInvalid, "X-Signature needs an HMAC or P-256 key.")
    }
    for hash in bodyHashes {
      // An HMAC client always signs its query, so the reading without one would only let a stranger add a query.
      for query in targets.queries where query.isCovered || key.algorithm == .ecdsaP256 {
        for path in targets.paths {
          write(path: path, query: query, hash: hash)
          guard key.verify(signature: values.bytes.slice(signatureRange), message: base, encoding: .der) else {
            continue
          }
          coversBody = hash != nil || !hasBody
          coversQuery = query.isCovered
          return
        }
      }
    }
    write(path: targets.paths[0], query: targets.queries[0], hash: bodyHashes[0])
    throw jsonProblem
      ?? Refusal(
        .signatureInvalid,
        """
        X-Signature does not match the request. A client that leaves out the query or the body needs \
        allow_unsigned_query or allow_unsigned_body on the route.
        """)
  }

  private mutating func write(path: Range<Int>, query: TargetReadings.Query, hash: Digest256?) {
    text.removeAll()
    text.append(values.bytes.slice(openingRange))
    text.append(targets.text.bytes.slice(path))
    text.append(targets.text.bytes.slice(query.range))
    text.append("\n")
    hash?.withBytes { Hex.encode($0, into: &text) }
  }
}
