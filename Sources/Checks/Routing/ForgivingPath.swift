import SealwickWire

/// A path as the most forgiving upstream would read it: percent-decoded, with `\` as `/`, slashes merged and
/// `;parameters` dropped. Letter case is left to the comparison.
struct ForgivingPath {
  /// No prefix is longer, so only this much of a reading, and one byte more, can decide the route.
  static var maximumPrefixLength: Int { 512 }

  let text: Bytes
  /// Upstreams disagree on what follows `text`: some end a `;parameter` at a `\` or an encoded slash, others only at
  /// a plain one.
  let isDisputedAfter: Bool

  /// Lends the start of the reading to `body`, after checking the whole path for dot segments and control bytes.
  static func read<Result>(_ path: Bytes, _ body: (ForgivingPath) -> Result) throws(Refusal) -> Result {
    if isPlain(path) { return body(ForgivingPath(text: path, isDisputedAfter: false)) }
    let outcome: Swift.Result<Result, Refusal> = withUnsafeTemporaryAllocation(
      of: UInt8.self, capacity: maximumPrefixLength + 1
    ) { room in
      Swift.Result { () throws(Refusal) in body(try normalise(path, into: room)) }
    }
    return try outcome.get()
  }

  private static func isPlain(_ path: Bytes) -> Bool {
    var previous: UInt8 = 0
    for byte in path {
      switch byte {
      case UInt8(ascii: "/"), UInt8(ascii: "."): if previous == UInt8(ascii: "/") { return false }
      case UInt8(ascii: "%"), UInt8(ascii: ";"), UInt8(ascii: "\\"), 0..<0x20, 0x7F: return false
      default: break
      }
      previous = byte
    }
    return true
  }

  private static func normalise(
    _ path: Bytes, into room: UnsafeMutableBufferPointer<UInt8>
  ) throws(Refusal) -> ForgivingPath {
    let slash = UInt8(ascii: "/")
    var (written, segmentLength, dots) = (0, 0, 0)
    var (inParameter, isDisputed, hasControl, hasDotSegment) = (false, false, false, false)
    var isDotSegment: Bool { dots == segmentLength && (dots == 1 || dots == 2) }
    func write(_ byte: UInt8) {
      guard written < room.count, !isDisputed else { return }
      room[written] = byte
      written += 1
    }
    path.forEachPercentDecoded { byte, wasEscaped in
      if byte < 0x20 || byte == 0x7F { hasControl = true }
      if byte == slash || byte == UInt8(ascii: "\\") {
        if isDotSegment { hasDotSegment = true }
        if segmentLength > 0 || written == 0 { write(slash) }
        if inParameter, wasEscaped || byte != slash { isDisputed = true }
        (segmentLength, dots, inParameter) = (0, 0, false)
      } else if inParameter || byte == UInt8(ascii: ";") {
        inParameter = true
      } else {
        segmentLength += 1
        if byte == UInt8(ascii: ".") { dots += 1 }
        write(byte)
      }
    }
    if hasControl { throw Refusal(.ambiguousPath, "The path holds a control character, plain or percent-encoded.") }
    if hasDotSegment || isDotSegment {
      throw Refusal(.ambiguousPath, "The path has a . or .. segment, plain or disguised. Resolve it before sending.")
    }
    return ForgivingPath(text: Bytes(UnsafeRawBufferPointer(room)).slice(upTo: written), isDisputedAfter: isDisputed)
  }

  /// `prefix` is a forgiving reading too, without a trailing slash.
  func isUnder(_ prefix: Bytes) -> Bool {
    guard text.count >= prefix.count else { return false }
    if text.count > prefix.count, text[prefix.count] != UInt8(ascii: "/"), text[prefix.count] != UInt8(ascii: ".") {
      return false
    }
    return text.slice(upTo: prefix.count).equalsIgnoringCase(prefix)
  }

  /// Whether some reading of the disputed part could lead under `prefix`.
  func mayReach(_ prefix: Bytes) -> Bool { isDisputedAfter && prefix.slice(upTo: text.count).equalsIgnoringCase(text) }
}
