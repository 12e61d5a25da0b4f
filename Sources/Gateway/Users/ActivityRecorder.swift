import Admission
import Checks
import Dispatch
import Model
import SealwickWire
import Store
import Synchronization

/// Notes when each device was seen, with which app, and its last refusal. A key carries what is stored, so a request
/// comes here only with news, which is written in the background and in batches. A crash can lose the last of it.
final class ActivityRecorder: Sendable {
  private struct State {
    var news: [String: DeviceActivity] = [:]
    var isScheduled: Bool = false
  }

  /// Beyond it, news is dropped, and the device's next request brings it again.
  private static let mostWaiting: Int = 50_000
  private static let delayMilliseconds: Int = 100

  private let upkeep: UserUpkeep
  private let queue: DispatchQueue = DispatchQueue(label: "activity")
  private let state: Mutex<State> = Mutex(State())

  init(_ upkeep: UserUpkeep) { self.upkeep = upkeep }

  func record(_ ending: Ending, facts: borrowing Facts, now: Int) {
    guard let key = facts.verifiedKey, !key.deviceIDBytes.isEmpty else { return }
    let known = key.use?.activity ?? DeviceActivity()
    var news = DeviceActivity()
    // A copy that somebody has replayed shows no use of the device.
    if facts.signer != nil {
      facts.app.withBytes { word in
        // It is stored and shown to a support desk, so it ends where visible ASCII does.
        let app = word.slice(upTo: word.firstIndex { $0 <= 0x20 || $0 >= 0x7F } ?? word.count)
        if known.lacks(useAt: now, app: app) { news = DeviceActivity(seenAt: now, app: app.isEmpty ? nil : app.string) }
      }
    }
    // An outage is not about one device, and must not cost a write for each.
    if case .refused(let code) = ending.outcome, code.status < 500, known.lacks(refusal: code.name, at: now) {
      news.refusal = DeviceActivity.Refused(code: code.name.string, time: now, requestID: ending.request.id)
    }
    if news.seenAt != nil || news.refusal != nil { add(news, of: key.deviceIDBytes.string) }
  }

  /// For a stream that is still open. `key` is as it is stored now.
  func recordUse(of key: KeyRecord, now: Int) {
    guard key.use?.activity.lacks(useAt: now, app: "") ?? true, let device = key.deviceID else { return }
    add(DeviceActivity(seenAt: now), of: device)
  }

  /// Returns once what has been noted so far is stored, or the store has failed.
  func flush() { queue.sync(execute: write) }

  private func add(_ news: DeviceActivity, of device: String) {
    state.withLock { state in
      let earlier = state.news[device]
      guard earlier != nil || state.news.count < Self.mostWaiting else { return }
      state.news[device] = DeviceActivity(
        seenAt: news.seenAt ?? earlier?.seenAt, app: news.app ?? earlier?.app, refusal: news.refusal ?? earlier?.refusal
      )
      guard !exchange(&state.isScheduled, with: true) else { return }
      queue.asyncAfter(deadline: .now() + .milliseconds(Self.delayMilliseconds)) { self.write() }
    }
  }

  private func write() {
    var rest = state.withLock { Array(exchange(&$0, with: State()).news) }[...]
    while !rest.isEmpty {
      let batch = Dictionary(uniqueKeysWithValues: rest.prefix(UserUpkeep.devicesAtOnce).map { ($0.key, $0.value) })
      // The store reports its own faults.
      guard (try? upkeep.note(batch)) != nil else { return }
      rest = rest.dropFirst(batch.count)
    }
  }
}
