import SealwickCrypto
import SealwickWire

/// The first 128 bits of a SHA-256, which name a thing in a fixed size.
package struct Fingerprint: Hashable, Sendable, BitwiseCopyable {
  static let zero: Fingerprint = Fingerprint(high: 0, low: 0)

  let high: UInt64
  let low: UInt64

  init(high: UInt64, low: UInt64) { (self.high, self.low) = (high, low) }

  init(_ digest: Digest256) { self = digest.withBytes { Fingerprint(first16: $0) } }

  /// `domain` keeps equal texts of different kinds apart. It is part of the stored formats.
  init(_ domain: Bytes, _ text: Bytes) {
    var hasher = SHA256()
    hasher.update(domain)
    hasher.update(text)
    self.init(hasher.finish())
  }

  init(_ domain: Bytes, text: String) { self = text.withBytes { Fingerprint(domain, $0) } }

  init?(array: [UInt8]) {
    guard array.count == 16 else { return nil }
    self = array.withBytes { Fingerprint(first16: $0) }
  }

  private init(first16 bytes: Bytes) {
    high = bytes.load(at: 0, as: UInt64.self).bigEndian
    low = bytes.load(at: 8, as: UInt64.self).bigEndian
  }

  var array: [UInt8] { withBytes { $0.array } }

  func withBytes<Result>(_ body: (Bytes) -> Result) -> Result {
    withUnsafeBytes(of: (high.bigEndian, low.bigEndian)) { body(Bytes($0)) }
  }
}

extension Fingerprint: Codable {
  package init(from decoder: any Decoder) throws {
    guard let value = Hex.decode(try String(from: decoder)).flatMap(Fingerprint.init(array:)) else {
      throw StoreError(.invalid, "a fingerprint must be 32 hexadecimal digits")
    }
    self = value
  }

  package func encode(to encoder: any Encoder) throws { try Hex.encode(array).encode(to: encoder) }
}
