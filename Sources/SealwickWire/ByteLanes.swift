/// Eight bytes tested at once. A test gives a word in which the top bit of each byte says whether that byte passed.
@usableFromInline package struct ByteLanes {
  /// The first byte is the lowest.
  @usableFromInline let word: UInt64

  @inlinable static var ones: UInt64 { 0x0101_0101_0101_0101 }
  @inlinable static var tops: UInt64 { 0x8080_8080_8080_8080 }

  @inlinable init(word: UInt64) { self.word = word }

  @inlinable package var isNotASCII: UInt64 { word & Self.tops }
  @inlinable package var isLetter: UInt64 { ByteLanes(word: word | Self.ones &* 0x20).isWithin("a", "z") }
  @inlinable package var isAlphanumeric: UInt64 { isLetter | isWithin("0", "9") }
  /// From space to `~`, except `"` and `\`, which quoted strings escape.
  @inlinable package var isQuotable: UInt64 { isWithin(" ", "~") & ~(isEqual(to: "\"") | isEqual(to: "\\")) }

  @inlinable package func isEqual(to character: Unicode.Scalar) -> UInt64 { isWithin(character, character) }

  /// Both bounds are ASCII. The top bits are cleared first, so that no sum carries into the next byte.
  @inlinable package func isWithin(_ lowest: Unicode.Scalar, _ highest: Unicode.Scalar) -> UInt64 {
    let low = word & ~Self.tops
    let reachesLowest = low &+ Self.ones &* UInt64(0x80 &- lowest.value)
    let passesHighest = low &+ Self.ones &* UInt64(0x7F &- highest.value)
    return reachesLowest & ~passesHighest & ~word & Self.tops
  }
}

extension Bytes {
  /// The eight bytes from `offset`, which is inside the view, with zeros for those past the end.
  @inlinable @inline(__always) func lanes(at offset: Int) -> ByteLanes {
    if count &- offset >= 8 { return ByteLanes(word: load(at: offset, as: UInt64.self).littleEndian) }
    if count >= 8 {
      let last = load(at: count &- 8, as: UInt64.self).littleEndian
      return ByteLanes(word: last &>> UInt64(truncatingIfNeeded: (offset &+ 8 &- count) &* 8))
    }
    return shortLanes(at: offset)
  }

  /// For a view of less than eight bytes.
  @inlinable func shortLanes(at offset: Int) -> ByteLanes {
    if offset == 0, count >= 4 {
      // The two halves overlap, and agree where they do.
      let first = UInt64(load(at: 0, as: UInt32.self).littleEndian)
      let last = UInt64(load(at: count &- 4, as: UInt32.self).littleEndian)
      return ByteLanes(word: first | last &<< UInt64(truncatingIfNeeded: (count &- 4) &* 8))
    }
    var word: UInt64 = 0
    for index in (offset..<count).reversed() { word = word &<< 8 | UInt64(self[index]) }
    return ByteLanes(word: word)
  }

  /// Where the first byte from `start` on is that fails `test`, or the end.
  @inlinable @inline(__always) package func endOfRun(from start: Int = 0, where test: (ByteLanes) -> UInt64) -> Int {
    var offset = start
    while offset < count {
      let failed = ~test(lanes(at: offset)) & ByteLanes.tops
      if failed != 0 { return Swift.min(offset &+ failed.trailingZeroBitCount &>> 3, count) }
      offset &+= 8
    }
    return count
  }

  @inlinable @inline(__always) package func allPass(_ test: (ByteLanes) -> UInt64) -> Bool {
    endOfRun(where: test) == count
  }

  @inlinable @inline(__always) package func equalsIgnoringCase(_ other: Bytes) -> Bool {
    guard count == other.count else { return false }
    var offset = 0
    while offset < count {
      // They may differ only in the bit that gives a letter its case.
      let own = lanes(at: offset)
      if (own.word ^ other.lanes(at: offset).word) & ~(own.isLetter &>> 2) != 0 { return false }
      offset &+= 8
    }
    return true
  }
}
