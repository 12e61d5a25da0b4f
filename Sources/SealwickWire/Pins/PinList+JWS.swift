/// `pins.jws`: the general JSON form of RFC 7515 section 7.2.1.
extension PinList {
  package enum Algorithm: String, CaseIterable, Sendable {
    /// The signature is 64 raw bytes.
    case es256 = "ES256"
    /// Pure, with an empty context.
    case mlDSA65 = "ML-DSA-65"
  }

  package struct Signature: Sendable {
    package let algorithm: Algorithm
    /// base64url(SHA-256(raw key)). It is only a hint at which trusted key to try.
    package let keyID: String?
    package let bytes: [UInt8]
    /// What `bytes` signs.
    package let message: [UInt8]
  }

  package static let mostSignatures: Int = 8

  /// `sign` gets the signer's place in `signers`, and the message.
  package func jws<Failure>(
    signers: [(algorithm: Algorithm, keyID: String)], sign: (Int, [UInt8]) throws(Failure) -> [UInt8]
  ) throws(Failure) -> [UInt8] {
    let keys = sealKeys.map { #"{"id":\#(Self.quoted($0.id)),"publicKey":"\#(Base64.encode($0.publicKey))"}"# }
    let members = #""enforce":\#(enforce),\#(sharedMembers),"sealKeys":[\#(keys.joined(separator: ","))]"#
    let payload = Base64.encode(Array(#"{\#(members),"serial":\#(serial),"version":1}"#.utf8), .url)
    var entries: [String] = []
    for (index, signer) in signers.enumerated() {
      let header = #"{"alg":"\#(signer.algorithm.rawValue)","kid":\#(Self.quoted(signer.keyID))}"#
      let protected = Base64.encode(Array(header.utf8), .url)
      let signature = Base64.encode(try sign(index, Array("\(protected).\(payload)".utf8)), .url)
      entries.append(#"{"protected":"\#(protected)","signature":"\#(signature)"}"#)
    }
    return Array("{\"payload\":\"\(payload)\",\"signatures\":[\(entries.joined(separator: ","))]}\n".utf8)
  }

  /// Reads `pins.jws` if `isValid` accepts one of its signatures. Follow it with `checkCurrent`.
  package init(jws document: [UInt8], isValid: (Signature) -> Bool) throws(Problem) {
    let envelope = try Self.parse(document)
    guard let payload = envelope["payload"]?.text, let content = Base64.decode(payload),
      let entries = envelope["signatures"]?.items, entries.count <= Self.mostSignatures
    else { throw .malformed }
    guard entries.compactMap({ Self.signature($0, payload: payload) }).contains(where: isValid) else {
      throw .signatureInvalid
    }
    let object = try Self.parse(content)
    try self.init(sharedMembersOf: object)
    guard case .number(let digits)? = object["serial"], let serial = digits.withBytes({ $0.decimal }),
      case .bool(let enforce)? = object["enforce"], let keys = (object["sealKeys"] ?? .array([])).items
    else { throw .malformed }
    (self.serial, self.enforce) = (serial, enforce)
    sealKeys = try keys.map { (key) throws(Problem) -> SealKey in
      guard let id = key["id"]?.text, let publicKey = key["publicKey"]?.base64 else { throw .malformed }
      return SealKey(id: id, publicKey: publicKey)
    }
  }

  /// Nil for one that this version cannot judge, so that a later release can add an algorithm.
  private static func signature(_ entry: JSON, payload: String) -> Signature? {
    guard let protected = entry["protected"]?.text, let header = Base64.decode(protected).flatMap({ try? parse($0) }),
      header["crit"] == nil, let algorithm = header["alg"]?.text.flatMap(Algorithm.init(rawValue:)),
      let bytes = entry["signature"]?.base64
    else { return nil }
    return Signature(
      algorithm: algorithm, keyID: header["kid"]?.text, bytes: bytes, message: Array("\(protected).\(payload)".utf8))
  }
}
