import SealwickWire

extension ByteBuffer {
  /// Writes `Host` and the framing line itself, so `request` must have no such lines.
  package mutating func append(http1 request: borrowing RequestHead, target: Bytes, authority: Bytes) {
    append(request.method)
    append(" ")
    append(target)
    append(" HTTP/1.1\r\nHost: ")
    append(authority)
    append("\r\n")
    switch request.bodyLength {
    case .exactly(let length):
      append("Content-Length: ")
      append(decimal: length)
      append("\r\n")
    case .unknown: append("Transfer-Encoding: chunked\r\n")
    // RFC 9110 section 8.6: some servers refuse these methods without a length.
    case .none where request.method == "POST" || request.method == "PUT" || request.method == "PATCH":
      append("Content-Length: 0\r\n")
    case .none: break
    }
    append(http1: request.fields)
  }

  /// `connectionLines` are whole lines, such as `Connection: close` with its CR LF.
  package mutating func append(http1 response: borrowing ResponseHead, isChunked: Bool, connectionLines: Bytes) {
    append("HTTP/1.1 ")
    append(decimal: response.status)
    append(" ")
    append(ResponseHead.reason(for: response.status))
    append(isChunked ? "\r\nTransfer-Encoding: chunked\r\n" : "\r\n")
    append(connectionLines)
    append(http1: response.fields)
  }

  /// `content` must not be empty, which would end the body.
  package mutating func append(chunk content: Bytes) {
    append(hex: UInt64(content.count))
    append("\r\n")
    append(content)
    append("\r\n")
  }

  package mutating func append(lastChunkWith trailers: borrowing Fields) {
    append("0\r\n")
    append(http1: trailers)
  }

  private mutating func append(http1 fields: borrowing Fields) {
    // Whole lines that follow one another are copied in one piece.
    var run: Range<Int> = 0..<0
    for index in fields.indices {
      let entry = fields.entry(at: index)
      if !entry.isWholeLine || Int(entry.nameStart) != run.upperBound {
        append(fields.text.bytes.slice(run))
        run = Int(entry.nameStart)..<Int(entry.nameStart)
      }
      guard !entry.isWholeLine else {
        run = run.lowerBound..<Int(entry.valueEnd) + 2
        continue
      }
      let field = fields[index]
      append(field.name)
      append(": ")
      append(field.value)
      append("\r\n")
    }
    append(fields.text.bytes.slice(run))
    append("\r\n")
  }
}
