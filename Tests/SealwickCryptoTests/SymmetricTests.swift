import SealwickCrypto
import SealwickWire
import Testing

struct SymmetricTests {
  @Test func digestsMatchFIPS180AndHashersCanBeReused() {
    var (short, long) = (SHA256(), SHA512())
    for _ in 0..<2 {
      for part: Bytes in ["a", "", "bc"] {
        short.update(part)
        long.update(part)
      }
      #expect(short.finish().hex == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
      #expect(Hex.encode(long.finish().array).hasSuffix("454d4423643ce80e2a9ac94fa54ca49f"))
    }
  }

  @Test func macsMatchRFC4231() {
    let mac = HMACKey("Jefe").mac("what do ya ", "want for nothing?")
    #expect(mac.hex == "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
    let long = HMACKey(secret: .init(repeating: 0xAA, count: 131))
    #expect(
      long.mac("Test Using Larger Than Block-Size Key - Hash Key First").hex
        == "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54")
    #expect(!long.verify(signature: "", message: "a"))
  }

  @Test func derivationMatchesRFC5869() {
    let key = HKDF.extract(salt: Array(0...12), secret: .init(repeating: 0x0B, count: 22))
    #expect(
      Hex.encode(HKDF.expand(key: key, info: Array(0xF0...0xF9), count: 42))
        == "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865")
  }

  @Test func equalitySeesEveryByte() {
    for count in 0...50 {
      let bytes = SecureRandom.bytes(count)
      func equals(_ other: [UInt8]) -> Bool { bytes.withBytes { a in other.withBytes { ConstantTime.equal(a, $0) } } }
      #expect(equals(bytes) && !equals(bytes + [0]))
      for index in bytes.indices {
        var changed = bytes
        changed[index] ^= 0x80
        #expect(!equals(changed))
      }
    }
  }

  @Test func gcmMatchesItsSpecificationAndRefusesChanges() throws {
    let cipher = try AESGCM(key: .init(repeating: 0, count: 32))
    let known = try [UInt8](repeating: 0, count: 16).withBytes {
      try cipher.seal($0, nonce: $0.slice(upTo: 12), aad: "")
    }
    #expect(Hex.encode(known) == "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919")
    for plaintext: Bytes in ["", "secret"] {
      let sealed = try cipher.seal(plaintext, aad: "label")
      #expect(sealed.withBytes { cipher.open($0, aad: "label") } == plaintext.array)
      #expect(sealed.withBytes { cipher.open($0, aad: "other") } == nil)
      for length in sealed.indices {
        #expect(sealed.withBytes { cipher.open($0.slice(upTo: length), aad: "label") } == nil)
      }
    }
    #expect(throws: CryptoError.self) { try AESGCM(key: [1]) }
  }
}
