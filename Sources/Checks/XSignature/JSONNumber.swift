import Glibc
import SealwickWire

/// A JSON number as Foundation writes it back. One that a `Double` would round keeps its own digits, so that an
/// amount cannot be changed in a late decimal place under the same signature.
struct JSONNumber {
  private let literal: Bytes
  /// Nil for an integer, and where the shortest form of the nearest `Double` is another number.
  private let value: Double?

  init(_ literal: Bytes) {
    self.literal = literal
    let isInteger = literal.allSatisfy { $0.isDigit || $0 == UInt8(ascii: "-") }
    guard !isInteger, literal.count <= 64, let nearest = Double(literal.string), nearest.isFinite,
      nearest.description.withBytes(Self.significantDigits) == Self.significantDigits(literal)
    else {
      self.value = nil
      return
    }
    self.value = nearest
  }

  private static func mantissa(_ number: Bytes) -> Bytes {
    number.slice(upTo: number.firstIndex { $0.asciiLowercased == UInt8(ascii: "e") } ?? number.count)
  }

  private static func significantDigits(_ number: Bytes) -> [UInt8] {
    var digits = Array(mantissa(number).lazy.filter(\.isDigit).drop { $0 == UInt8(ascii: "0") })
    while digits.last == UInt8(ascii: "0") { digits.removeLast() }
    return digits
  }

  /// Linux, and `JSONEncoder` from iOS 17.
  func appendShortest(to output: inout ByteBuffer) {
    let hasExponent = Self.mantissa(literal).count < literal.count
    // From 17 digits on, Foundation reads a Decimal, which it writes without an exponent.
    if let value, hasExponent || literal.lazy.filter(\.isDigit).drop(while: { $0 == 0x30 }).count < 17 {
      let text = value.description
      return output.append(text: text.hasSuffix(".0") ? String(text.dropLast(2)) : text)
    }
    var end = literal.count
    if !hasExponent, literal.find(UInt8(ascii: ".")) != nil {
      while literal[end - 1] == UInt8(ascii: "0") { end -= 1 }
      if literal[end - 1] == UInt8(ascii: ".") { end -= 1 }
    }
    output.append(literal == "-0" ? "0" : literal.slice(upTo: end))
  }

  /// Apple's `JSONSerialization`, and `JSONEncoder` before iOS 17. Returns false where there is no such second form.
  func appendSeventeenDigits(to output: inout ByteBuffer) -> Bool {
    guard let value else { return false }
    // The longest is "-1.2345678901234567e-308".
    let limit = 32
    output.append(upTo: limit) { room in
      room.withMemoryRebound(to: CChar.self, capacity: limit) { room in
        withVaList([value]) { Int(vsnprintf(room, limit, "%.17g", $0)) }
      }
    }
    return true
  }
}
