import CNghttp2
import SealwickWire

extension HTTP2Session {
  package enum ResetReason: Sendable {
    /// The answer is complete and the rest of the request is not needed.
    case answered
    case cancelled
    case failed
  }

  /// Opens a stream, or returns false. `request` must have no `Host` or `Content-Length` line.
  package func send(
    _ request: borrowing RequestHead, target: Bytes, authority: Bytes, isSecure: Bool, on stream: HTTP2Stream
  ) -> Bool {
    var length = ByteBuffer()
    add(":method", request.method)
    add(":scheme", isSecure ? "https" : "http")
    add(":authority", authority)
    add(":path", target)
    if case .exactly(let count) = request.bodyLength {
      length.append(decimal: count)
      add("content-length", length.bytes)
    }
    add(request.fields)
    stream.facts.expectsNoBody = request.method == "HEAD"
    let context = Unmanaged.passUnretained(stream).toOpaque()
    stream.facts.id = submit(for: stream, hasContent: request.bodyLength.mayHaveContent) {
      nghttp2_submit_request2(raw, nil, $0, $1, $2, context)
    }
    return stream.facts.id > 0
  }

  package func send(_ response: borrowing ResponseHead, on stream: HTTP2Stream) {
    let digits = [100, 10, 1] as InlineArray<3, Int>
    var status = InlineArray<3, UInt8> { UInt8(truncatingIfNeeded: 0x30 + response.status / digits[$0] % 10) }
    withUnsafeBytes(of: &status) { text in
      add(":status", Bytes(text))
      add(response.fields)
      let id = stream.facts.id
      if response.isInterim {
        nghttp2_submit_headers(raw, 0, id, nil, pairs, pairs.count, nil)
        return pairs.removeAll(keepingCapacity: true)
      }
      let status = submit(for: stream, hasContent: response.bodyLength.mayHaveContent) {
        nghttp2_submit_response2(raw, id, $0, $1, $2)
      }
      if status != 0 { reset(stream, .failed) }
    }
  }

  package func send(content: Bytes, on stream: HTTP2Stream) {
    guard !stream.facts.hasOutputEnded else { return }
    stream.output.append(content)
    resume(stream)
  }

  package func endOutput(of stream: HTTP2Stream, trailers: borrowing Fields) {
    guard !stream.facts.hasOutputEnded else { return }
    for index in trailers.indices { stream.outputTrailers.append(trailers[index]) }
    stream.facts.hasOutputEnded = true
    resume(stream)
  }

  package func reset(_ stream: HTTP2Stream, _ reason: ResetReason) {
    guard stream.facts.closure == nil, !stream.facts.wasResetByUs else { return }
    stream.facts.wasResetByUs = true
    let code = reason == .answered ? NGHTTP2_NO_ERROR : reason == .cancelled ? NGHTTP2_CANCEL : NGHTTP2_INTERNAL_ERROR
    nghttp2_submit_rst_stream(raw, 0, stream.facts.id, code.rawValue)
  }

  private func resume(_ stream: HTTP2Stream) {
    guard stream.facts.isDeferred else { return }
    stream.facts.isDeferred = false
    nghttp2_session_resume_data(raw, stream.facts.id)
  }

  /// nghttp2 copies the pairs, and lower-cases their names, when they are submitted.
  private func add(_ name: Bytes, _ value: Bytes, isSensitive: Bool = false) {
    pairs.append(
      nghttp2_nv(
        name: .init(mutating: name.start), value: .init(mutating: value.start), namelen: name.count,
        valuelen: value.count, flags: isSensitive ? UInt8(NGHTTP2_NV_FLAG_NO_INDEX.rawValue) : 0))
  }

  private func add(_ fields: borrowing Fields) {
    for index in fields.indices {
      let field = fields[index]
      // A value that never repeats would only push useful ones out of the HPACK table.
      add(field.name, field.value, isSensitive: field.known == .xRequestID)
    }
  }

  private func submit(
    for stream: HTTP2Stream, hasContent: Bool,
    _ call: (UnsafePointer<nghttp2_nv>, Int, UnsafePointer<nghttp2_data_provider2>?) -> Int32
  ) -> Int32 {
    defer { pairs.removeAll(keepingCapacity: true) }
    stream.facts.hasOutputEnded = !hasContent
    guard hasContent else { return call(pairs, pairs.count, nil) }
    var provider = nghttp2_data_provider2()
    provider.read_callback = { _, id, _, limit, flags, _, context in
      HTTP2Session.calledBack(context) { session in
        guard let flags, let stream = session.stream(id) else { return nil }
        return session.sizeOfNextFrame(of: stream, limit: limit, flags: &flags.pointee)
      } ?? Int(NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue)
    }
    return call(pairs, pairs.count, &provider)
  }

  private func sizeOfNextFrame(of stream: HTTP2Stream, limit: Int, flags: inout UInt32) -> Int {
    let count = min(limit, stream.output.count)
    if count == stream.output.count, stream.facts.hasOutputEnded {
      flags |= NGHTTP2_DATA_FLAG_EOF.rawValue
      if stream.outputTrailers.count > 0 {
        flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue
        add(stream.outputTrailers)
        nghttp2_submit_trailer(raw, stream.facts.id, pairs, pairs.count)
        pairs.removeAll(keepingCapacity: true)
      }
    } else if count == 0 {
      stream.facts.isDeferred = true
      return Int(NGHTTP2_ERR_DEFERRED.rawValue)
    }
    flags |= NGHTTP2_DATA_FLAG_NO_COPY.rawValue
    return count
  }

  /// Writes a DATA frame straight from the stream's buffer. Returns whether there is room for another.
  func writeFrame(header: Bytes, count: Int, from stream: HTTP2Stream) -> Bool {
    sink.append(header)
    sink.append(stream.output.bytes.slice(0..<count))
    stream.output.consume(count)
    noteChange(of: stream)
    return sink.count < sinkLimit
  }
}
