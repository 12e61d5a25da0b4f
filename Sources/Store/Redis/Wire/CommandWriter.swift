import CHiredis
import SealwickWire

/// Gathers a command's arguments in memory that is reused, and has hiredis format them.
struct CommandWriter: ~Copyable {
  /// The arguments so far, back to back. `endArgument` marks where one ends.
  var text = ByteBuffer()
  private var lengths: [Int] = []
  private var starts: [UnsafePointer<CChar>?] = []
  private var ended: Int = 0

  mutating func endArgument() {
    lengths.append(text.count - ended)
    ended = text.count
  }

  mutating func add(_ argument: Bytes) {
    text.append(argument)
    endArgument()
  }

  mutating func add(_ argument: [UInt8]) { argument.withBytes { add($0) } }

  /// A little-endian double, which is Lua's only number, for `struct.unpack`.
  mutating func pack(_ number: Int) { text.append(raw: Double(number).bitPattern.littleEndian) }

  mutating func finish(into output: inout ByteBuffer) {
    var next = UnsafeRawPointer(text.bytes.start).assumingMemoryBound(to: CChar.self)
    for length in lengths {
      starts.append(next)
      next += length
    }
    var formatted: UnsafeMutablePointer<CChar>?
    let count = redisFormatCommandArgv(&formatted, Int32(lengths.count), &starts, lengths)
    guard count > 0 else { fatalError("out of memory") }
    output.append(Bytes(UnsafeRawBufferPointer(start: formatted, count: Int(count))))
    redisFreeCommand(formatted)
    text.removeAll(keepingUpTo: 64 << 10)
    lengths.removeAll(keepingCapacity: true)
    starts.removeAll(keepingCapacity: true)
    ended = 0
  }
}

/// A command off the request path.
struct RedisCommand: Sendable {
  var arguments: [[UInt8]]
  /// Asks for `WAIT` on the same connection once the command has succeeded.
  var waitsForReplicas: Bool = false

  init(_ words: [String]) { arguments = words.map { Array($0.utf8) } }

  init(_ words: String...) { self.init(words) }

  func write(to output: inout ByteBuffer) {
    var writer = CommandWriter()
    for argument in arguments { writer.add(argument) }
    writer.finish(into: &output)
  }
}
