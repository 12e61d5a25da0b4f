/// RFC 4648. Decoding takes either alphabet, with or without padding.
package enum Base64 {
  package enum Form: Sendable {
    /// Section 4, padded.
    case standard
    /// Section 5, unpadded.
    case url
  }

  private static let sextets: [UInt8] = {
    var table = [UInt8](repeating: 0xFF, count: 256)
    for form in [Form.standard, .url] {
      for (value, letter) in alphabet(form).enumerated() { table[Int(letter)] = UInt8(value) }
    }
    return table
  }()

  private static func alphabet(_ form: Form) -> Bytes {
    switch form {
    case .standard: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    case .url: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
    }
  }

  package static func encode(_ bytes: Bytes, _ form: Form, into output: inout ByteBuffer) {
    let letters = alphabet(form)
    let groups = (bytes.count + 2) / 3
    output.append(upTo: groups * 4) { room in
      for index in 0..<groups {
        var group = 0
        for offset in index * 3..<index * 3 + 3 {
          group = group &<< 8 | (offset < bytes.count ? Int(bytes[offset]) : 0)
        }
        for place in 0..<4 { room[index &* 4 &+ place] = letters[group &>> (18 &- 6 &* place) & 63] }
      }
      return (bytes.count * 4 + 2) / 3
    }
    if form == .standard { for _ in bytes.count..<groups * 3 { output.append("=") } }
  }

  /// Appends the decoded bytes, or returns false and appends nothing.
  package static func decode(_ text: Bytes, into output: inout ByteBuffer) -> Bool {
    var length = text.count
    while length > 0, text.count - length < 2, text[length - 1] == UInt8(ascii: "=") { length -= 1 }
    guard length % 4 != 1, length == text.count || text.count % 4 == 0 else { return false }
    var seen: UInt8 = 0
    sextets.withBytes { all in
      let table = all.slice(0..<256)
      output.append(upTo: length * 3 / 4) { room in
        var bits: UInt32 = 0
        var held: UInt32 = 0
        var written: Int = 0
        for group in 0..<length / 4 {
          let letters = text.load(at: group &* 4, as: (UInt8, UInt8, UInt8, UInt8).self)
          let a = table[Int(letters.0)]
          let b = table[Int(letters.1)]
          let c = table[Int(letters.2)]
          let d = table[Int(letters.3)]
          seen |= a | b | c | d
          room[written] = a &<< 2 | b &>> 4
          room[written &+ 1] = b &<< 4 | c &>> 2
          room[written &+ 2] = c &<< 6 | d
          written &+= 3
        }
        for index in length & ~3..<length {
          let sextet = table[Int(text[index])]
          seen |= sextet
          bits = bits &<< 6 | UInt32(sextet)
          held = held &+ 6
          if held >= 8 {
            held &-= 8
            room[written] = UInt8(truncatingIfNeeded: bits &>> held)
            written &+= 1
          }
        }
        return seen < 64 ? written : 0
      }
    }
    return seen < 64
  }

  package static func encode(_ bytes: [UInt8], _ form: Form = .standard) -> String {
    var output = ByteBuffer()
    bytes.withBytes { encode($0, form, into: &output) }
    return output.bytes.string
  }

  package static func decode(_ text: String) -> [UInt8]? {
    var output = ByteBuffer()
    return text.withBytes { decode($0, into: &output) } ? output.bytes.array : nil
  }
}
