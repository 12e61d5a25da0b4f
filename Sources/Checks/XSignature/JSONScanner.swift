import SealwickWire

/// Reads the tokens of RFC 8259.
struct JSONScanner {
  static var escapeLetters: Bytes { "\"\\/bfnrt" }
  static var escapedBytes: Bytes { "\"\\/\u{8}\u{C}\n\r\t" }

  let text: Bytes
  var position: Int = 0

  var isAtEnd: Bool { position >= text.count }
  /// Zero at the end, which no rule accepts.
  var next: UInt8 { isAtEnd ? 0 : text[position] }

  mutating func skipWhiteSpace() {
    while next.isBlank || next == 0x0A || next == 0x0D { position += 1 }
  }

  /// Skips white space first.
  mutating func take(_ character: Unicode.Scalar) -> Bool {
    skipWhiteSpace()
    return takeAdjacent(character)
  }

  private mutating func takeAdjacent(_ character: Unicode.Scalar) -> Bool {
    guard next == UInt8(ascii: character) else { return false }
    position += 1
    return true
  }

  mutating func word() -> Bytes? {
    let word: Bytes = next == UInt8(ascii: "t") ? "true" : next == UInt8(ascii: "f") ? "false" : "null"
    guard text.slice(from: position).hasPrefix(word) else { return nil }
    position += word.count
    return word
  }

  mutating func number() throws(CanonicalJSON.Problem) -> Bytes {
    let start = position
    _ = takeAdjacent("-")
    if !takeAdjacent("0") { try digits() }
    if takeAdjacent(".") { try digits() }
    if takeAdjacent("e") || takeAdjacent("E") {
      _ = takeAdjacent("+") || takeAdjacent("-")
      try digits()
    }
    return text.slice(start..<position)
  }

  private mutating func digits() throws(CanonicalJSON.Problem) {
    guard next.isDigit else { throw .notJSON }
    while next.isDigit { position += 1 }
  }

  /// Reads from after the opening quote, and undoes the escapes.
  mutating func restOfString(into output: inout ByteBuffer) throws(CanonicalJSON.Problem) {
    while !takeAdjacent("\"") {
      guard next >= 0x20 else { throw .notJSON }
      if !takeAdjacent("\\") {
        output.append(byte: next)
        position += 1
      } else if let index = Self.escapeLetters.find(next) {
        output.append(byte: Self.escapedBytes[index])
        position += 1
      } else {
        for byte in try escapedScalar().utf8 { output.append(byte: byte) }
      }
    }
  }

  private mutating func escapedScalar() throws(CanonicalJSON.Problem) -> Unicode.Scalar {
    var value = try codeUnit()
    if (0xD800...0xDBFF).contains(value) {
      guard takeAdjacent("\\"), case let low = try codeUnit(), (0xDC00...0xDFFF).contains(low) else { throw .notJSON }
      value = 0x10000 + (value - 0xD800) << 10 + (low - 0xDC00)
    }
    guard let scalar = Unicode.Scalar(value) else { throw .notJSON }
    return scalar
  }

  private mutating func codeUnit() throws(CanonicalJSON.Problem) -> UInt32 {
    guard takeAdjacent("u") else { throw .notJSON }
    var unit: UInt32 = 0
    for _ in 0..<4 {
      guard let digit = next.hexDigitValue else { throw .notJSON }
      unit = unit << 4 | UInt32(digit)
      position += 1
    }
    return unit
  }
}
