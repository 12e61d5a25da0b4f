import SealwickCrypto

/// Apple's roots by name and key. docs/app-attest.md has the fingerprints of their certificates.
enum AppleRoots {
  static let attestation: [Certificate] = anchor(
    .init([.commonName: "Apple App Attestation Root CA", .organization: "Apple Inc.", .state: "California"]),
    x: "4531e198b5b4ec04da1502045704ed4f877272d76135b26116cfc88b615d0a000719ba69858dfe77caa3b839e020ddd6",
    y: "56141404702831e43f70b88fd6c394b608ea2bd6ae61e9f598c12f46af52937266e57f14eb61fec530f7144f53812e35",
    validity: 1_584_556_373...2_373_148_800)

  static let receipt: [Certificate] = anchor(
    .init([
      .commonName: "Apple Root CA - G3", .unit: "Apple Certification Authority", .organization: "Apple Inc.",
      .country: "US",
    ]),
    x: "98e92f3d4072a4ed93227281131cdd1095f1c5a34e71dc1416d90ee5a6052a77647b5f4e38d3bb1c44b57ff51fb63262",
    y: "5dc9e9845b4f304f115a00fd58580ca5f50f2c4d07471375da9797976f315ced2b9d7b203bd8b954d95e99a43a510a31",
    validity: 1_398_881_946...2_187_800_346)

  /// Empty, so that nothing is trusted, should OpenSSL refuse the anchor.
  private static func anchor(_ name: CertificateBuilder.Name, x: String, y: String, validity: ClosedRange<Int>)
    -> [Certificate]
  {
    let point = Hex.decode("04" + x + y) ?? []
    return (try? [CertificateBuilder.anchor(subject: name, p384Key: point, validity: validity)]) ?? []
  }
}

/// The extensions of Apple's certificates.
enum AppleExtension {
  static let nonce: [Int] = [1, 2, 840, 113_635, 100, 8, 2]
  static let accessPolicy: [Int] = [1, 2, 840, 113_635, 100, 8, 6]
  static let system: [Int] = [1, 2, 840, 113_635, 100, 8, 7]
  static let receiptSigner: [Int] = [1, 2, 840, 113_635, 100, 12, 15]

  /// Fields of `system`.
  static let platformTag: Int = 1026
  static let versionTag: Int = 1400

  /// The access policy of a Mac with System Integrity Protection and Full Security, in base64.
  static let secureMacPolicy: String =
    "MEAMAjExMDowCQwCb2uhAwEB/zAJDAJvYaEDAQH/MAsMBG9kZWyhAwEB/zAVDARvc2duoAYMBHJzZWMwBaYDAgEB"
}
