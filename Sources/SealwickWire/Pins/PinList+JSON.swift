/// `pins.json`.
extension PinList {
  /// What the signature of `pins.json` covers: the bytes that Foundation's `JSONEncoder` writes with `.sortedKeys`
  /// and `.iso8601`, since apps verify by encoding the list again.
  package var jsonSigningInput: [UInt8] { Array("{\(sharedMembers),\"version\":1}".utf8) }

  /// `signature` is ECDSA P-256 over `jsonSigningInput`, in DER.
  package func json(signature: [UInt8]) -> [UInt8] {
    Array("{\(sharedMembers),\"signature\":\(Self.quoted(Base64.encode(signature))),\"version\":1}\n".utf8)
  }

  /// Reads `pins.json`. `isValid` checks an ECDSA P-256 signature in DER. Follow it with `checkCurrent`.
  package init(json document: [UInt8], isValid: (_ signature: [UInt8], _ message: [UInt8]) -> Bool) throws(Problem) {
    let object = try Self.parse(document)
    try self.init(sharedMembersOf: object)
    guard let signature = object["signature"]?.base64 else { throw .malformed }
    guard isValid(signature, jsonSigningInput) else { throw .signatureInvalid }
  }

  var sharedMembers: String {
    let entries = pins.map { pin in
      #"{"expiresAt":"\#(UTCTime.text(pin.expiresAt))","host":\#(Self.quoted(pin.host)),"#
        + #""isPrimary":\#(pin.isPrimary),"spkiHash":\#(Self.quoted(pin.spkiHash))}"#
    }
    return #""expiresAt":"\#(UTCTime.text(expiresAt))","issuedAt":"\#(UTCTime.text(issuedAt))","#
      + #""pins":[\#(entries.joined(separator: ","))]"#
  }

  init(sharedMembersOf object: JSON) throws(Problem) {
    func time(_ value: JSON?) throws(Problem) -> Int {
      guard let seconds = value?.text.flatMap(UTCTime.seconds) else { throw .malformed }
      return seconds
    }
    guard let version = object["version"] else { throw .malformed }
    guard version == .number("1") else { throw .unknownVersion }
    guard let entries = object["pins"]?.items else { throw .malformed }
    let pins = try entries.map { (entry) throws(Problem) -> Pin in
      guard let host = entry["host"]?.text, !host.isEmpty, host.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7F }),
        let hash = entry["spkiHash"]?.text.flatMap(Self.pin), case .bool(let isPrimary)? = entry["isPrimary"]
      else { throw .malformed }
      return Pin(host: host, spkiHash: hash, expiresAt: try time(entry["expiresAt"]), isPrimary: isPrimary)
    }
    self.init(pins: pins, issuedAt: try time(object["issuedAt"]), expiresAt: try time(object["expiresAt"]))
  }

  static func parse(_ document: [UInt8]) throws(Problem) -> JSON {
    guard document.count <= largestDocument, let value = document.withBytes({ JSON(parsing: $0) }), value.isObject
    else { throw .malformed }
    return value
  }

  /// Escapes `/`, as Foundation does.
  static func quoted(_ text: String) -> String {
    var result = "\""
    for scalar in text.unicodeScalars {
      switch scalar.value {
      case 0x22, 0x2F, 0x5C: result += "\\" + String(scalar)
      case ..<0x20: result += (scalar.value < 0x10 ? "\\u000" : "\\u00") + String(scalar.value, radix: 16)
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result + "\""
  }
}
