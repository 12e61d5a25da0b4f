import SealwickWire

extension PublicKey {
  /// A signature that another program made in either encoding, written in `encoding`. Nil unless it is valid.
  package func recode(signature: [UInt8], of message: [UInt8], as encoding: SignatureEncoding) -> [UInt8]? {
    signature.withBytes { given in
      let found = [SignatureEncoding.der, .raw].first { form in
        message.withBytes { verify(signature: given, message: $0, encoding: form) }
      }
      guard let found else { return nil }
      guard algorithm == .ecdsaP256, found != encoding else { return signature }
      return found == .der
        ? ECDSA.raw(der: given) : DER.element(.sequence, DER.integer(signature[..<32]), DER.integer(signature[32...]))
    }
  }
}
