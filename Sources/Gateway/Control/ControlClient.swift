import Glibc
import Net
import Store

/// A connection to a running gateway, good for one action.
package final class ControlClient: ControlEndpoint {
  private let channel: ControlChannel

  /// Nil if no gateway is running on this state folder.
  package init?(stateDirectory: String) throws(ControlError) {
    do { channel = ControlChannel(try ControlChannel.open(in: stateDirectory) { connect($0, $1, $2) }) } catch {
      if error.code == ENOENT || error.code == ECONNREFUSED { return nil }
      throw ControlError("\(error)" + (error.code == EACCES ? "; run this as the user who runs the gateway" : ""))
    }
  }

  package func perform(
    _ action: String, request: [UInt8], upload: (() throws -> [UInt8]?)? = nil,
    download: ([UInt8]) throws -> Void = { _ in }
  ) throws -> [UInt8] {
    // A gateway that refuses stops reading. Its reason is then waiting, and says more than the failed write.
    func send(_ tag: ControlChannel.Tag, _ body: [UInt8] = []) -> Bool { (try? channel.send(tag, body)) != nil }
    var isOpen = send(.action, Array(action.utf8)) && send(.data, request)
    while isOpen, let line = try upload?() { isOpen = send(.data, line) }
    if isOpen { _ = send(.end) }
    while true {
      let message = try channel.receive()
      switch message.tag {
      case .data: try download(message.body)
      case .end: return message.body
      case .failure, .action: throw try RecordCoding.decode(ControlError.self, from: message.body)
      }
    }
  }
}
