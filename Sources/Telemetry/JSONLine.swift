import SealwickWire

extension ByteBuffer {
  /// Appends a quoted JSON string. Control characters, also Unicode's, are escaped, so that text from a client cannot
  /// break a line or steer a terminal. Bytes that are not UTF-8 become U+FFFD.
  package mutating func append(jsonString text: Bytes) {
    append("\"")
    if text.allPass({ $0.isQuotable }) { append(text) } else { appendEscaped(text.string) }
    append("\"")
  }

  private mutating func appendEscaped(_ text: String) {
    for scalar in text.unicodeScalars {
      switch scalar.value {
      case 0x22, 0x5C:
        append("\\")
        append(byte: UInt8(scalar.value))
      case 0..<0x20, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069:
        append("\\u")
        append(hex: UInt64(scalar.value), width: 4)
      default: for byte in scalar.utf8 { append(byte: byte) }
      }
    }
  }

  /// Appends `,"name":"text"`.
  package mutating func append(member name: Bytes, _ text: Bytes) {
    append(memberName: name)
    append(jsonString: text)
  }

  package mutating func append(member name: Bytes, text: String) { text.withBytes { append(member: name, $0) } }

  package mutating func append(member name: Bytes, flag: Bool) {
    append(memberName: name)
    append(flag ? "true" : "false")
  }

  package mutating func append(member name: Bytes, number: Int) {
    append(memberName: name)
    append(decimal: number)
  }

  package mutating func append(memberName name: Bytes) {
    append(",\"")
    append(name)
    append("\":")
  }
}
