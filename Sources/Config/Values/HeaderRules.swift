import SealwickWire

/// A route's changes to the headers that go in one direction.
package struct HeaderRules: Sendable {
  package struct Header: Equatable, Sendable {
    /// As the file spells it.
    package let name: [UInt8]
    /// May be a secret.
    package let value: [UInt8]
  }

  package internal(set) var set: [Header] = []
  /// In lower case.
  package internal(set) var removed: [[UInt8]] = []

  package var isEmpty: Bool { self.set.isEmpty && removed.isEmpty }

  /// Whether a received header must be left out, because it is removed or replaced. `_` counts as `-`, since CGI-style
  /// servers give both spellings one name.
  package func drops(_ name: Bytes) -> Bool {
    self.set.contains { Self.same($0.name, name) } || removed.contains { Self.same($0, name) }
  }

  private static func same(_ own: [UInt8], _ other: Bytes) -> Bool {
    own.count == other.count && own.elementsEqual(other) { fold($0) == fold($1) }
  }

  static func fold(_ byte: UInt8) -> UInt8 { byte == UInt8(ascii: "_") ? UInt8(ascii: "-") : byte.asciiLowercased }
}
