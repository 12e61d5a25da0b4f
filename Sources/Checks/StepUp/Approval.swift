import HTTP
import SealwickCrypto
import SealwickWire

/// A step-up key's verified signature over one request.
package final class Approval: Sendable {
  /// Room for ML-DSA-87's signature in base64.
  private static let longestField: Int = 8 << 10

  package let keyID: String
  private let text: [UInt8]
  private let signature: [UInt8]

  /// `text` is what `text(of:)` gives for the request.
  package init(of request: borrowing RequestHead, text: [UInt8], key: VerifyingKey, keyID: String) throws(Refusal) {
    let signature: [UInt8] = try Self.signature(in: request)
    guard signature.withBytes({ signature in text.withBytes { key.verify(signature: signature, message: $0) } }) else {
      throw Refusal(.stepUpInvalid, "The approval is for another request, or was made with another key.")
    }
    self.keyID = keyID
    self.text = text
    self.signature = signature
  }

  package static func isOffered(in request: borrowing RequestHead) -> Bool {
    request.fields.first(named: StepUpFormat.headerName) != nil
  }

  /// What the step-up key must have signed. `base` is that of the request's RFC 9421 signature.
  package static func text(of request: borrowing RequestHead, base: Bytes, coversDigest: Bool) -> [UInt8] {
    var digest = ByteBuffer()
    var lines: Int = 0
    if coversDigest {
      request.forEachLine(.contentDigest) { line in
        if lines > 0 { digest.append(", ") }
        digest.append(line)
        lines += 1
      }
    }
    var text = ByteBuffer(capacity: 256)
    SHA256.hash(base).withBytes { hash in
      StepUpFormat.appendApprovalText(
        method: request.method, authority: request.authority, target: request.target, contentDigest: digest.bytes,
        baseHash: hash, to: &text)
    }
    return text.bytes.array
  }

  /// The upstream's `Sealwick-Step-Up`. A key's ID is base64url, so it needs no escapes.
  package func writeEvidence(to output: inout ByteBuffer) {
    output.append("key=\"")
    output.append(text: keyID)
    output.append("\", text=")
    text.withBytes { StructuredWriter.append(byteSequence: $0, to: &output) }
    output.append(", signature=")
    signature.withBytes { StructuredWriter.append(byteSequence: $0, to: &output) }
  }

  private static func signature(in request: borrowing RequestHead) throws(Refusal) -> [UInt8] {
    var lines: Int = 0
    request.forEachLine(named: StepUpFormat.headerName) { _ in lines += 1 }
    var decoded = ByteBuffer()
    let colon = UInt8(ascii: ":")
    guard lines == 1, let value = request.fields.first(named: StepUpFormat.headerName)?.trimmed,
      (2...longestField).contains(value.count), value.first == colon, value.last == colon,
      Base64.decode(value.slice(1..<value.count - 1), into: &decoded)
    else { throw Refusal(.stepUpInvalid, "Send Sealwick-Step-Up once, as base64 between two colons.") }
    return decoded.bytes.array
  }
}
