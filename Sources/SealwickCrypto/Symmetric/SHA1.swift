import CCrypto
import SealwickWire

/// Only for the names that Redis gives to scripts. Nothing relies on its strength.
package enum SHA1 {
  package static func hex(of text: String) -> String {
    var digest = [UInt8](repeating: 0, count: Int(SHA_DIGEST_LENGTH))
    text.withBytes { _ = CCrypto.SHA1($0.start, $0.count, &digest) }
    return Hex.encode(digest)
  }
}
