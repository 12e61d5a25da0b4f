import Foundation
import SealwickWire
import TestSupport
import Testing

/// The shape of `expected` in the HTTP Working Group's files.
private enum Tree: Decodable, Equatable {
  case boolean(Bool)
  case number(Double)
  case text(String)
  case list([Tree])
  case object([String: Tree])

  init(from decoder: any Decoder) throws {
    let value = try decoder.singleValueContainer()
    self =
      try (try? value.decode(Bool.self)).map(Tree.boolean) ?? (try? value.decode(Double.self)).map(Tree.number)
      ?? (try? value.decode(String.self)).map(Tree.text) ?? (try? value.decode([Tree].self)).map(Tree.list)
      ?? .object(value.decode([String: Tree].self))
  }
}

private struct Case: Decodable {
  let name: String
  let headerType: String
  let raw: [String]?
  let expected: Tree?
  let mustFail: Bool?
  let canonical: [String]?

  static func load(_ file: String) throws -> [Case] {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    return try decoder.decode([Case].self, from: Vectors.data("structured-fields/" + file))
  }
}

private func base32(_ bytes: [UInt8]) -> String {
  let letters = Array("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
  var bits: [Int] = []
  for byte in bytes { for place in (0..<8).reversed() { bits.append(Int(byte >> place) & 1) } }
  while bits.count % 5 != 0 { bits.append(0) }
  let text: [Character] = stride(from: 0, to: bits.count, by: 5).map { (start: Int) in
    letters[bits.dropFirst(start).prefix(5).reduce(0) { (sum: Int, bit: Int) in sum * 2 + bit }]
  }
  return String(text) + String(repeating: "=", count: (8 - text.count % 8) % 8)
}

extension StructuredField {
  fileprivate var canonical: String {
    var output = ByteBuffer()
    serialise(into: &output)
    return output.bytes.string
  }

  fileprivate func tree(_ value: StructuredValue) -> Tree {
    .list([bare(value), .list(parameters(of: value).map { .list([.text(key(of: $0).string), bare($0)]) })])
  }

  private func bare(_ value: StructuredValue) -> Tree {
    func typed(_ type: String, _ value: Tree) -> Tree { .object(["__type": .text(type), "value": value]) }
    var decoded = ByteBuffer()
    decode(value, into: &decoded)
    return switch value.kind {
    case .integer: .number(Double(value.number))
    case .decimal: .number(Double(value.number) / 1000)
    case .boolean: .boolean(value.isTrue)
    case .string: .text(decoded.bytes.string)
    case .token: typed("token", .text(decoded.bytes.string))
    case .byteSequence: typed("binary", .text(base32(decoded.bytes.array)))
    case .date: typed("date", .number(Double(value.number)))
    case .displayString: typed("displaystring", .text(decoded.bytes.string))
    case .innerList: .list(items(of: value).map { tree($0) })
    }
  }
}

private func canonical(_ text: String, _ shape: StructuredField.Shape = .dictionary) throws -> String {
  var field = StructuredField()
  text.withBytes { field.append(line: $0) }
  try field.parse(as: shape)
  return field.canonical
}

@Suite struct StructuredFieldTests {
  @Test(.enabled(if: Vectors.areExpected, "needs the public vectors")) func parsesTheWorkingGroupsCases() throws {
    let cases = try Vectors.names(in: "structured-fields").filter { $0.hasSuffix(".json") }.flatMap(Case.load)
    #expect(cases.count == 235)
    var field = StructuredField()
    for test in cases {
      let shape: StructuredField.Shape = ["item": .item, "list": .list][test.headerType] ?? .dictionary
      field.removeAll()
      for line in test.raw ?? [] { line.withBytes { field.append(line: $0) } }
      let parsed = (try? field.parse(as: shape)) != nil
      #expect(parsed == (test.mustFail != true), "\(test.name)")
      guard parsed else { continue }
      let members = field.members.map {
        shape == .dictionary ? .list([.text(field.key(of: $0).string), field.tree($0)]) : field.tree($0)
      }
      #expect((shape == .item ? members[0] : .list(members)) == test.expected, "\(test.name)")
      let text = field.canonical
      #expect(text == (test.canonical ?? test.raw)?.joined(separator: ", "), "\(test.name)")
    }
  }

  @Test(.enabled(if: Vectors.areExpected, "needs the public vectors")) func writesTheWorkingGroupsNumbers() throws {
    let cases = try Case.load("serialisation-tests/number.json")
    #expect(cases.count == 9)
    for test in cases {
      guard case .list(let item) = test.expected, case .number(let number) = item[0] else {
        Issue.record("\(test.name) is not a number")
        continue
      }
      var output = ByteBuffer()
      if let integer = Int(exactly: number) {
        try? StructuredWriter.append(integer: integer, to: &output)
      } else {
        try? StructuredWriter.append(decimal: number, to: &output)
      }
      let text = output.bytes.string
      #expect(text == test.canonical?.first ?? "", "\(test.name)")
    }
  }

  @Test(arguments: [
    "a=( 1 2)", "a=(1  2)", "a=(1 2 )", "a=(01 2)", "a=3, a=(1 2)",
  ]) func copiesOnlyTextThatIsCanonical(text: String) throws { #expect(try canonical(text) == "a=(1 2)") }

  @Test func limitsWhatAPeerCanSend() throws {
    func keys(_ count: Int, _ separator: String) -> String { (0..<count).map { "k\($0)" }.joined(separator: separator) }
    #expect(try canonical(keys(64, ", ")) == keys(64, ", "))
    for text in [
      keys(65, ","), keys(66, ";"), "a=(\(keys(257, " ")))", "a=" + String(repeating: "b", count: 128 << 10),
    ] {
      #expect(throws: StructuredFieldError.tooLarge) { try canonical(text) }
    }
  }

  @Test func mutatedFieldsNeverTrapAndSerialiseToAFixedPoint() throws {
    let seed = Array(#"a=("x\"y" b;c=?0 -1.50);d=:aGk=:;e=@12, f;g=%"%c3%a9", h=*t/1"#.utf8)
    var state: UInt64 = 1
    func random(_ limit: Int) -> Int {
      state = state &* 6_364_136_223_846_793_005 &+ 1
      return Int(state >> 33) % limit
    }
    var accepted = 0
    for _ in 0..<3000 {
      var bytes = seed
      let start = random(bytes.count)
      bytes.replaceSubrange(start..<min(start + random(4), bytes.count), with: [seed[random(seed.count)]])
      if random(4) == 0 { bytes.removeLast(random(bytes.count)) }
      guard let once = try? canonical(String(decoding: bytes, as: UTF8.self)) else { continue }
      accepted += 1
      #expect(try canonical(once) == once)
    }
    #expect(accepted > 100)
  }
}
