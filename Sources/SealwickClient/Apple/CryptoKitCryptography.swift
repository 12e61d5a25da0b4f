#if canImport(CryptoKit)
  import CryptoKit
  import Foundation
  import SealwickWire

  struct CryptoKitCryptography: Cryptography {
    func sha256(pieces next: () throws -> [UInt8]?) rethrows -> [UInt8] {
      var hash = SHA256()
      while let piece = try next() { hash.update(data: piece) }
      return Array(hash.finalize())
    }

    func hmacSHA256(_ message: [UInt8], key: [UInt8]) -> [UInt8] {
      Array(HMAC<SHA256>.authenticationCode(for: message, using: SymmetricKey(data: key)))
    }

    func verify(_ signature: [UInt8], of message: [UInt8], algorithm: SignatureAlgorithm, publicKey: [UInt8]) -> Bool {
      do {
        switch algorithm {
        case .ecdsaP256:
          let signature = try P256.Signing.ECDSASignature(rawRepresentation: signature)
          return try P256.Signing.PublicKey(x963Representation: publicKey).isValidSignature(signature, for: message)
        case .ed25519:
          return try Curve25519.Signing.PublicKey(rawRepresentation: publicKey).isValidSignature(
            signature, for: message)
        case .mlDSA65:
          guard #available(iOS 26, macOS 26, *) else { return false }
          return try MLDSA65.PublicKey(rawRepresentation: publicKey).isValidSignature(signature, for: message)
        case .mlDSA87:
          guard #available(iOS 26, macOS 26, *) else { return false }
          return try MLDSA87.PublicKey(rawRepresentation: publicKey).isValidSignature(signature, for: message)
        case .hmacSHA256, .mlDSA44: return false
        }
      } catch {
        return false
      }
    }

    func seal(_ plaintext: [UInt8], to publicKey: [UInt8], info: [UInt8], aad: [UInt8], exporting context: [UInt8])
      throws -> SealedMessage?
    {
      guard #available(iOS 26, macOS 26, *) else { return nil }
      var sender = try HPKE.Sender(
        recipientKey: XWingMLKEM768X25519.PublicKey(rawRepresentation: publicKey),
        ciphersuite: .XWingMLKEM768X25519_SHA256_AES_GCM_256, info: Data(info))
      let ciphertext = try sender.seal(plaintext, authenticating: aad)
      let secret = try sender.exportSecret(context: context, outputByteCount: Sealing.responseKeyLength)
      return SealedMessage(
        encapsulation: Array(sender.encapsulatedKey), ciphertext: Array(ciphertext),
        exportedSecret: secret.withUnsafeBytes { Array($0) })
    }

    func open(_ combined: [UInt8], key: [UInt8], aad: [UInt8]) -> [UInt8]? {
      try? Array(
        AES.GCM.open(AES.GCM.SealedBox(combined: combined), using: SymmetricKey(data: key), authenticating: aad))
    }
  }
#endif
