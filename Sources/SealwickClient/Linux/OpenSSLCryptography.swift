#if canImport(SealwickCrypto)
  import SealwickCrypto
  import SealwickWire

  struct OpenSSLCryptography: Cryptography {
    private static let hasLattices: Bool = (try? PrivateKey.generate(.mlDSA44)) != nil

    func sha256(pieces next: () throws -> [UInt8]?) rethrows -> [UInt8] {
      var hash = SHA256()
      while let piece = try next() { piece.withBytes { hash.update($0) } }
      return hash.finish().array
    }

    func hmacSHA256(_ message: [UInt8], key: [UInt8]) -> [UInt8] {
      message.withBytes { HMACKey(secret: key).mac($0).array }
    }

    func verify(_ signature: [UInt8], of message: [UInt8], algorithm: SignatureAlgorithm, publicKey: [UInt8]) -> Bool {
      guard let key = try? PublicKey(algorithm: algorithm, raw: publicKey) else { return false }
      return signature.withBytes { signature in message.withBytes { key.verify(signature: signature, message: $0) } }
    }

    func seal(_ plaintext: [UInt8], to publicKey: [UInt8], info: [UInt8], aad: [UInt8], exporting context: [UInt8])
      throws -> SealedMessage?
    {
      // OpenSSL has had ML-KEM and ML-DSA since the same release, 3.5.
      guard Self.hasLattices else { return nil }
      let key = try XWing.PublicKey(raw: publicKey)
      var sender = try info.withBytes { try HPKE.Sender(to: key, info: $0) }
      let ciphertext = try plaintext.withBytes { plaintext in try aad.withBytes { try sender.seal(plaintext, aad: $0) }
      }
      let secret = context.withBytes { sender.export($0, count: Sealing.responseKeyLength) }
      return SealedMessage(encapsulation: sender.encapsulation, ciphertext: ciphertext, exportedSecret: secret)
    }

    func open(_ combined: [UInt8], key: [UInt8], aad: [UInt8]) -> [UInt8]? {
      guard let cipher = try? AESGCM(key: key) else { return nil }
      return combined.withBytes { combined in aad.withBytes { cipher.open(combined, aad: $0) } }
    }
  }
#endif
