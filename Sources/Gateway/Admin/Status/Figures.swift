/// Numbers as the status page shows them.
enum Figures {
  /// Rounded down, so that only all of them make 100%.
  static func share(_ part: Int, of whole: Int) -> String {
    guard whole > 0 else { return "–" }
    guard part < whole else { return "100%" }
    guard part > 0 else { return "0%" }
    let tenths = min(999, Int(Double(part) * 1000 / Double(whole)))
    return tenths == 0 ? "<0.1%" : "\(tenths / 10).\(tenths % 10)%"
  }

  static func count(_ number: Int) -> String {
    number < 1000 ? String(number) : count(number / 1000) + "," + String(number % 1000 + 1000).dropFirst()
  }

  static func count(_ number: Int, _ noun: String) -> String { "\(count(number)) \(noun)\(number == 1 ? "" : "s")" }

  static func duration(seconds: Int) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")]
    let (length, name) = units.first { seconds >= 2 * $0.0 } ?? (1, "second")
    return count(max(0, seconds) / length, name)
  }

  /// One bar a step, scaled to the tallest, with the `marked` part of each on top in the class `mark`.
  static func plot(_ bars: [(total: Int, marked: Int)], mark: String, of noun: String) -> HTML {
    let (height, peak) = (40, bars.map(\.total).max() ?? 0)
    func scaled(_ count: Int) -> Int { count <= 0 ? 0 : max(1, Int(Double(count) / Double(peak) * Double(height))) }
    var (plain, marked) = ("", "")
    for (index, bar) in bars.enumerated() where bar.total > 0 {
      let (whole, top) = (scaled(bar.total), scaled(min(bar.marked, bar.total)))
      if whole > top { plain += "M\(index * 4 + 2) \(height)v-\(whole - top)" }
      if top > 0 { marked += "M\(index * 4 + 2) \(height - whole)v\(top)" }
    }
    let label = "At most \(count(peak, noun)) in \(TrafficHistory.stepSeconds) seconds"
    return """
      <svg viewBox="0 0 \(bars.count * 4) \(height)" preserveAspectRatio="none" role="img"><title>\(label)</title>\
      <path class="plain" d="\(plain)"/><path class="\(mark)" d="\(marked)"/></svg>
      """
  }
}
