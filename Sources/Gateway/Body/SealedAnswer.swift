import HTTP
import SealwickCrypto
import SealwickWire

/// The answer to a sealed request. One tag covers all of it, so it is held whole, and it counts against the memory
/// quota until the client has taken the last piece.
final class SealedAnswer {
  private static let pieceSize: Int = 64 << 10

  private let cipher: AESGCM
  private let quota: Quota
  private var content = ByteBuffer()
  private var memoryTaken: Int = 0
  /// From then on, `content` is the ciphertext that is not yet sent.
  private(set) var isSealed: Bool = false

  init(cipher: AESGCM, quota: Quota) { (self.cipher, self.quota) = (cipher, quota) }

  deinit { quota.giveBack(memoryTaken) }

  var count: Int { content.count }

  /// Returns false if the quota is used up.
  func append(_ plaintext: Bytes, totalLimit: Int) -> Bool {
    guard quota.take(plaintext.count, limit: totalLimit) else { return false }
    memoryTaken += plaintext.count
    content.append(plaintext)
    return true
  }

  /// Encrypts what is held, and adds to `head` the lines that describe the result.
  func seal(under head: inout ResponseHead, answeringHead: Bool) throws(CryptoError) {
    try seal(content.bytes, under: &head, answeringHead: answeringHead)
  }

  /// The same for one of the gateway's own answers, which are small.
  func seal(_ plaintext: Bytes, under head: inout ResponseHead, answeringHead: Bool) throws(CryptoError) {
    let hasBody = head.canCarrySeal(answeringHead: answeringHead)
    let sealed = try Sealing.responseAAD(status: head.status).withBytes { (aad) throws(CryptoError) in
      try cipher.seal(hasBody ? plaintext : "", aad: aad)
    }
    content = ByteBuffer()
    isSealed = true
    if hasBody { content.append(array: sealed) }
    let header: Sealing.ResponseHeader = hasBody ? .inBody : .inHeader(sealed)
    head.fields.append(name: Sealing.headerName, known: .sealwickSealed) { header.write(to: &$0) }
    if answeringHead { head.bodyLength = .none } else { head.setContent(length: content.count, answeringHead: false) }
  }

  /// Valid until the next call; empty at the end.
  func nextPiece() -> Bytes {
    let piece = content.bytes.slice(upTo: Self.pieceSize)
    content.consume(piece.count)
    return piece
  }
}

extension ResponseHead {
  /// A 205 is framed as if it had content, but must have none (RFC 9110 section 15.3.6).
  func canCarrySeal(answeringHead: Bool) -> Bool { canHaveBody(answeringHead: answeringHead) && status != 205 }
}
