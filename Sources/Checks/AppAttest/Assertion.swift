import SealwickCrypto
import SealwickWire

/// What a verified assertion says. Whether its counter is new is for the store to decide.
package struct Assertion: Equatable, Sendable {
  /// Real ones have up to 260 bytes.
  package static let maxLength: Int = 2048

  package let counter: UInt32
  package let extensions: AppExtensions?

  /// The check of `level: assertion`, which gives the counter to claim. `header` is the value of `Sealwick-Assertion`,
  /// `baseHash` is SHA-256 of the signature base, and `key` is nil for a signer that was never attested.
  package static func check(
    header: Bytes?, baseHash: Digest256, key: AttestedKey?, settings: AppAttestSettings, rules: AppRules,
    scratch: inout ByteBuffer
  ) throws(Refusal) -> UInt32 {
    guard let header = header?.trimmed else {
      throw Refusal(.assertionMissing, "This route needs a Sealwick-Assertion header.")
    }
    guard let key else { throw Refusal(.deviceUnattested, "The signing key belongs to no attested device.") }
    try key.app.checkStillTrusted(by: settings)
    scratch.removeAll()
    let colon = UInt8(ascii: ":")
    guard header.count >= 2, header.count <= 2 * maxLength, header.first == colon, header.last == colon,
      Base64.decode(header.slice(1..<header.count - 1), into: &scratch)
    else { throw Refusal(.assertionInvalid, "Format: Sealwick-Assertion must be base64 between two colons.") }
    let cbor = scratch.bytes
    let assertion = try baseHash.withBytes { (hash) throws(Refusal) in
      try verify(cbor, clientDataHash: hash, key: key.publicKey, appIDHash: key.app.idHash)
    }
    try rules.judge(assertion.extensions)
    return assertion.counter
  }

  /// A refusal's detail starts with the name of the step that failed.
  package static func verify(_ cbor: Bytes, clientDataHash: Bytes, key: PublicKey, appIDHash: Digest256)
    throws(Refusal) -> Assertion
  {
    var reader = CBOR.Reader(cbor)
    guard cbor.count <= maxLength,
      case (var signatureValue?, var dataValue?)? = try? reader.values("signature", "authenticatorData"),
      reader.rest.isEmpty, let signature = try? signatureValue.string(.bytes),
      let data = try? AuthenticatorData(dataValue.string(.bytes), hasCredential: false)
    else { throw Refusal(.assertionInvalid, "Format: this is not an App Attest assertion in CBOR.") }
    // The nonce is the message, not the digest: ECDSA hashes it once more.
    let nonce = AuthenticatorData.nonce(data.bytes, clientDataHash: clientDataHash)
    guard nonce.withBytes({ key.verify(signature: signature, message: $0, encoding: .der) }) else {
      throw Refusal(
        .assertionInvalid, "Signature: the assertion was made by another key or for another clientDataHash.")
    }
    guard appIDHash.matches(data.appIDHash) else {
      throw Refusal(.assertionInvalid, "App ID: the assertion is for another team or bundle ID.")
    }
    guard data.counter > 0 else { throw Refusal(.assertionInvalid, "Counter: an assertion's must be above zero.") }
    return Assertion(counter: data.counter, extensions: data.extensions)
  }
}
