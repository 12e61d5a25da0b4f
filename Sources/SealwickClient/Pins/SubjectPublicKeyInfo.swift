import Foundation
import SealwickWire

enum SubjectPublicKeyInfo {
  /// Cuts it from a certificate (RFC 5280 section 4.1). Rebuilding it from a `SecKey` would work only for known types.
  static func cut(from certificate: [UInt8]) -> [UInt8]? {
    certificate.withBytes { der in
      guard let fields = DER.content(of: der, at: .sequence, .sequence) else { return nil }
      var reader = DER.Reader(fields)
      guard let first = reader.next() else { return nil }
      // Version 1 starts with the serial number. The algorithm, issuer, validity and subject follow it.
      if first.tag == .explicit(0), reader.next(.integer) == nil { return nil }
      for _ in 0..<4 where reader.next(.sequence) == nil { return nil }
      return reader.next(.sequence).map { DER.element(.sequence, $0.array) }
    }
  }
}

/// A key that may sign the list of pins and seal keys.
struct ListSigningKey: Sendable {
  let algorithm: PinList.Algorithm
  let raw: [UInt8]

  /// Nil unless the text holds one P-256 or ML-DSA-65 public key.
  init?(pem: String) {
    let lines = pem.split(whereSeparator: \.isNewline).filter { !$0.contains("-----") }
    guard let spki = Base64.decode(lines.joined().filter { !$0.isWhitespace }) else { return nil }
    let formats: [(PinList.Algorithm, Int, [[Int]])] = [
      (.es256, 65, [[1, 2, 840, 10045, 2, 1], [1, 2, 840, 10045, 3, 1, 7]]),
      (.mlDSA65, 1952, [[2, 16, 840, 1, 101, 3, 4, 3, 18]]),
    ]
    let format = formats.first { _, length, identifiers in
      let identifier = DER.element(.sequence, identifiers.flatMap(DER.objectIdentifier))
      return spki.count > length && spki == DER.element(.sequence, identifier, DER.bitString(spki.suffix(length)))
    }
    guard let (algorithm, length, _) = format else { return nil }
    self.algorithm = algorithm
    raw = spki.suffix(length)
  }

  func made(_ signature: PinList.Signature, cryptography: any Cryptography) -> Bool {
    signature.algorithm == algorithm
      && cryptography.verify(
        signature.bytes, of: signature.message, algorithm: algorithm == .es256 ? .ecdsaP256 : .mlDSA65, publicKey: raw)
  }
}
