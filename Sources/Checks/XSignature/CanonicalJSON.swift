import SealwickCrypto
import SealwickWire

/// Re-encodes a JSON body as Foundation does with `.sortedKeys`. Foundation has two key orders and two ways to write
/// a number, so a body has up to four forms. Unlike Foundation's, this parser is strict (RFC 8259) and merges nothing,
/// so that bodies with different values never share a form.
struct CanonicalJSON: ~Copyable {
  enum Problem: Error {
    case notJSON, duplicateKey, tooLarge

    /// What to say if no other reading verifies. A body that is not JSON is simply signed as it is.
    var refusal: Refusal? {
      switch self {
      case .notJSON: nil
      case .duplicateKey: Refusal(.signatureInvalid, "The JSON body has a key twice, so it has no canonical form.")
      case .tooLarge: Refusal(.signatureInvalid, "JSON over 1 MiB or 64 levels must be signed as it is sent.")
      }
    }
  }

  private struct Member {
    /// In `pieces`, without escapes.
    let key: Range<Int>
    let value: Value
  }

  private enum Value {
    /// In `pieces`, ready to be written.
    case literal(Range<Int>)
    case number(shortest: Range<Int>, seventeenDigits: Range<Int>)
    case array([Value])
    /// By the bytes of their keys.
    case object([Member], collatedOrder: [Int])
  }

  static var maximumLength: Int { 1 << 20 }
  static var maximumDepth: Int { 64 }

  private var pieces = ByteBuffer()
  private var scratch = ByteBuffer()
  private var ordersDiffer: Bool = false
  private var numbersDiffer: Bool = false

  static func hashes(of body: Bytes) throws(Problem) -> [Digest256] {
    var scanner = JSONScanner(text: body)
    scanner.skipWhiteSpace()
    // Foundation throws on a bare scalar, and the client then hashes the body as it is.
    guard scanner.next == UInt8(ascii: "{") || scanner.next == UInt8(ascii: "[") else { throw .notJSON }
    guard body.count <= maximumLength else { throw .tooLarge }
    var document = CanonicalJSON()
    let root = try document.value(&scanner, depth: 1)
    scanner.skipWhiteSpace()
    guard scanner.isAtEnd, UTF8Validator.accepts(body) else { throw .notJSON }
    var hashes: [Digest256] = []
    var output = ByteBuffer(capacity: body.count)
    for collated in document.ordersDiffer ? [true, false] : [true] {
      for shortest in document.numbersDiffer ? [true, false] : [true] {
        output.removeAll()
        document.write(root, collated: collated, shortest: shortest, to: &output)
        hashes.append(SHA256.hash(output.bytes))
      }
    }
    return hashes
  }

  private mutating func value(_ scanner: inout JSONScanner, depth: Int) throws(Problem) -> Value {
    if scanner.take("{") { return try object(&scanner, depth: depth) }
    if scanner.take("[") { return try array(&scanner, depth: depth) }
    let start = pieces.count
    if scanner.take("\"") {
      scratch.removeAll()
      try scanner.restOfString(into: &scratch)
      Self.write(string: scratch.bytes, to: &pieces)
    } else if let word = scanner.word() {
      pieces.append(word)
    } else {
      let number = JSONNumber(try scanner.number())
      number.appendShortest(to: &pieces)
      let middle = pieces.count
      if number.appendSeventeenDigits(to: &pieces) {
        if pieces.bytes.slice(start..<middle) != pieces.bytes.slice(from: middle) { numbersDiffer = true }
        return .number(shortest: start..<middle, seventeenDigits: middle..<pieces.count)
      }
    }
    return .literal(start..<pieces.count)
  }

  private mutating func array(_ scanner: inout JSONScanner, depth: Int) throws(Problem) -> Value {
    guard depth <= Self.maximumDepth else { throw .tooLarge }
    var elements: [Value] = []
    while !scanner.take("]") {
      guard elements.isEmpty || scanner.take(",") else { throw .notJSON }
      elements.append(try value(&scanner, depth: depth + 1))
    }
    return .array(elements)
  }

  private mutating func object(_ scanner: inout JSONScanner, depth: Int) throws(Problem) -> Value {
    guard depth <= Self.maximumDepth else { throw .tooLarge }
    var members: [Member] = []
    while !scanner.take("}") {
      guard members.isEmpty || scanner.take(","), scanner.take("\"") else { throw .notJSON }
      let start = pieces.count
      try scanner.restOfString(into: &pieces)
      let key = start..<pieces.count
      guard scanner.take(":") else { throw .notJSON }
      members.append(Member(key: key, value: try value(&scanner, depth: depth + 1)))
    }
    let text = pieces.bytes
    members.sort { text.slice($0.key).lexicographicallyPrecedes(text.slice($1.key)) }
    guard zip(members, members.dropFirst()).allSatisfy({ text.slice($0.key) != text.slice($1.key) }) else {
      throw .duplicateKey
    }
    let weights = members.map { KeyCollation.weights(of: text.slice($0.key)) }
    let order = members.indices.sorted { weights[$0].lexicographicallyPrecedes(weights[$1]) }
    if !order.elementsEqual(members.indices) { ordersDiffer = true }
    return .object(members, collatedOrder: order)
  }

  private func write(_ value: Value, collated: Bool, shortest: Bool, to output: inout ByteBuffer) {
    switch value {
    case .literal(let range):
      output.append(pieces.bytes.slice(range))
    case .number(let short, let long):
      output.append(pieces.bytes.slice(shortest ? short : long))
    case .array(let elements):
      output.append("[")
      for (index, element) in elements.enumerated() {
        if index > 0 { output.append(",") }
        write(element, collated: collated, shortest: shortest, to: &output)
      }
      output.append("]")
    case .object(let members, let order):
      output.append("{")
      for index in members.indices {
        let member = members[collated ? order[index] : index]
        if index > 0 { output.append(",") }
        Self.write(string: pieces.bytes.slice(member.key), to: &output)
        output.append(":")
        write(member.value, collated: collated, shortest: shortest, to: &output)
      }
      output.append("}")
    }
  }

  private static func write(string: Bytes, to output: inout ByteBuffer) {
    output.append("\"")
    for byte in string {
      if byte >= 0x20, byte != UInt8(ascii: "\""), byte != UInt8(ascii: "\\"), byte != UInt8(ascii: "/") {
        output.append(byte: byte)
      } else if let index = JSONScanner.escapedBytes.find(byte) {
        output.append("\\")
        output.append(byte: JSONScanner.escapeLetters[index])
      } else {
        output.append("\\u")
        output.append(hex: UInt64(byte), width: 4)
      }
    }
    output.append("\"")
  }
}
