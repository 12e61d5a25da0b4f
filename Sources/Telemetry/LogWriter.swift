import Dispatch
import Glibc
import SealwickWire
import Synchronization

/// Writes lines to a file or pipe on a thread of its own. When that falls behind, lines are dropped and counted, so
/// logging never holds up a request.
package final class LogWriter: Sendable {
  package enum Destination: Equatable, Sendable {
    case standardOutput, standardError
    case file(String)
  }

  /// An open destination. Opening is apart from switching to it, so that a reload can fail before it changes anything.
  package final class Output: Sendable {
    fileprivate let descriptor: Int32

    package init?(_ destination: Destination) {
      switch destination {
      case .standardOutput: descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
      case .standardError: descriptor = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)
      // Without O_NONBLOCK, opening a named pipe would wait for a reader.
      case .file(let path): descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0o640)
      }
      guard descriptor >= 0 else { return nil }
    }

    deinit { if descriptor >= 0 { close(descriptor) } }
  }

  private struct State: ~Copyable {
    var waiting = ByteBuffer()
    var output: Output?
    var isWriting = false
    var dropped = 0
  }

  private static let backlogLimit: Int = 4 << 20
  private static let gatherMicroseconds: UInt32 = 50_000

  private let state = Mutex(State())
  private let wake = DispatchSemaphore(value: 0)

  /// The writer and its thread last as long as the process.
  package init(name: String, output: Output? = nil) {
    use(output)
    startThread(named: name) { self.writeForever() }
  }

  package var droppedLines: Int { state.withLock { $0.dropped } }

  package func use(_ output: Output?) { state.withLock { $0.output = output } }

  /// `line` ends with a line feed.
  package func write(_ line: Bytes) {
    let shouldWake = state.withLock { state in
      guard state.output != nil else { return false }
      guard state.waiting.count + line.count <= Self.backlogLimit else {
        state.dropped += 1
        return false
      }
      state.waiting.append(line)
      defer { state.isWriting = true }
      return !state.isWriting
    }
    if shouldWake { wake.signal() }
  }

  /// Waits until all lines are written, but not for a reader that has stopped.
  package func flush(withinMilliseconds limit: Int) {
    for _ in 0..<limit where state.withLock({ $0.isWriting }) { usleep(1000) }
  }

  private func writeForever() {
    var batch = ByteBuffer()
    while true {
      wake.wait()
      while true {
        usleep(Self.gatherMicroseconds)
        let output: Output? = state.withLock { state in
          swap(&batch, &state.waiting)
          if state.output == nil { batch.removeAll() }
          state.isWriting = !batch.isEmpty
          return state.isWriting ? state.output : nil
        }
        guard let output else { break }
        Self.write(&batch, to: output)
        let lost = batch.bytes.count { $0 == 0x0A }
        state.withLock { $0.dropped += lost }
        batch.removeAll(keepingUpTo: 1 << 20)
      }
    }
  }

  /// Leaves in `batch` what could not be written.
  private static func write(_ batch: inout ByteBuffer, to output: Output) {
    while !batch.isEmpty {
      let count = Glibc.write(output.descriptor, batch.bytes.start, batch.count)
      if count > 0 {
        batch.consume(count)
      } else if errno == EAGAIN {
        var room = pollfd(fd: output.descriptor, events: Int16(POLLOUT), revents: 0)
        poll(&room, 1, -1)
      } else if errno != EINTR {
        return
      }
    }
  }
}
