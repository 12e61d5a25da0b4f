/// One member, inner-list item or parameter of a `StructuredField`, as positions in that field.
package struct StructuredValue: BitwiseCopyable, Sendable {
  package enum Kind: UInt8, BitwiseCopyable, Sendable {
    case integer, decimal, string, token, byteSequence, boolean, date, displayString, innerList
  }

  /// A range that is half the size of `Range<Int>`. A field's limits keep its bounds far below `Int32.max`.
  struct Extent: BitwiseCopyable {
    private var low: Int32 = 0
    private var high: Int32 = 0

    init() {}

    init(_ low: Int, _ high: Int) {
      self.low = Int32(truncatingIfNeeded: low)
      self.high = Int32(truncatingIfNeeded: high)
    }

    var range: Range<Int> { Int(low)..<Int(high) }
  }

  /// An integer or date; a decimal in thousandths; 0 or 1 for a Boolean.
  package internal(set) var number: Int64 = 1
  var key = Extent()
  /// The bare value without its delimiters.
  var content = Extent()
  /// The value and its parameters as they were written.
  var source = Extent()
  var items = Extent()
  var parameters = Extent()
  package internal(set) var kind: Kind = .boolean

  package var hasParameters: Bool { !parameters.range.isEmpty }
  package var isTrue: Bool { kind == .boolean && number == 1 }
}

package enum StructuredFieldError: Error, Sendable {
  case syntax
  /// Over one of the limits of `StructuredField`.
  case tooLarge
}
