import SealwickWire

/// Reads HTTP/1.1 heads strictly (RFC 9112): whatever two parsers could read differently is refused. An answer that
/// fails is read once more, as `UntidyAnswer` rewrites it.
///
/// It is given all the bytes since the head began, as often as more arrive, and looks at each only a few times.
package struct HeadParser {
  /// How far the search for the end of the head has come, and where its current line starts.
  private var searched: Int = 0
  private var lineStart: Int = 0

  package init() {}

  /// The length of the head, or nil if more is needed. `request` must be empty.
  package mutating func parse(_ bytes: Bytes, limit: Int, into request: inout RequestHead) throws(Refusal) -> Int? {
    // Section 2.2: one empty line may come first.
    let start = bytes.hasPrefix("\r\n") ? 2 : 0
    guard bytes != "\r", let length = try findEnd(of: bytes.slice(from: start), limit: limit) else { return nil }
    try Self.read(bytes.slice(start..<start + length), into: &request)
    return start + length
  }

  package mutating func parse(_ bytes: Bytes, answeringHead: Bool, into response: inout ResponseHead) throws(Refusal)
    -> Int?
  {
    guard let length = try findEnd(of: bytes, limit: 64 << 10, allowsBareLF: true) else { return nil }
    do {
      try Self.read(bytes.slice(0..<length), answeringHead: answeringHead, into: &response)
    } catch {
      let tidy = try UntidyAnswer.tidy(head: bytes.slice(0..<length))
      try Self.read(tidy.bytes, answeringHead: answeringHead, into: &response)
    }
    return length
  }

  /// The length of the lines up to and including the first empty one.
  mutating func findEnd(of bytes: Bytes, limit: Int, allowsBareLF: Bool = false) throws(Refusal) -> Int? {
    let allowed = bytes.slice(upTo: limit)
    // A reload may have lowered the limit since the last call.
    guard searched <= allowed.count else { throw .headTooLarge }
    while let feed = allowed.find(0x0A, from: searched) {
      let hasCR = feed > lineStart && allowed[feed - 1] == 0x0D
      guard hasCR || allowsBareLF else { throw Refusal(.badRequest, "Lines must end in CR LF.") }
      if feed == lineStart + (hasCR ? 1 : 0) {
        self = HeadParser()
        return feed + 1
      }
      searched = feed + 1
      lineStart = feed + 1
    }
    guard bytes.count < limit else { throw .headTooLarge }
    searched = allowed.count
    return nil
  }

  /// Reads field lines that end with an empty line.
  static func readFields(_ lines: Bytes, into fields: inout Fields) throws(Refusal) {
    let base = fields.text.count
    fields.text.append(lines)
    var start = 0
    while start < lines.count - 2 {
      guard fields.count < Syntax.fieldCountLimit else { throw .headTooLarge }
      let colon = Syntax.endOfToken(in: lines, from: start)
      guard colon > start, lines[colon] == UInt8(ascii: ":") else { throw .badFieldLine }
      let end = Syntax.endOfText(in: lines, from: colon)
      guard lines[end] == 0x0D, lines[end + 1] == 0x0A else { throw .controlInValue }
      var (low, high) = (colon + 1, end)
      while low < high, lines[low].isBlank { low += 1 }
      while high > low, lines[high - 1].isBlank { high -= 1 }
      fields.index(
        name: base + start..<base + colon, value: base + low..<base + high,
        known: FieldName(lines.slice(start..<colon)),
        isWholeLine: low == colon + 2 && lines[colon + 1] == 0x20 && high == end)
      start = end + 2
    }
  }

  private static func firstLine(of head: Bytes) throws(Refusal) -> Bytes {
    let end = Syntax.endOfText(in: head, from: 0)
    guard end > 0, head[end] == 0x0D, head[end + 1] == 0x0A else {
      throw Refusal(.badRequest, "The first line is empty or holds a control character.")
    }
    return head.slice(0..<end)
  }

  private static func read(_ head: Bytes, into request: inout RequestHead) throws(Refusal) {
    let line = try firstLine(of: head)
    guard let first = line.find(0x20), let second = line.find(0x20, from: first + 1), second > first + 1,
      case let method = line.slice(0..<first), Syntax.isToken(method),
      case let version = line.slice(from: second + 1), version == "HTTP/1.1" || version == "HTTP/1.0"
    else { throw Refusal(.badRequest, "The request line must be METHOD TARGET HTTP/1.1.") }
    request.version = version == "HTTP/1.1" ? .http11 : .http10
    var target = line.slice(first + 1..<second)
    try Syntax.checkTarget(target, method: method)
    try readFields(head.slice(from: line.count + 2), into: &request.fields)

    guard !request.fields.isRepeated(.host), request.fields.has(.host) || request.version == .http10 else {
      throw Refusal(.badRequest, "Send exactly one Host line.")
    }
    var authority = request.fields.first(.host)
    if target[0] != UInt8(ascii: "/"), !(target == "*" && method == "OPTIONS") {
      let absolute = try splitAbsolute(target)
      guard Syntax.isSameAuthority(absolute.authority, authority ?? absolute.authority) else {
        throw Refusal(.badRequest, "Host and the absolute target must agree.")
      }
      (authority, target) = absolute
    }
    if let authority { try Syntax.checkAuthority(authority) }
    request.setLine(method: method, target: target, authority: authority ?? "")
    request.bodyLength = try framing(of: request.fields, allowsChunks: request.version == .http11) ?? .none
  }

  private static func splitAbsolute(_ target: Bytes) throws(Refusal) -> (authority: Bytes, target: Bytes) {
    let start =
      target.slice(upTo: 8).equalsIgnoringCase("https://")
      ? 8 : target.slice(upTo: 7).equalsIgnoringCase("http://") ? 7 : 0
    guard start > 0 else { throw Refusal(.badRequest, "The target must start with a slash.") }
    let rest = target.slice(from: start)
    let end = rest.firstIndex { $0 == UInt8(ascii: "/") || $0 == UInt8(ascii: "?") } ?? rest.count
    return (rest.slice(0..<end), rest.slice(from: end))
  }

  private static func read(_ head: Bytes, answeringHead: Bool, into response: inout ResponseHead) throws(Refusal) {
    let line = try firstLine(of: head)
    let isCurrent = line.hasPrefix("HTTP/1.1 ")
    guard isCurrent || line.hasPrefix("HTTP/1.0 "), line.count == 12 || (line.count > 12 && line[12] == 0x20),
      let status = line.slice(9..<12).decimal, status >= 100
    else { throw .badStatusLine }
    response.reset(status: status)
    try readFields(head.slice(from: line.count + 2), into: &response.fields)
    let length = try framing(of: response.fields, allowsChunks: true)
    let hasBody = response.canHaveBody(answeringHead: answeringHead)
    response.bodyLength = hasBody ? length ?? .unknown : .none
    response.allowsReuse = response.fields.keepsAlive(byDefault: isCurrent) && (length != nil || !hasBody)
    // Section 6.1: chunks under HTTP/1.0 end their connection.
    if !isCurrent, length == .unknown { response.allowsReuse = false }
  }

  /// Section 6.3. Nil where the head gives no length.
  private static func framing(of fields: borrowing Fields, allowsChunks: Bool) throws(Refusal) -> BodyLength? {
    if let coding = fields.first(.transferEncoding) {
      guard !fields.has(.contentLength) else {
        throw Refusal(.badRequest, "Send Content-Length or Transfer-Encoding, not both.")
      }
      guard allowsChunks, !fields.isRepeated(.transferEncoding), coding.equalsIgnoringCase("chunked") else {
        throw Refusal(.badRequest, "The only transfer coding accepted is chunked, once, over HTTP/1.1.")
      }
      return .unknown
    }
    guard let text = fields.first(.contentLength) else { return nil }
    guard !fields.isRepeated(.contentLength), let length = text.decimal else {
      throw Refusal(.badRequest, "Send one Content-Length, of at most 18 digits and nothing else.")
    }
    return .exactly(length)
  }
}

extension Fields {
  /// RFC 9112 section 9.3.
  package func keepsAlive(byDefault: Bool) -> Bool {
    !list(.connection, contains: "close") && (byDefault || list(.connection, contains: "keep-alive"))
  }
}
