/// How strictly a route applies a check, from the most lenient to the strictest.
@usableFromInline package enum Mode: UInt8, CaseIterable, Comparable, Sendable {
  /// Not read.
  case off
  /// Reported, never refused.
  case monitor
  /// May be absent; refused when wrong.
  case optional
  case enforce

  @inlinable package static func < (left: Mode, right: Mode) -> Bool { left.rawValue < right.rawValue }

  package var name: String { String(describing: self) }
}
