import SealwickWire
import Testing

struct ByteLanesTests {
  @Test func aRunEndsAtEachByteOutsideItsClassAtEachPlace() {
    for length in 1...17 {
      for place in 0..<length {
        for value in UInt8.min...UInt8.max {
          var text = [UInt8](repeating: UInt8(ascii: "z"), count: length)
          text[place] = value
          let ends = text.withBytes { [$0.endOfRun { $0.isAlphanumeric }, $0.endOfRun { $0.isQuotable }] }
          let isAlphanumeric = (48...57).contains(value) || (65...90).contains(value) || (97...122).contains(value)
          let isQuotable = (32...126).contains(value) && value != 34 && value != 92
          guard ends != [isAlphanumeric ? length : place, isQuotable ? length : place] else { continue }
          Issue.record("byte \(value) at \(place) of \(length) gave \(ends)")
        }
      }
    }
  }

  @Test func onlyASCIILettersDifferInCaseAlone() {
    let matching = (UInt8.min...UInt8.max).flatMap { left in
      (left...UInt8.max).dropFirst().filter { right in
        [0x61, left].withBytes { one in [0x41, right].withBytes { one.equalsIgnoringCase($0) } }
      }.map { [left, $0] }
    }
    #expect(matching == (65...90).map { [$0, $0 + 32] })
  }
}
