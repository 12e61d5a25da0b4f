import Foundation
import SealwickWire
import TestSupport
import Testing

@testable import SealwickCrypto

struct HPKETests {
  private func bytes(_ hex: JSON?) throws -> [UInt8] {
    let digits = try #require(hex?.text).utf8.compactMap(\.hexDigitValue)
    return stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] }
  }

  private func vectors(_ name: String) throws -> [JSON] {
    try #require(Array(Vectors.data("xwing/" + name)).withBytes { JSON(parsing: $0) }?.items)
  }

  @Test(.enabled(if: Vectors.areExpected, "the X-Wing vectors are absent"))
  func theKEMMatchesTheDraftsVectors() throws {
    let entries = try vectors("kem.json")
    #expect(entries.count == 3)
    for entry in entries {
      let key = try XWing.PrivateKey(seed: bytes(entry["sk"]))
      #expect(try key.publicKey.raw == bytes(entry["pk"]))
      let made = try XWing.PublicKey(raw: bytes(entry["pk"])).encapsulate(randomness: bytes(entry["eseed"]))
      #expect(try made.encapsulation == bytes(entry["ct"]))
      #expect(try made.secret == bytes(entry["ss"]))
      #expect(try bytes(entry["ct"]).withBytes(key.decapsulate) == bytes(entry["ss"]))
    }
  }

  /// The working group's entry is for ChaCha20-Poly1305, so this checks all of it but its ciphertexts.
  @Test(
    .enabled(if: Vectors.areExpected, "the X-Wing vectors are absent"),
    arguments: [("hpke-chacha20poly1305.json", UInt8(3)), ("hpke-aes256gcm-derived.json", UInt8(2))])
  func theKEMAndKeyScheduleMatch(file: String, aead: UInt8) throws {
    let vector = try #require(vectors(file).first)
    let key = try XWing.PrivateKey(seed: bytes(vector["skRm"]))
    #expect(try key.publicKey.raw == bytes(vector["pkRm"]))
    let made = try key.publicKey.encapsulate(randomness: bytes(vector["ikmE"]))
    #expect(try made.encapsulation == bytes(vector["enc"]))
    #expect(try made.secret == bytes(vector["shared_secret"]))
    #expect(made.encapsulation.withBytes(key.decapsulate) == made.secret)
    let schedule = try bytes(vector["info"]).withBytes {
      HPKE.KeySchedule(sharedSecret: made.secret, info: $0, aead: aead)
    }
    #expect(try schedule.key == bytes(vector["key"]))
    #expect(try schedule.exporterSecret == bytes(vector["exporter_secret"]))
    let (messages, exports) = (vector["encryptions"]?.items ?? [], vector["exports"]?.items ?? [])
    #expect(messages.count > 1 && exports.count > 1)
    for (sequence, message) in messages.enumerated() {
      #expect(try schedule.nonce(sequence: UInt64(sequence)) == bytes(message["nonce"]))
    }
    for export in exports {
      let value = try bytes(export["exported_value"])
      #expect(try bytes(export["exporter_context"]).withBytes { schedule.export($0, count: value.count) } == value)
    }
  }

  @Test(.enabled(if: Vectors.areExpected, "the X-Wing vectors are absent"))
  func bothSidesMatchTheVector() throws {
    let vector = try #require(vectors("hpke-aes256gcm-derived.json").first)
    let (key, info) = (try XWing.PrivateKey(seed: bytes(vector["skRm"])), try bytes(vector["info"]))
    #expect(try key.publicKey.raw == bytes(vector["pkRm"]))
    var sender = try info.withBytes { try HPKE.Sender(to: key.publicKey, info: $0, randomness: bytes(vector["ikmE"])) }
    let encapsulation = try bytes(vector["enc"])
    #expect(sender.encapsulation == encapsulation)
    #expect(try encapsulation.withBytes(key.decapsulate) == bytes(vector["shared_secret"]))
    let opened = encapsulation.withBytes { enc in
      info.withBytes { HPKE.Recipient(key: key, encapsulation: enc, info: $0) }
    }
    var recipient = try #require(opened)
    let (messages, exports) = (vector["encryptions"]?.items ?? [], vector["exports"]?.items ?? [])
    #expect(messages.count > 1 && exports.count > 1)
    for message in messages {
      let (plain, sealed) = (try bytes(message["pt"]), try bytes(message["ct"]))
      let (made, read) = try bytes(message["aad"]).withBytes { aad in
        (try plain.withBytes { try sender.seal($0, aad: aad) }, sealed.withBytes { recipient.open($0, aad: aad) })
      }
      #expect(made == sealed && read == plain)
    }
    for export in exports {
      let value = try bytes(export["exported_value"])
      let both = try bytes(export["exporter_context"]).withBytes {
        [sender.export($0, count: value.count), recipient.export($0, count: value.count)]
      }
      #expect(both == [value, value])
    }
  }

  @Test func anyChangeKeepsAMessageShut() throws {
    let key = try XWing.PrivateKey.generate()
    var sender = try HPKE.Sender(to: key.publicKey, info: "info")
    let (sealed, enc) = (try sender.seal("text", aad: "aad"), sender.encapsulation)
    func open(_ key: XWing.PrivateKey, _ enc: [UInt8], _ sealed: [UInt8], info: Bytes = "info", aad: Bytes = "aad")
      -> [UInt8]?
    {
      var recipient = enc.withBytes { HPKE.Recipient(key: key, encapsulation: $0, info: info) }
      return sealed.withBytes { recipient?.open($0, aad: aad) }
    }
    func flipped(_ bytes: [UInt8], at index: Int) -> [UInt8] { bytes.indices.map { bytes[$0] ^ ($0 == index ? 1 : 0) } }
    #expect(open(key, enc, sealed) == Array("text".utf8))
    #expect(try open(.generate(), enc, sealed) == nil)
    #expect(open(key, enc, sealed, info: "other") == nil && open(key, enc, sealed, aad: "other") == nil)
    let smallOrder = Array(enc.prefix(1088)) + [UInt8](repeating: 0, count: 32)
    for wrong in [flipped(enc, at: 0), flipped(enc, at: 1100), smallOrder, enc + [0], Array(enc.dropLast()), []] {
      #expect(open(key, wrong, sealed) == nil)
    }
    for wrong in [flipped(sealed, at: 0), flipped(sealed, at: 19), Array(sealed.dropLast()), []] {
      #expect(open(key, enc, wrong) == nil)
    }
  }

  @Test func keyFilesHaveTheDraftsForm() throws {
    let key = try XWing.PrivateKey(seed: Array(0..<32))
    let der = try PEM.blocks(in: key.pem).map(\.der)
    #expect(der.map(Hex.encode) == ["3034020100300d060b2b0601040183e62d81c87a0420" + Hex.encode(Array(0..<32))])
    #expect(try XWing.PrivateKey(pem: key.pem).publicKey.raw == XWing.PublicKey(pem: key.publicKey.pem).raw)
    let other = try PrivateKey.generate(.ed25519)
    for text in [other.pem, key.publicKey.pem, ""] {
      #expect(throws: CryptoError.self) { try XWing.PrivateKey(pem: text) }
    }
    #expect(throws: CryptoError.self) { try XWing.PublicKey(pem: other.publicKey.pem) }
    #expect(throws: CryptoError.self) { try XWing.PublicKey(raw: [UInt8](repeating: 0xFF, count: 1216)) }
  }
}
