/// A set of known field names, one bit each.
@usableFromInline package struct FieldSet: ExpressibleByArrayLiteral, Sendable {
  @usableFromInline var bits: UInt64 = 0

  @inlinable package init() {}

  @inlinable package init(arrayLiteral names: FieldName...) {
    for name in names { insert(name) }
  }

  @inlinable package func contains(_ name: FieldName) -> Bool { bits & 1 &<< UInt64(name.rawValue) != 0 }
  @inlinable package func intersects(_ other: FieldSet) -> Bool { bits & other.bits != 0 }
  @inlinable package mutating func insert(_ name: FieldName) { bits |= 1 &<< UInt64(name.rawValue) }
}
