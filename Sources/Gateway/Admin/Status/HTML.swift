/// Markup. It can be made only from a literal, and every string that is put into one is escaped.
struct HTML: ExpressibleByStringInterpolation {
  struct StringInterpolation: StringInterpolationProtocol {
    fileprivate var markup: String = ""

    init(literalCapacity: Int, interpolationCount: Int) {}

    mutating func appendLiteral(_ literal: StaticString) { markup += literal.description }
    mutating func appendInterpolation(_ part: HTML) { markup += part.markup }
    mutating func appendInterpolation(_ parts: [HTML]) { for part in parts { markup += part.markup } }
    mutating func appendInterpolation(_ number: Int) { markup += String(number) }

    /// By scalar, because a `<` with a combining mark after it is another `Character`.
    mutating func appendInterpolation(_ text: String) {
      for scalar in text.unicodeScalars {
        switch scalar {
        case "&", "<", ">", "\"", "'": markup += "&#\(scalar.value);"
        default: markup.unicodeScalars.append(scalar)
        }
      }
    }
  }

  let markup: String

  init(stringLiteral literal: StaticString) { markup = literal.description }
  init(stringInterpolation: StringInterpolation) { markup = stringInterpolation.markup }
}
