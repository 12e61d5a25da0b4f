import SealwickWire

package struct Field {
  /// As it was sent, in any letter case.
  package let name: Bytes
  /// Without surrounding white space.
  package let value: Bytes
  package let known: FieldName

  package init(name: Bytes, value: Bytes, known: FieldName) {
    self.name = name
    self.value = value
    self.known = known
  }
}

/// The field lines of a head or trailer section, in order, as ranges into one buffer that is reused between messages.
/// Views of them are valid until the next change.
package struct Fields: ~Copyable {
  private struct Entry: BitwiseCopyable {
    var nameStart: Int32
    var nameEnd: Int32
    var valueStart: Int32
    var valueEnd: Int32
    var known: FieldName
  }

  var text = ByteBuffer()
  private var entries = ByteBuffer()
  private var present = FieldSet()
  private var repeated = FieldSet()

  package init() {}

  package var count: Int { entries.count / MemoryLayout<Entry>.size }
  package var indices: Range<Int> { 0..<count }
  package var byteCount: Int { text.count }

  package subscript(index: Int) -> Field {
    let entry = entries.bytes.load(at: index * MemoryLayout<Entry>.size, as: Entry.self)
    return Field(
      name: text.bytes.slice(Int(entry.nameStart)..<Int(entry.nameEnd)),
      value: text.bytes.slice(Int(entry.valueStart)..<Int(entry.valueEnd)), known: entry.known)
  }

  package func has(_ name: FieldName) -> Bool { present.contains(name) }
  package func hasAny(_ names: FieldSet) -> Bool { present.intersects(names) }
  package func isRepeated(_ name: FieldName) -> Bool { repeated.contains(name) }

  /// The value of the first line with this name.
  package func first(_ name: FieldName) -> Bytes? {
    guard has(name) else { return nil }
    for index in indices where self[index].known == name { return self[index].value }
    return nil
  }

  package func first(named name: Bytes) -> Bytes? {
    for index in indices where self[index].name.equalsIgnoringCase(name) { return self[index].value }
    return nil
  }

  /// Whether any line with this name has `member` in its comma-separated list, in any letter case.
  package func list(_ name: FieldName, contains member: Bytes) -> Bool {
    guard has(name) else { return false }
    var found = false
    for index in indices where self[index].known == name {
      self[index].value.forEachMember { found = found || $0.equalsIgnoringCase(member) }
    }
    return found
  }

  /// Copies a line in. The caller has checked its syntax and limits the total size.
  package mutating func append(name: Bytes, value: Bytes) { append(name: name, value: value, known: FieldName(name)) }

  package mutating func append(_ field: Field) { append(name: field.name, value: field.value, known: field.known) }

  package mutating func append(name: Bytes, value: Bytes, known: FieldName) {
    let start = text.count
    text.append(name)
    text.append(value)
    index(name: start..<start + name.count, value: start + name.count..<text.count, known: known)
  }

  /// Records a line whose bytes are already in `text`.
  mutating func index(name: Range<Int>, value: Range<Int>, known: FieldName) {
    add(
      Entry(
        nameStart: Int32(name.lowerBound), nameEnd: Int32(name.upperBound), valueStart: Int32(value.lowerBound),
        valueEnd: Int32(value.upperBound), known: known))
  }

  /// Drops the lines for which `isKept` is false, keeping the order of the rest.
  package mutating func keep(where isKept: (Field) -> Bool) {
    (present, repeated) = (FieldSet(), FieldSet())
    // The entries are a queue: each is taken from the front and, if kept, put at the back.
    for _ in indices {
      let (field, entry) = (self[0], entries.bytes.load(at: 0, as: Entry.self))
      entries.consume(MemoryLayout<Entry>.size)
      if isKept(field) { add(entry) }
    }
  }

  /// Appends a line whose value `write` produces in place.
  package mutating func append(name: Bytes, known: FieldName = .other, write: (inout ByteBuffer) -> Void) {
    let start = text.count
    text.append(name)
    write(&text)
    index(name: start..<start + name.count, value: start + name.count..<text.count, known: known)
  }

  private mutating func add(_ entry: Entry) {
    if present.contains(entry.known) { repeated.insert(entry.known) }
    present.insert(entry.known)
    entries.append(raw: entry)
  }

  package mutating func removeAll() {
    text.removeAll(keepingUpTo: 16 << 10)
    entries.removeAll()
    (present, repeated) = (FieldSet(), FieldSet())
  }
}
