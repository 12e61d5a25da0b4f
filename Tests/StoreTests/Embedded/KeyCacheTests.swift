import Model
import SealwickCrypto
import SealwickWire
import Testing

@testable import Store

@Suite struct KeyCacheTests {
  private struct Name: Hashable {
    let namespace: KeyNamespace
    let text: String
  }

  /// The model is a dictionary. A full cache may forget a name, but must never give what the model does not have.
  @Test(arguments: [(1_000_000, false), (4096, true)]) func itAgreesWithADictionary(capacity: Int, evicts: Bool) {
    var random = TableTests.Seeded()
    let cache = KeyCache<Int>(capacity: capacity, seed: 1)
    let key = VerifyingKey.hmac(HMACKey(secret: [1]))
    var model: [Name: (id: String?, step: Int)] = [:]
    var (wrong, forgotten) = (0, 0)
    func check(_ name: Name) {
      guard let found = name.text.withBytes({ cache.find(name.namespace, $0) }) else {
        if model.removeValue(forKey: name) != nil { forgotten += 1 }
        return
      }
      if found.origin != model[name]?.step || found.record?.id != model[name]?.id { wrong += 1 }
    }
    for step in 0..<60000 {
      let name = Name(namespace: random.next() % 4 == 0 ? .user : .id, text: "key \(random.next() % 6000)")
      switch random.next() % 10 {
      case 0..<5:
        let id: String? = [name.text, name.text, "other", nil][Int(random.next() % 4)]
        name.text.withBytes {
          cache.insert(id.map { KeyRecord(fixedID: $0, key: key) }, origin: step, as: name.namespace, $0)
        }
        model[name] = (id, step)
        if name.text.withBytes({ cache.find(name.namespace, $0) }) == nil { wrong += 1 }
      case 5..<7:
        name.text.withBytes { cache.remove(name.namespace, $0) }
        model[name] = nil
      default: break
      }
      check(name)
      if step == 10000 {
        cache.removeAll()
        model = [:]
      }
    }
    model.keys.forEach(check)
    #expect(wrong == 0 && (forgotten > 0) == evicts && (3000...capacity).contains(model.count))
  }

  @Test func aLargeKeyTakesSeveralPlacesAndGivesThemBack() throws {
    let cache = KeyCache<Void>(capacity: 4096)
    func fill(with key: VerifyingKey) -> Int {
      for index in 0..<20000 {
        "key \(index)".withBytes { cache.insert(KeyRecord(fixedID: $0.string, key: key), origin: (), as: .id, $0) }
      }
      return (0..<20000).count { "key \($0)".withBytes { cache.find(.id, $0) != nil } }
    }
    #expect(fill(with: .publicKey(try PrivateKey.generate(.mlDSA44).publicKey)) == 4096 / 4)
    #expect(fill(with: .hmac(HMACKey(secret: [1]))) == 4096)
  }

  @Test func itIsBoundedAndKeepsWhatIsUsed() {
    let cache = KeyCache<Void>(capacity: 4096)
    for index in 0..<20000 {
      "key \(index)".withBytes { cache.insert(nil, origin: (), as: .id, $0) }
      _ = cache.find(.id, "key 0")
    }
    #expect(cache.find(.id, "key 0") != nil && cache.find(.user, "key 0") == nil)
    #expect((0..<20000).count { "key \($0)".withBytes { cache.find(.id, $0) != nil } } == 4096)
  }
}
