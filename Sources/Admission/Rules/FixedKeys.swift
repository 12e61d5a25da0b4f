import Model
import SealwickCrypto
import SealwickWire

/// The configuration's keys, found by bytes without allocating.
struct FixedKeys {
  private struct Entry {
    let name: [UInt8]
    let record: KeyRecord
  }

  private let byID: [Entry]
  private let byShortID: [Entry]

  init(_ records: [KeyRecord]) {
    byID = records.map { Entry(name: $0.idBytes.array, record: $0) }.sorted {
      $0.name.lexicographicallyPrecedes($1.name)
    }
    byShortID = records.compactMap { record in
      guard case .publicKey(let key) = record.key, let name = key.shortID else { return nil }
      return Entry(name: Array(name.utf8), record: record)
    }
  }

  subscript(id id: Bytes) -> KeyRecord? {
    var (low, high) = (0, byID.count)
    while low < high {
      let middle = (low + high) / 2
      if byID[middle].name.withBytes({ $0 == id }) { return byID[middle].record }
      if byID[middle].name.lexicographicallyPrecedes(id) { low = middle + 1 } else { high = middle }
    }
    return nil
  }

  subscript(shortID id: Bytes) -> KeyRecord? {
    byShortID.first { $0.name.withBytes { $0.equalsIgnoringCase(id) } }?.record
  }
}
