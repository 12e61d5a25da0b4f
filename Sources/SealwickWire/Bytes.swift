#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// A bounds-checked view of bytes that someone else owns. It is valid only while the owner is unchanged, so it is
/// passed down calls and never stored beyond them. A string literal is a view of static memory.
package struct Bytes: RandomAccessCollection, Hashable, ExpressibleByStringLiteral, @unchecked Sendable {
  package let start: UnsafePointer<UInt8>
  package let count: Int

  package init(start: UnsafePointer<UInt8>, count: Int) {
    precondition(count >= 0)
    self.start = start
    self.count = count
  }

  package init(stringLiteral text: StaticString) {
    self.init(start: text.utf8Start, count: text.utf8CodeUnitCount)
  }

  package init(_ buffer: UnsafeRawBufferPointer) {
    guard let base = buffer.baseAddress else {
      self = ""
      return
    }
    self.init(start: base.assumingMemoryBound(to: UInt8.self), count: buffer.count)
  }

  package var startIndex: Int { 0 }
  package var endIndex: Int { count }
  package var isEmpty: Bool { count == 0 }

  package subscript(index: Int) -> UInt8 {
    precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
    return start[index]
  }

  /// Unlike a `Slice`, the result is indexed from zero.
  package func slice(_ range: Range<Int>) -> Bytes {
    precondition(range.lowerBound >= 0 && range.upperBound <= count)
    return Bytes(start: start + range.lowerBound, count: range.upperBound - range.lowerBound)
  }

  package func slice(from offset: Int) -> Bytes { slice(offset..<count) }

  /// The first `limit` bytes, or all if there are fewer.
  package func slice(upTo limit: Int) -> Bytes { slice(0..<Swift.min(limit, count)) }

  package func withContiguousStorageIfAvailable<R>(
    _ body: (UnsafeBufferPointer<UInt8>) throws -> R
  ) rethrows -> R? {
    try body(UnsafeBufferPointer(start: start, count: count))
  }

  package func find(_ byte: UInt8, from offset: Int = 0) -> Int? {
    let rest = slice(from: offset)
    guard let found = memchr(rest.start, Int32(byte), rest.count) else { return nil }
    return UnsafeRawPointer(found) - UnsafeRawPointer(start)
  }

  /// Reads a trivial value, such as an integer in host order or a SIMD vector, at any alignment.
  package func load<Value: BitwiseCopyable>(at offset: Int, as type: Value.Type) -> Value {
    UnsafeRawPointer(slice(offset..<offset + MemoryLayout<Value>.size).start).loadUnaligned(as: type)
  }

  /// Not constant-time: never use it on a secret.
  package static func == (left: Bytes, right: Bytes) -> Bool {
    left.count == right.count && memcmp(left.start, right.start, left.count) == 0
  }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(bytes: UnsafeRawBufferPointer(start: start, count: count))
  }

  package func hasPrefix(_ prefix: Bytes) -> Bool { slice(upTo: prefix.count) == prefix }

  package func equalsIgnoringCase(_ other: Bytes) -> Bool {
    guard count == other.count else { return false }
    for index in 0..<count where self[index].asciiLowercased != other[index].asciiLowercased { return false }
    return true
  }

  /// Without leading and trailing spaces and tabs.
  package var trimmed: Bytes {
    var low = 0
    var high = count
    while low < high, self[low].isBlank { low += 1 }
    while high > low, self[high - 1].isBlank { high -= 1 }
    return slice(low..<high)
  }

  /// Calls `body` with each trimmed, non-empty member of a list such as `gzip, br`.
  package func forEachMember(separator: UInt8 = UInt8(ascii: ","), _ body: (Bytes) -> Void) {
    var low = 0
    while low < count {
      let high = find(separator, from: low) ?? count
      let member = slice(low..<high).trimmed
      if !member.isEmpty { body(member) }
      low = high + 1
    }
  }

  /// The value of 1 to 18 decimal digits, which cannot overflow; nil for anything else.
  package var decimal: Int? {
    guard count >= 1, count <= 18 else { return nil }
    var value = 0
    for byte in self {
      guard byte.isDigit else { return nil }
      value = value * 10 + Int(byte - UInt8(ascii: "0"))
    }
    return value
  }

  /// A copy as text, with invalid UTF-8 replaced.
  package var string: String { String(decoding: UnsafeBufferPointer(start: start, count: count), as: UTF8.self) }
  package var array: [UInt8] { Array(UnsafeBufferPointer(start: start, count: count)) }
}

extension UInt8 {
  package var asciiLowercased: UInt8 { self &- 0x41 < 26 ? self | 0x20 : self }
  package var isDigit: Bool { self &- 0x30 < 10 }
  package var isBlank: Bool { self == 0x20 || self == 0x09 }

  package var hexDigitValue: UInt8? {
    if isDigit { return self &- 0x30 }
    let letter = (self | 0x20) &- 0x61
    return letter < 6 ? letter &+ 10 : nil
  }
}

extension Array where Element == UInt8 {
  package func withBytes<R, Failure>(_ body: (Bytes) throws(Failure) -> R) throws(Failure) -> R {
    try withUnsafeBufferPointer { (buffer) throws(Failure) in try body(Bytes(UnsafeRawBufferPointer(buffer))) }
  }
}

extension String {
  package func withBytes<R, Failure>(_ body: (Bytes) throws(Failure) -> R) throws(Failure) -> R {
    var text = self
    let result: Result<R, Failure> = text.withUTF8 { buffer in
      Result { () throws(Failure) in try body(Bytes(UnsafeRawBufferPointer(buffer))) }
    }
    return try result.get()
  }
}
