/// A dictionary of limited size. When its young generation is full, the old one is forgotten.
struct RecentTable<Key: Hashable, Value> {
  private let generationLimit: Int
  private var young: [Key: Value] = [:]
  private var old: [Key: Value] = [:]

  init(limit: Int) { generationLimit = limit / 2 }

  subscript(key: Key) -> Value? { young[key] ?? old[key] }

  mutating func keep(_ value: Value, for key: Key) {
    guard young.updateValue(value, forKey: key) == nil, young.count >= generationLimit else { return }
    swap(&young, &old)
    young.removeAll(keepingCapacity: true)
  }
}
