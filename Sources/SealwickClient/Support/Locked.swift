import Foundation

/// A value behind a lock. `Mutex` needs iOS 18.
final class Locked<Value>: @unchecked Sendable {
  private let lock: NSLock = NSLock()
  private var value: Value

  init(_ value: Value) { self.value = value }

  var current: Value { update { $0 } }

  func update<Output>(_ change: (inout Value) throws -> Output) rethrows -> Output {
    lock.lock()
    defer { lock.unlock() }
    return try change(&value)
  }
}
