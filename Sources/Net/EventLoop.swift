import CLinux
import Glibc
import SealwickWire

/// Something with a descriptor that a loop watches.
package class EventSource {
  func handle(events: UInt32) {}
  func abandon() {}
}

/// Work that yields to everything else on its loop.
package protocol DeferredWork: AnyObject {
  /// `microseconds` is how long this turn has taken so far.
  func runDeferred(afterBusy microseconds: Int)
}

/// One thread's epoll loop. A turn reads the clock once and works in stages, each for all its connections: read, hand
/// over, encrypt, send. That keeps one stage's code in the processor's cache, and gives each connection one `send`.
/// Only `mailbox` may be used from another thread.
package final class EventLoop {
  private struct Slot {
    var source: EventSource?
    var generation: UInt32 = 0
  }

  private final class MailboxSource: EventSource {
    let mailbox: Mailbox
    init(_ mailbox: Mailbox) { self.mailbox = mailbox }
    override func handle(events: UInt32) { mailbox.deliver() }
  }

  private static let eventsPerTurn: Int = 256

  package let mailbox: Mailbox
  package let memory = MemoryLedger()
  var buffers = BufferPool()
  var timers = TimerQueue()
  /// What one `recv` returns, and what it decrypts to. Connections keep only what their delegate leaves unread.
  var received = ByteBuffer()
  var decrypted = ByteBuffer()

  private let descriptor: Int32
  private var clock: Instant = .now()
  private var slots: [Slot] = []
  private var isStopped: Bool = false
  private var due = ConnectionQueue()
  private var sending = ConnectionQueue()
  /// The list that is being worked through.
  private var batch = ConnectionQueue()
  private var readingAgain = ConnectionQueue()
  private var nextTurn = ConnectionQueue()
  private var deferred: (any DeferredWork)?

  package init() throws(SystemError) {
    mailbox = try Mailbox()
    descriptor = try SystemError.check("epoll_create1") { epoll_create1(Int32(EPOLL_CLOEXEC)) }
    try watch(mailbox.descriptor, for: EPOLLIN.rawValue, by: MailboxSource(mailbox))
  }

  deinit { close(descriptor) }

  /// When this turn began. A private variable behind it lets the compiler prove its run-time access checks needless.
  package var now: Instant { clock }

  /// Runs until `stop` is called.
  package func run() {
    var events = [epoll_event](repeating: epoll_event(), count: Self.eventsPerTurn)
    clock = .now()
    while true {
      finishTurn()
      if let work = deferred.take() {
        let began = exchange(&clock, with: .now())
        work.runDeferred(afterBusy: clock.uptimeMicroseconds - began.uptimeMicroseconds)
        finishTurn()
      }
      if isStopped { break }
      let count = epoll_wait(descriptor, &events, Int32(Self.eventsPerTurn), waitMilliseconds)
      clock = .now()
      memory.readTotal()
      swap(&readingAgain, &nextTurn)
      for index in 0..<max(Int(count), 0) {
        let (key, flags) = (events[index].data.u64, events[index].events)
        let slot = slots[Int(key & 0xFFFF_FFFF)]
        // An earlier event of this turn may have closed the descriptor, and another taken its number.
        if slot.generation == UInt32(key >> 32) { slot.source?.handle(events: flags) }
        memory.keepToLimit()
      }
      readingAgain.visit { connection in
        connection.readAgain()
        memory.keepToLimit()
      }
      readingAgain.removeAll()
      serviceDue()
      while let timer = timers.takeDue(at: now.uptimeMilliseconds) { timer.fire() }
    }
    isStopped = false
  }

  /// Runs `work` once, after a turn's output has been sent. A loop has room for one.
  package func runLast(_ work: any DeferredWork) { deferred = work }

  package func stop() { isStopped = true }

  /// Ends the connections and timers that are left on a loop that will not run again; they and the loop hold each other.
  package func dismantle() {
    for slot in slots { slot.source?.abandon() }
    while let timer = timers.first { timer.cancel() }
    due.removeAll()
    sending.removeAll()
    nextTurn.removeAll()
    deferred = nil
  }

  private var waitMilliseconds: Int32 {
    guard nextTurn.isEmpty, deferred == nil else { return 0 }
    guard let earliest = timers.earliest else { return -1 }
    return Int32(clamping: max(earliest - now.uptimeMilliseconds, 0))
  }

  private func serviceDue() {
    while !due.isEmpty {
      swap(&batch, &due)
      batch.visit { connection in
        connection.service()
        memory.keepToLimit()
      }
      batch.removeAll()
    }
  }

  private func finishTurn() {
    serviceDue()
    while !sending.isEmpty {
      swap(&batch, &sending)
      batch.visit { $0.encryptIfSmall() }
      batch.visit { connection in
        connection.sendGathered()
        memory.keepToLimit()
      }
      batch.removeAll()
      // Sending makes room for more output.
      serviceDue()
    }
  }

  func serviceSoon(_ connection: Connection) { due.append(connection) }
  func sendAtEndOfTurn(_ connection: Connection) { sending.append(connection) }

  /// For a connection with more to read, so that it cannot starve the others.
  func serviceNextTurn(_ connection: Connection) { nextTurn.append(connection) }

  /// Edge-triggered, and registered once: there is no `epoll_ctl` per request.
  func watch(_ watched: Int32, for events: UInt32, by source: EventSource) throws(SystemError) {
    let index = Int(watched)
    if index >= slots.count { slots += repeatElement(Slot(), count: index + 1 - slots.count) }
    let key = UInt64(slots[index].generation) << 32 | UInt64(index)
    var event = epoll_event(events: events | EPOLLET.rawValue, data: epoll_data_t(u64: key))
    try SystemError.check("epoll_ctl") { epoll_ctl(descriptor, EPOLL_CTL_ADD, watched, &event) }
    slots[index].source = source
  }

  /// For a descriptor that may have copies, which would keep it in the epoll set.
  func closeShared(_ watched: Int32) {
    epoll_ctl(descriptor, EPOLL_CTL_DEL, watched, nil)
    closeWatched(watched)
  }

  /// Closes a watched descriptor, which also takes it out of the epoll set.
  func closeWatched(_ watched: Int32) {
    close(watched)
    let index = Int(watched)
    if index < slots.count { slots[index] = Slot(generation: slots[index].generation &+ 1) }
  }
}
