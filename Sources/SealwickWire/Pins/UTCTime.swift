/// Whole seconds in UTC, as in `2027-01-24T00:00:00Z`: the one form that every version of Foundation reads and writes.
package enum UTCTime {
  private static let latest: Int = 253_402_300_799

  /// A time outside the years 1970 to 9999 is moved to the nearest one inside.
  package static func text(_ unixSeconds: Int) -> String {
    let (days, second) = min(max(unixSeconds, 0), latest).quotientAndRemainder(dividingBy: 86400)
    var year = 1970 + days / 366
    while firstDay(year: year + 1, month: 1) <= days { year += 1 }
    let month = (1...12).last { firstDay(year: year, month: $0) <= days } ?? 1
    let parts = [month, days - firstDay(year: year, month: month) + 1, second / 3600, second / 60 % 60, second % 60]
    return zip("--T::", parts).reduce("\(year)") { "\($0)\($1.0)\($1.1 / 10)\($1.1 % 10)" } + "Z"
  }

  /// Nil for any other form, and for a date that does not exist.
  package static func seconds(_ text: String) -> Int? {
    let parts = text.withBytes { bytes in
      bytes.count == 20 ? [0..<4, 5..<7, 8..<10, 11..<13, 14..<16, 17..<19].compactMap { bytes.slice($0).decimal } : []
    }
    guard parts.count == 6, (1...12).contains(parts[1]) else { return nil }
    let days = firstDay(year: parts[0], month: parts[1]) + parts[2] - 1
    let seconds = ((days * 24 + parts[3]) * 60 + parts[4]) * 60 + parts[5]
    return self.text(seconds) == text ? seconds : nil
  }

  /// Days from 1970 to the first of this month.
  private static func firstDay(year: Int, month: Int) -> Int {
    func leapDays(through year: Int) -> Int { year / 4 - year / 100 + year / 400 }
    let earlierMonths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30].prefix(month - 1).reduce(0, +)
    return (year - 1970) * 365 + earlierMonths + leapDays(through: month > 2 ? year : year - 1)
      - leapDays(through: 1969)
  }
}
