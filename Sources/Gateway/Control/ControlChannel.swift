import Glibc
import Net
import Store

/// One connection to the control socket, with blocking I/O. A message is a line whose first byte says what it is.
///
/// The client sends `action`, `data` with the request, any further `data`, and `end`. The server sends any `data`, then
/// `end` with the answer or `failure`. An upload that stops before its `end` changes nothing.
final class ControlChannel {
  enum Tag: UInt8 {
    /// The digit is this protocol's version.
    case action = 0x31  // 1
    case data = 0x3E  // >
    case end = 0x2E  // .
    case failure = 0x21  // !
  }

  /// Leaves room for a captured request with its body.
  private static let longestLine: Int = 64 << 20
  private static let chunk: Int = 1 << 16
  private static let socketName: String = "control.sock"

  private let socket: OpenFile
  private var received: [UInt8] = []
  private var consumed: Int = 0
  private var unsent: [UInt8] = []

  init(_ socket: OpenFile) { self.socket = socket }

  static func path(in stateDirectory: String) -> String { stateDirectory + "/" + socketName }

  /// Makes a socket and passes it to `attach` with the address, which is `bind` or `connect`.
  static func open(
    in stateDirectory: String, attach: (Int32, UnsafePointer<sockaddr>, socklen_t) -> Int32
  ) throws(SystemError) -> OpenFile {
    let (folder, name) = (try OpenFile(stateDirectory, O_RDONLY | O_DIRECTORY), path(in: stateDirectory))
    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
    let socket = OpenFile(owning: try SystemError.check("socket") { Glibc.socket(AF_UNIX, type, 0) }, name: name)
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &address.sun_path) { room in
      // An address holds 107 bytes, and a state folder's path may be longer.
      let path = name.utf8.count < room.count ? name : "/proc/self/fd/\(folder.descriptor)/\(socketName)"
      room.copyBytes(from: path.utf8)
    }
    try SystemError.check("cannot open \(name)") {
      withUnsafePointer(to: address) { pointer in
        pointer.withMemoryRebound(to: sockaddr.self, capacity: 1) {
          attach(socket.descriptor, $0, socklen_t(MemoryLayout<sockaddr_un>.size))
        }
      }
    }
    withExtendedLifetime(folder) {}
    return socket
  }

  func send(_ tag: Tag, _ body: [UInt8] = []) throws(SystemError) {
    // In JSON, a raw line feed can only be white space.
    unsent += [tag.rawValue] + body.map { $0 == 0x0A ? 0x20 : $0 } + [0x0A]
    guard unsent.count >= Self.chunk || tag == .end || tag == .failure else { return }
    var rest = unsent[...]
    unsent = []
    while !rest.isEmpty {
      let count = try SystemError.check("cannot write \(socket.path)") {
        rest.withUnsafeBytes { Glibc.send(socket.descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
      }
      rest = rest.dropFirst(count)
    }
  }

  func receive() throws -> (tag: Tag, body: [UInt8]) {
    var searched = consumed
    while true {
      if let end = received[searched...].firstIndex(of: 0x0A) {
        defer { consumed = end + 1 }
        guard let tag = Tag(rawValue: received[consumed]) else {
          throw ControlError("the command and the running gateway are different versions of Sealwick")
        }
        return (tag, Array(received[(consumed + 1)..<end]))
      }
      received.removeFirst(consumed)
      (consumed, searched) = (0, received.count)
      guard received.count <= Self.longestLine else { throw ControlError("a control message is over 64 MiB") }
      let more = try socket.read(upTo: Self.chunk)
      guard !more.isEmpty else { throw ControlError("the control connection closed before its work was confirmed") }
      received += more
    }
  }
}
