import SealwickWire
import Testing

struct Base64Tests {
  @Test(arguments: ["": "", "f": "Zg==", "fo": "Zm8=", "foo": "Zm9v", "foob": "Zm9vYg==", "foobar": "Zm9vYmFy"])
  func matchesRFC4648(plain: String, encoded: String) {
    #expect(Base64.encode(Array(plain.utf8)) == encoded)
    #expect(Base64.decode(encoded) == Array(plain.utf8))
  }

  @Test func takesBothAlphabets() {
    #expect(Base64.encode([0xFB, 0xFF], .url) == "-_8")
    #expect(Base64.decode("-_8") == [0xFB, 0xFF])
    #expect(Base64.decode("+/8=") == [0xFB, 0xFF])
  }

  @Test(arguments: ["Z", "Zg=", "Z===", "====", "Zg==Zg==", "Zm9 v", "Zm9v\n", "é"])
  func refusesWhatIsNotBase64(text: String) { #expect(Base64.decode(text) == nil) }
}
