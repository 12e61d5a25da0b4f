import CYAML

/// libyaml's parser, as a stream of Swift values.
final class EventReader {
  struct Event {
    enum Kind {
      case scalar(String, isPlain: Bool)
      case alias(String)
      case sequenceStart, mappingStart, end, documentStart, documentEnd, streamEnd
    }

    var kind: Kind
    var line: Int
    var anchor: String?
    var tag: String?
  }

  private let file: String
  private let text: UnsafeMutableBufferPointer<UInt8>
  private let parser: UnsafeMutablePointer<yaml_parser_t> = .allocate(capacity: 1)

  init(_ source: String, file: String) {
    self.file = file
    // The final line break keeps the buffer from being empty, which libyaml does not allow.
    text = .allocate(capacity: source.utf8.count + 1)
    _ = text.initialize(from: (source + "\n").utf8)
    yaml_parser_initialize(parser)
    yaml_parser_set_input_string(parser, text.baseAddress, text.count)
  }

  deinit {
    yaml_parser_delete(parser)
    parser.deallocate()
    text.deallocate()
  }

  func next() throws(ConfigError) -> Event {
    var raw = yaml_event_t()
    guard yaml_parser_parse(parser, &raw) == 1 else { throw syntaxError() }
    defer { yaml_event_delete(&raw) }
    func event(
      _ kind: Event.Kind, anchor: UnsafePointer<UInt8>? = nil, tag: UnsafePointer<UInt8>? = nil
    ) -> Event {
      Event(
        kind: kind, line: raw.start_mark.line + 1, anchor: anchor.map { String(cString: $0) },
        tag: tag.map { String(cString: $0) })
    }
    switch raw.type {
    case YAML_SCALAR_EVENT:
      let scalar = raw.data.scalar
      let value = String(decoding: UnsafeBufferPointer(start: scalar.value, count: scalar.length), as: UTF8.self)
      let isPlain = scalar.style == YAML_PLAIN_SCALAR_STYLE && scalar.tag == nil
      return event(.scalar(value, isPlain: isPlain), anchor: scalar.anchor, tag: scalar.tag)
    case YAML_ALIAS_EVENT: return event(.alias(String(cString: raw.data.alias.anchor)))
    case YAML_SEQUENCE_START_EVENT:
      return event(.sequenceStart, anchor: raw.data.sequence_start.anchor, tag: raw.data.sequence_start.tag)
    case YAML_MAPPING_START_EVENT:
      return event(.mappingStart, anchor: raw.data.mapping_start.anchor, tag: raw.data.mapping_start.tag)
    case YAML_SEQUENCE_END_EVENT, YAML_MAPPING_END_EVENT: return event(.end)
    case YAML_STREAM_START_EVENT: return try next()
    case YAML_DOCUMENT_START_EVENT: return event(.documentStart)
    case YAML_DOCUMENT_END_EVENT: return event(.documentEnd)
    default: return event(.streamEnd)
    }
  }

  private func syntaxError() -> ConfigError {
    let state = parser.pointee
    let problem = SyntaxProblem(
      problem: state.problem.map { String(cString: $0) } ?? "out of memory",
      context: state.context.map { String(cString: $0) } ?? "",
      line: state.error == YAML_READER_ERROR
        ? text.prefix(state.problem_offset).count { $0 == 0x0A } : state.problem_mark.line,
      contextLine: state.context_mark.line,
      lines: String(decoding: text, as: UTF8.self).split(separator: "\n", omittingEmptySubsequences: false))
    let (line, message) = problem.explanation
    return ConfigError(message, at: SourceLocation(file: file, line: line + 1))
  }
}
