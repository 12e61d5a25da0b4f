import SealwickWire

package enum Hex {
  /// Lower case.
  package static func encode(_ bytes: Bytes, into output: inout ByteBuffer) {
    for byte in bytes { output.append(hex: UInt64(byte), width: 2) }
  }

  package static func encode(_ bytes: [UInt8]) -> String {
    var output = ByteBuffer()
    bytes.withBytes { encode($0, into: &output) }
    return output.bytes.string
  }

  package static func decode(_ text: String) -> [UInt8]? {
    let digits = text.utf8.compactMap(\.hexDigitValue)
    guard digits.count == text.utf8.count, digits.count % 2 == 0 else { return nil }
    return stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] }
  }
}
