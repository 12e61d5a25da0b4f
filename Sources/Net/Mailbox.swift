import CLinux
import Glibc
import Synchronization

/// Hands work to an event loop from any thread. The loop runs it in order, woken through an eventfd.
package final class Mailbox: Sendable {
  private struct Letter: @unchecked Sendable { let run: () -> Void }

  let descriptor: Int32
  private let letters = Mutex<[Letter]>([])

  package init() throws(SystemError) {
    descriptor = try SystemError.check("eventfd") { eventfd(0, Int32(EFD_NONBLOCK | EFD_CLOEXEC)) }
  }

  deinit { close(descriptor) }

  /// `work` runs on the loop's thread, so it may touch what that loop owns.
  package func post(_ work: @escaping () -> Void) {
    let letter = Letter(run: work)
    let isFirst = letters.withLock {
      $0.append(letter)
      return $0.count == 1
    }
    if isFirst { eventfd_write(descriptor, 1) }
  }

  /// Runs what has been posted. Only the owning thread calls this.
  package func deliver() {
    var count: eventfd_t = 0
    eventfd_read(descriptor, &count)
    let due = letters.withLock { letters in
      defer { letters = [] }
      return letters
    }
    for letter in due { letter.run() }
  }
}
