import SealwickWire

/// The part of RFC 8949 that App Attest uses: definite lengths in their shortest form, no tags and no floats.
enum CBOR {
  enum Major: UInt8 {
    case unsigned, negative, bytes, text, array, map, tag, simple
  }

  struct Malformed: Error {}

  static let maxDepth: Int = 8
  static let maxMembers: Int = 64

  struct Reader {
    private(set) var rest: Bytes

    init(_ bytes: Bytes) { rest = bytes }

    var nextMajor: Major? { rest.first.flatMap { Major(rawValue: $0 >> 5) } }

    func expectEnd() throws(Malformed) {
      guard rest.isEmpty else { throw Malformed() }
    }

    mutating func take(_ count: UInt64) throws(Malformed) -> Bytes {
      guard count <= rest.count else { throw Malformed() }
      defer { rest = rest.slice(from: Int(count)) }
      return rest.slice(upTo: Int(count))
    }

    /// The argument of the next head, which must be of this type.
    mutating func argument(_ major: Major) throws(Malformed) -> UInt64 {
      guard nextMajor == major else { throw Malformed() }
      let short = try take(1)[0] & 0x1F
      if short < 24 { return UInt64(short) }
      guard short < 28 else { throw Malformed() }
      let width: UInt64 = 1 << (short - 24)
      let value = try take(width).bigEndian
      guard value >= (width == 1 ? 24 : 1 << (4 * width)) else { throw Malformed() }
      return value
    }

    mutating func string(_ major: Major) throws(Malformed) -> Bytes { try take(argument(major)) }

    /// The number of an array's items or a map's pairs.
    mutating func members(_ major: Major) throws(Malformed) -> Int {
      let count = try argument(major)
      guard count <= maxMembers else { throw Malformed() }
      return Int(count)
    }

    mutating func skip(depth: Int = 0) throws(Malformed) {
      guard let major = nextMajor, depth < maxDepth else { throw Malformed() }
      switch major {
      case .unsigned, .negative: _ = try argument(major)
      case .bytes, .text: _ = try string(major)
      case .array, .map: for _ in 0..<(try members(major)) * (major == .map ? 2 : 1) { try skip(depth: depth + 1) }
      // false, true and null
      case .simple: guard (0xF4...0xF6).contains(try take(1)[0]) else { throw Malformed() }
      case .tag: throw Malformed()
      }
    }

    /// Reads a map, and gives the encoded values under two text keys. Other keys are skipped, so that Apple may add
    /// some; a wanted key that comes twice is malformed.
    mutating func values(_ first: Bytes, _ second: Bytes) throws(Malformed) -> (Reader?, Reader?) {
      var found: (Reader?, Reader?) = (nil, nil)
      for _ in 0..<(try members(.map)) {
        var key: Bytes?
        if nextMajor == .text { key = try string(.text) } else { try skip() }
        let start = rest
        try skip()
        let value = Reader(start.slice(upTo: start.count - rest.count))
        if key == first {
          guard found.0 == nil else { throw Malformed() }
          found.0 = value
        } else if key == second {
          guard found.1 == nil else { throw Malformed() }
          found.1 = value
        }
      }
      return found
    }
  }

  static func head(_ major: Major, _ argument: Int) -> [UInt8] {
    if argument < 24 { return [major.rawValue << 5 | UInt8(argument)] }
    let size: UInt8 = argument < 1 << 8 ? 0 : argument < 1 << 16 ? 1 : argument < 1 << 32 ? 2 : 3
    return [major.rawValue << 5 | (24 + size)] + UInt64(argument).bigEndianBytes.suffix(1 << size)
  }

  static func bytes(_ value: [UInt8]) -> [UInt8] { head(.bytes, value.count) + value }
  static func text(_ value: String) -> [UInt8] { head(.text, value.utf8.count) + value.utf8 }
  static func array(_ items: [[UInt8]]) -> [UInt8] { head(.array, items.count) + items.joined() }

  static func map(_ pairs: [(String, [UInt8])]) -> [UInt8] {
    head(.map, pairs.count) + pairs.flatMap { text($0) + $1 }
  }
}

extension Bytes {
  /// The value of up to 8 bytes, most significant first.
  var bigEndian: UInt64 { reduce(0) { $0 << 8 | UInt64($1) } }
}

extension FixedWidthInteger {
  var bigEndianBytes: [UInt8] { withUnsafeBytes(of: bigEndian) { Array($0) } }
}
