import SealwickWire

@usableFromInline package struct Field {
  /// As it was sent, in any letter case.
  @usableFromInline package let name: Bytes
  /// Without surrounding white space.
  @usableFromInline package let value: Bytes
  @usableFromInline package let known: FieldName

  @inlinable package init(name: Bytes, value: Bytes, known: FieldName) {
    self.name = name
    self.value = value
    self.known = known
  }
}

/// The field lines of a head or trailer section, in order, as ranges into one buffer that is reused between messages.
/// Views of them are valid until the next change.
@usableFromInline package struct Fields: ~Copyable {
  @usableFromInline struct Entry: BitwiseCopyable {
    @usableFromInline let nameStart: Int32
    @usableFromInline let nameEnd: Int32
    @usableFromInline let valueStart: Int32
    @usableFromInline let valueEnd: Int32
    @usableFromInline let known: FieldName
    /// The text has `: ` between name and value, and CR LF after it, as HTTP/1.1 is written.
    @usableFromInline let isWholeLine: Bool

    @inlinable static var size: Int { MemoryLayout<Entry>.size }

    @inlinable init(name: Range<Int>, value: Range<Int>, known: FieldName, isWholeLine: Bool) {
      self.isWholeLine = isWholeLine
      nameStart = Int32(name.lowerBound)
      nameEnd = Int32(name.upperBound)
      valueStart = Int32(value.lowerBound)
      valueEnd = Int32(value.upperBound)
      self.known = known
    }
  }

  @usableFromInline var text = ByteBuffer()
  @usableFromInline var entries = ByteBuffer()
  @usableFromInline var present = FieldSet()
  @usableFromInline var repeated = FieldSet()

  @inlinable package init() {}

  @inlinable package var count: Int { entries.count / Entry.size }
  @inlinable package var indices: Range<Int> { 0..<count }
  @inlinable package var byteCount: Int { text.count }
  /// The memory that it owns.
  @inlinable package var capacity: Int { text.capacity &+ entries.capacity }

  @inlinable package subscript(index: Int) -> Field {
    let entry = entry(at: index)
    return Field(
      name: text.bytes.slice(Int(entry.nameStart)..<Int(entry.nameEnd)),
      value: text.bytes.slice(Int(entry.valueStart)..<Int(entry.valueEnd)), known: entry.known)
  }

  @inlinable package func has(_ name: FieldName) -> Bool { present.contains(name) }
  @inlinable package func hasAny(_ names: FieldSet) -> Bool { present.intersects(names) }
  @inlinable package func isRepeated(_ name: FieldName) -> Bool { repeated.contains(name) }

  /// The value of the first line with this name.
  @inlinable package func first(_ name: FieldName) -> Bytes? {
    guard has(name) else { return nil }
    for index in indices where entry(at: index).known == name { return self[index].value }
    return nil
  }

  package func first(named name: Bytes) -> Bytes? {
    for index in indices where self[index].name.equalsIgnoringCase(name) { return self[index].value }
    return nil
  }

  /// Whether any line with this name has `member` in its comma-separated list, in any letter case.
  @inlinable package func list(_ name: FieldName, contains member: Bytes) -> Bool {
    guard has(name) else { return false }
    var found = false
    for index in indices where entry(at: index).known == name {
      self[index].value.forEachMember { found = found || $0.equalsIgnoringCase(member) }
    }
    return found
  }

  /// Copies a line in. The caller has checked its syntax and limits the total size.
  @inlinable package mutating func append(name: Bytes, value: Bytes) {
    append(name: name, value: value, known: FieldName(name))
  }

  @inlinable package mutating func append(_ field: Field) {
    append(name: field.name, value: field.value, known: field.known)
  }

  @inlinable package mutating func append(name: Bytes, value: Bytes, known: FieldName) {
    let line = beginLine(named: name)
    text.append(value)
    endLine(named: line, known: known)
  }

  /// Records a line whose bytes are already in `text`.
  @inlinable mutating func index(name: Range<Int>, value: Range<Int>, known: FieldName, isWholeLine: Bool) {
    note(known)
    entries.append(raw: Entry(name: name, value: value, known: known, isWholeLine: isWholeLine))
  }

  /// Drops the lines for which `isKept` is false, keeping the order of the rest.
  @inlinable package mutating func keep(where isKept: (Field) -> Bool) {
    present = FieldSet()
    repeated = FieldSet()
    var kept = 0
    for index in indices where isKept(self[index]) {
      let entry = entry(at: index)
      note(entry.known)
      entries.overwrite(at: kept * Entry.size, with: entry)
      kept += 1
    }
    entries.truncate(to: kept * Entry.size)
  }

  /// Appends a line whose value `write` produces in place.
  @inlinable package mutating func append(name: Bytes, known: FieldName = .other, write: (inout ByteBuffer) -> Void) {
    let line = beginLine(named: name)
    write(&text)
    endLine(named: line, known: known)
  }

  @inlinable mutating func beginLine(named name: Bytes) -> Range<Int> {
    let start = text.count
    text.append(name)
    text.append(": ")
    return start..<start + name.count
  }

  @inlinable mutating func endLine(named name: Range<Int>, known: FieldName) {
    index(name: name, value: name.upperBound + 2..<text.count, known: known, isWholeLine: true)
    text.append("\r\n")
  }

  @inlinable func entry(at index: Int) -> Entry { entries.bytes.load(at: index * Entry.size, as: Entry.self) }

  @inlinable mutating func note(_ name: FieldName) {
    if present.contains(name) { repeated.insert(name) }
    present.insert(name)
  }

  package mutating func removeAll() {
    text.removeAll(keepingUpTo: 16 << 10)
    entries.removeAll()
    present = FieldSet()
    repeated = FieldSet()
  }
}
