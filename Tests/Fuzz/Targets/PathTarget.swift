import Checks
import SealwickWire

/// Routing. An input is an authority, a space and a target.
struct PathTarget: FuzzTarget {
  private static let prefixes: [String] = ["/", "/open", "/v1/pay", "/v1/pay/help", "/open.json"]

  let seeds: [[UInt8]] = bytes(of: [
    "a.example /v1/pay/7?a=/../b", "A.example.:443 /v1/pay/help", "[::1]:1 /open/%41;b=c/.d", "a //v1\\pay.json",
    "a /open/%2e%2E;a/v1%2Fpay", "a /.well-known/sealwick/pins.json", "a /v1;a%2Fb/P%61y", "a /open.json/a",
  ])

  private let table: RouteTable

  init() throws { table = try RouteTable(Self.prefixes.map { ($0, $0 == "/open.json" ? ["a.example"] : []) }) }

  func run(_ input: Bytes) throws -> Bool {
    let (authority, target) = input.cut(at: " ")
    let path = target.cut(at: "?").before
    _ = path.isolated { try? RouteTable.wellKnownEndpoint(of: $0)?.array }
    guard let route = authority.isolated({ try? table.route(authority: $0, target: target) }) else { return false }
    var stripped = ByteBuffer()
    table.appendStripped(target: target, route: route, to: &stripped)
    try require(stripped.bytes.hasPrefix("/"), "a stripped target has no leading slash")
    try require(Self.route(of: path.array) == route, "the path as it was sent has another route")
    // However an upstream tidies the path, it must not arrive under another route.
    for habits in 1..<32 {
      let tidied = Self.tidy(path.array, habits: habits)
      try require(Self.route(of: tidied) == route, "\(String(decoding: tidied, as: UTF8.self)) has another route")
    }
    return true
  }

  private static func route(of path: [UInt8]) -> Int {
    prefixes.lastIndex { (path + [0x2F]).starts(with: Array($0.utf8) + [0x2F]) } ?? 0
  }

  /// A plain model of servers, with a bit in `habits` for each thing that some of them do.
  private static func tidy(_ path: [UInt8], habits: Int) -> [UInt8] {
    func has(_ bit: Int) -> Bool { habits >> bit & 1 == 1 }
    var (text, index): ([UInt8], Int) = ([], 0)
    while index < path.count {
      var byte = path[index]
      if has(0), byte == 0x25, index + 2 < path.count, let high = path[index + 1].hexDigitValue,
        let low = path[index + 2].hexDigitValue
      {
        (byte, index) = (high << 4 | low, index + 2)
      }
      text.append(has(1) && byte == 0x5C ? 0x2F : has(2) ? byte.asciiLowercased : byte)
      index += 1
    }
    var segments: [ArraySlice<UInt8>] = []
    for whole in text.dropFirst().split(separator: 0x2F, omittingEmptySubsequences: false) {
      let segment = has(3) ? whole.prefix { $0 != 0x3B } : whole
      if segment == [0x2E, 0x2E] {
        _ = segments.popLast()
      } else if segment != [0x2E], !(has(4) && segment.isEmpty) {
        segments.append(segment)
      }
    }
    return [0x2F] + segments.joined(separator: [0x2F])
  }
}
