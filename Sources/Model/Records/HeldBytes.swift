import SealwickWire

/// Bytes inside an object that never changes, which stays alive for as long as this value.
@usableFromInline package struct HeldBytes {
  @usableFromInline let owner: AnyObject
  @usableFromInline let bytes: Bytes

  @inlinable package var isEmpty: Bool { bytes.isEmpty }
  package var array: [UInt8] { withBytes { $0.array } }
  package var string: String { withBytes { $0.string } }

  @inlinable package func withBytes<R, Failure>(_ body: (Bytes) throws(Failure) -> R) throws(Failure) -> R {
    defer { withExtendedLifetime(owner) {} }
    return try body(bytes)
  }
}
