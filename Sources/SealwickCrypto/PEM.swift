import SealwickWire

/// RFC 7468's text form of keys and certificates.
package enum PEM {
  package struct Block: Sendable {
    package let label: String
    package let der: [UInt8]
  }

  package static func encode(_ der: [UInt8], label: String) -> String {
    let text = Array(Base64.encode(der).utf8)
    let lines = stride(from: 0, to: text.count, by: 64).map {
      String(decoding: text[$0...].prefix(64), as: UTF8.self) + "\n"
    }
    return "-----BEGIN \(label)-----\n\(lines.joined())-----END \(label)-----\n"
  }

  /// Every block, in order; text between blocks is skipped. Reports carry PEM, so the time must stay linear.
  package static func blocks(in text: String) throws(CryptoError) -> [Block] {
    var blocks: [Block] = []
    var open: (label: String, endLine: String)?
    var body = ""
    let content = text.unicodeScalars.first == "\u{FEFF}" ? text.utf8.dropFirst(3) : text.utf8[...]
    for rawLine in content.split(whereSeparator: { $0 == 0x0A || $0 == 0x0D }) {
      let line = Array(rawLine).withBytes { $0.trimmed.string }
      guard let (label, endLine) = open else {
        if line.hasPrefix("-----BEGIN "), line.hasSuffix("-----") {
          let label = String(line.dropFirst(11).dropLast(5))
          (open, body) = ((label, "-----END \(label)-----"), "")
        }
        continue
      }
      if line.hasPrefix("Proc-Type:") { throw passPhraseError }
      guard line.utf8.elementsEqual(endLine.utf8) else {
        body += line
        continue
      }
      guard let der = Base64.decode(body) else { throw CryptoError("a PEM block is not valid base64") }
      blocks.append(Block(label: label, der: der))
      open = nil
    }
    guard open == nil else { throw CryptoError("a PEM block has no END line; the file may be cut short") }
    return blocks
  }

  static let passPhraseError: CryptoError = CryptoError(
    "the key is encrypted with a pass phrase; decrypt it with `openssl pkey -in FILE -out NEW`")
}
