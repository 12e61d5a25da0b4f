import CNghttp2
import SealwickWire

extension HTTP2Session {
  private static let endConnection: Int32 = NGHTTP2_ERR_CALLBACK_FAILURE.rawValue

  /// The session is inside its own call to nghttp2, so it is alive, and a callback need not count a reference.
  @discardableResult @inline(__always) static func calledBack<Result>(
    _ context: UnsafeMutableRawPointer?, _ body: (HTTP2Session) -> Result?
  ) -> Result? {
    context.flatMap { Unmanaged<HTTP2Session>.fromOpaque($0)._withUnsafeGuaranteedRef(body) }
  }

  nonisolated(unsafe) static let callbacks: OpaquePointer? = {
    typealias Session = HTTP2Session
    var table: OpaquePointer?
    nghttp2_session_callbacks_new(&table)
    nghttp2_session_callbacks_set_on_begin_frame_callback(table) { _, header, context in
      guard let header else { return Session.endConnection }
      return Session.calledBack(context) { $0.frameBegan(header.pointee) } ?? Session.endConnection
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(table) { _, frame, context in
      guard let frame else { return 0 }
      Session.calledBack(context) { $0.blockBegan(id: frame.pointee.hd.stream_id, kind: frame.pointee.headers.cat) }
      return 0
    }
    nghttp2_session_callbacks_set_on_header_callback(table) { _, _, name, nameLength, value, valueLength, _, context in
      Session.calledBack(context) {
        $0.fieldArrived(
          name: Bytes(UnsafeRawBufferPointer(start: name, count: nameLength)),
          value: Bytes(UnsafeRawBufferPointer(start: value, count: valueLength)))
      } ?? Session.endConnection
    }
    // Some versions drop an invalid line silently unless this resets the stream.
    nghttp2_session_callbacks_set_on_invalid_header_callback(table) { _, _, _, _, _, _, _, _ in
      NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table) { _, _, id, data, length, context in
      let content = Bytes(UnsafeRawBufferPointer(start: data, count: length))
      Session.calledBack(context) { $0.contentArrived(content, id: id) }
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_recv_callback(table) { _, frame, context in
      if let frame { Session.calledBack(context) { $0.frameArrived(frame.pointee.hd) } }
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_send_callback(table) { _, frame, context in
      if let frame { Session.calledBack(context) { $0.frameSent(frame.pointee) } }
      return 0
    }
    nghttp2_session_callbacks_set_on_stream_close_callback(table) { _, id, code, context in
      Session.calledBack(context) { $0.streamClosed(id: id, code: code) }
      return 0
    }
    nghttp2_session_callbacks_set_send_data_callback(table) { _, frame, header, count, _, context in
      let header = Bytes(UnsafeRawBufferPointer(start: header, count: 9))
      return Session.calledBack(context) { session in
        guard let frame, let stream = session.stream(frame.pointee.hd.stream_id) else { return nil }
        return session.writeFrame(header: header, count: count, from: stream) ? 0 : NGHTTP2_ERR_PAUSE.rawValue
      } ?? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
    }
    return table
  }()

  func stream(_ id: Int32) -> HTTP2Stream? {
    nghttp2_session_get_stream_user_data(raw, id).map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func charge(_ frame: CheapFrame) -> Int32 {
    guard source?.allows(frame) == false else { return 0 }
    facts.wasFlooded = true
    return Self.endConnection
  }

  private func frameBegan(_ header: nghttp2_frame_hd) -> Int32 {
    switch nghttp2_frame_type(UInt32(header.type)) {
    case NGHTTP2_RST_STREAM: charge(.reset)
    case NGHTTP2_HEADERS, NGHTTP2_CONTINUATION, NGHTTP2_WINDOW_UPDATE: 0
    case NGHTTP2_DATA where header.endsStream: lastContentBegan(header)
    case NGHTTP2_DATA where header.length > 0: 0
    default: charge(.control)
    }
  }

  /// curl up to 7.88 ends a refused upload short of its length. nghttp2 would end the whole connection for that, but
  /// it ignores the frames of a stream that is being reset.
  private func lastContentBegan(_ header: nghttp2_frame_hd) -> Int32 {
    guard facts.answeredEarlyCount > 0, let stream = stream(header.stream_id) else { return 0 }
    if stream.facts.isAnsweredEarly, header.length < stream.facts.contentLeft { reset(stream, .answered) }
    return 0
  }

  private func blockBegan(id: Int32, kind: nghttp2_headers_category) {
    block.begin()
    facts.isInHeaderBlock = true
    guard kind == NGHTTP2_HCAT_REQUEST, let opened = source?.makeStream() else { return }
    // The next block is collected in this stream's buffers.
    Prefetch.room(in: opened.request)
    opened.facts.id = id
    nghttp2_session_set_stream_user_data(raw, id, Unmanaged.passUnretained(opened).toOpaque())
    noteChange(of: opened)
  }

  private func fieldArrived(name: Bytes, value: Bytes) -> Int32 {
    // A few bytes of HPACK can stand for megabytes, each of which nghttp2 would check.
    guard block.add(name: name, value: value, limit: headLimit) > 8 * headLimit else { return 0 }
    facts.wasFlooded = true
    return Self.endConnection
  }

  private func contentArrived(_ content: Bytes, id: Int32) {
    nghttp2_session_consume_connection(raw, content.count)
    guard let stream = stream(id) else { return }
    stream.input.append(content)
    stream.facts.contentLeft -= content.count
    noteChange(of: stream)
  }

  private func frameArrived(_ header: nghttp2_frame_hd) {
    let type = nghttp2_frame_type(UInt32(header.type))
    let isAnswer = UInt32(header.flags) & NGHTTP2_FLAG_ACK.rawValue != 0
    facts.isInHeaderBlock = false
    if type == NGHTTP2_PING, isAnswer { facts.hasPingAnswer = true }
    if type == NGHTTP2_SETTINGS, !isAnswer { facts.hasPeerSettings = true }
    guard type == NGHTTP2_HEADERS || type == NGHTTP2_DATA, let stream = stream(header.stream_id) else { return }
    noteChange(of: stream)
    do {
      if type == NGHTTP2_HEADERS { try finishBlock(of: stream, endsStream: header.endsStream) }
    } catch {
      guard isServer, !stream.facts.hasHead else { return reset(stream, .failed) }
      stream.facts.flaw = error
      stream.facts.hasHead = true
    }
    if header.endsStream { stream.facts.hasInputEnded = true }
  }

  private func finishBlock(of stream: HTTP2Stream, endsStream: Bool) throws(Refusal) {
    if stream.facts.hasHead { return try block.finish(trailers: &stream.trailers) }
    if isServer {
      try block.finish(request: &stream.request, endsStream: endsStream)
      if case .exactly(let length) = stream.request.bodyLength { stream.facts.contentLeft = length }
    } else {
      try block.finish(response: &stream.response, answeringHead: stream.facts.expectsNoBody)
      guard !stream.response.isInterim else {
        swap(&stream.interim, &stream.response)
        return stream.response.reset()
      }
      // A gRPC error is a head that ends the stream, and must stay one.
      if endsStream, stream.response.bodyLength == .unknown {
        stream.response.setContent(length: 0, answeringHead: false)
      }
    }
    stream.facts.hasHead = true
  }

  private func frameSent(_ frame: nghttp2_frame) {
    let header = frame.hd
    guard isServer else {
      stream(header.stream_id)?.facts.hasLeft = true
      return
    }
    let type = nghttp2_frame_type(UInt32(header.type))
    if type == NGHTTP2_RST_STREAM, stream(header.stream_id)?.facts.wasResetByUs != true {
      facts.malformedCount += 1
      if charge(.reset) != 0 { terminate() }
    }
    if type == NGHTTP2_GOAWAY {
      if exchange(&facts.owesPing, with: false) { nghttp2_submit_ping(raw, 0, nil) }
      if frame.goaway.error_code != NGHTTP2_NO_ERROR.rawValue, !facts.wasFlooded { facts.malformedCount += 1 }
    }
    if type == NGHTTP2_HEADERS || type == NGHTTP2_DATA, header.endsStream, let stream = stream(header.stream_id),
      !stream.facts.hasInputEnded
    {
      stream.facts.isAnsweredEarly = true
      facts.answeredEarlyCount += 1
      noteChange(of: stream)
    }
  }

  private func streamClosed(id: Int32, code: UInt32) {
    guard let stream = stream(id) else { return }
    if stream.facts.isAnsweredEarly { facts.answeredEarlyCount -= 1 }
    stream.facts.closure =
      code == NGHTTP2_NO_ERROR.rawValue ? .complete : code == NGHTTP2_REFUSED_STREAM.rawValue ? .refused : .reset
    noteChange(of: stream)
  }
}

extension nghttp2_frame_hd {
  fileprivate var endsStream: Bool { UInt32(flags) & NGHTTP2_FLAG_END_STREAM.rawValue != 0 }
}
