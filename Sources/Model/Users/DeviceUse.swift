import SealwickWire

/// A device's links and activity, as its keys carry them in memory. A request that changes neither asks no store.
package struct DeviceUse {
  package enum Tie: Sendable { case linked, barred }

  /// The packed form starts with one of these. A user's fingerprint and a byte follow for each link.
  private struct Times: BitwiseCopyable {
    static let absent: Int = .min

    let seenAt: Int
    let refusedAt: Int
    let appChanges: Int8
  }

  private static let timesSize: Int = MemoryLayout<Times>.size
  private static let tieSize: Int = MemoryLayout<Fingerprint>.size + 1

  let packed: HeldBytes
  let traits: DeviceTraits

  /// Empty for a device that has neither.
  static func pack(_ device: StoredDevice) -> [UInt8] {
    guard device.users != nil || device.activity != nil else { return [] }
    let times = Times(
      seenAt: device.activity?.seenAt ?? Times.absent, refusedAt: device.activity?.refusal?.time ?? Times.absent,
      appChanges: Int8(clamping: device.activity?.appChanges ?? 0))
    var packed: [UInt8] = []
    packed.reserveCapacity(timesSize + tieSize * (device.users?.count ?? 0))
    withUnsafeBytes(of: times) { packed += $0 }
    for link in device.users ?? [] {
      withUnsafeBytes(of: link.user.fingerprint) { packed += $0 }
      packed.append(link.barredAt == nil ? 0 : 1)
    }
    return packed
  }

  /// Enough to tell whether a request is news. The refusal's request ID is left out.
  package var activity: DeviceActivity {
    let times: Times = packed.withBytes { $0.load(at: 0, as: Times.self) }
    return DeviceActivity(
      seenAt: times.seenAt == Times.absent ? nil : times.seenAt, app: traits.values.lastApp,
      appChanges: times.appChanges == 0 ? nil : Int(times.appChanges),
      refusal: traits.values.lastRefusalCode.map { .init(code: $0, time: times.refusedAt, requestID: "") })
  }

  package func tie(to user: Fingerprint) -> Tie? {
    packed.withBytes { bytes in
      for offset in stride(from: Self.timesSize, to: bytes.count, by: Self.tieSize)
      where bytes.load(at: offset, as: Fingerprint.self) == user {
        return bytes[offset + Self.tieSize - 1] == 0 ? .linked : .barred
      }
      return nil
    }
  }
}
