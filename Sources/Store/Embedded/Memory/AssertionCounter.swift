import Synchronization

/// The live counter window of one App Attest key, shared by every record of its device.
final class AssertionCounter: Sendable {
  let id: Fingerprint
  let window: Mutex<CounterWindow>

  init(id: Fingerprint, window: CounterWindow) {
    self.id = id
    self.window = Mutex(window)
  }
}
