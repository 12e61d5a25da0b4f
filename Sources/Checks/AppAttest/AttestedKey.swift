import SealwickCrypto
import SealwickWire

/// An App Attest key, and what its attestation said.
package final class AttestedKey: Sendable {
  package let publicKey: PublicKey
  package let app: AttestedApp
  /// As it came. No check after enrolment reads it, so a cache may leave it out.
  package let receipt: [UInt8]
  package let receiptStanding: ReceiptStanding

  package convenience init(
    publicKey: PublicKey, appID: String, environment: AttestEnvironment, receipt: [UInt8] = [],
    receiptStanding: ReceiptStanding = .notChecked, extensions: AppExtensions? = nil, testRoot: Digest256? = nil
  ) {
    let app = AttestedApp(id: appID, environment: environment, extensions: extensions, testRoot: testRoot)
    self.init(publicKey: publicKey, app: app, receipt: receipt, receiptStanding: receiptStanding)
  }

  package init(
    publicKey: PublicKey, app: AttestedApp, receipt: [UInt8] = [], receiptStanding: ReceiptStanding = .notChecked
  ) {
    self.publicKey = publicKey
    self.app = app
    self.receipt = receipt
    self.receiptStanding = receiptStanding
  }

  /// Apple's key ID: SHA-256 of the 65-byte point.
  package var keyID: Digest256 { publicKey.fingerprint }
  package var appID: String { app.id }
  package var environment: AttestEnvironment { app.environment }
  package var extensions: AppExtensions? { app.extensions }
  package var testRoot: Digest256? { app.testRoot }
}

/// The stored form: a CBOR array that starts with its version. The receipt is kept apart.
extension AttestedKey {
  private static let version: Int = 1

  package var encoded: [UInt8] {
    let stated = extensions.map { found in
      [
        CBOR.head(.unsigned, (found.isFlagged ? 1 : 0) | (found.hasUnreadableBuild ? 2 : 0)),
        CBOR.bytes(found.category?.bigEndianBytes ?? []), CBOR.text(found.build?.description ?? ""),
      ]
    }
    return CBOR.array([
      CBOR.head(.unsigned, Self.version), CBOR.bytes(publicKey.raw), CBOR.text(appID), CBOR.text(environment.rawValue),
      CBOR.bytes(testRoot?.array ?? []), CBOR.array(stated ?? []),
    ])
  }

  /// Nil if the bytes are damaged, or from a later release.
  package static func decode(_ encoded: Bytes, receipt: [UInt8] = [], wasValidated: Bool = false) -> AttestedKey? {
    guard let (point, app) = read(encoded),
      let publicKey = try? PublicKey(algorithm: .ecdsaP256, raw: point.array, wasValidated: wasValidated)
    else { return nil }
    return AttestedKey(publicKey: publicKey, app: app, receipt: receipt)
  }

  package static func decodeApp(_ encoded: Bytes) -> AttestedApp? { read(encoded)?.app }

  private static func read(_ encoded: Bytes) -> (point: Bytes, app: AttestedApp)? {
    var reader = CBOR.Reader(encoded)
    do {
      guard try reader.members(.array) == 6, try reader.argument(.unsigned) == version else { return nil }
      let point = try reader.string(.bytes)
      let appID = try reader.string(.text).string
      guard let environment = AttestEnvironment(rawValue: try reader.string(.text).string) else { return nil }
      let root = try reader.string(.bytes)
      var extensions: AppExtensions?
      if try reader.members(.array) == 3 {
        let flags = try reader.argument(.unsigned)
        let category = try reader.string(.bytes)
        extensions = AppExtensions(
          category: category.isEmpty ? nil : UInt32(exactly: category.bigEndian) ?? 0,
          build: BuildNumber(try reader.string(.text)), hasUnreadableBuild: flags & 2 != 0, isFlagged: flags & 1 != 0)
      }
      guard reader.rest.isEmpty, root.isEmpty || root.count == 32 else { return nil }
      return (
        point, AttestedApp(id: appID, environment: environment, extensions: extensions, testRoot: Digest256(root))
      )
    } catch {
      return nil
    }
  }
}
