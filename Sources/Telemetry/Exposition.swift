/// Builds a page in the Prometheus text format, version 0.0.4.
package struct Exposition {
  package enum Kind: String { case counter, gauge, histogram }
  package typealias Labels = [(name: String, value: String)]

  package private(set) var text: String = ""
  private var family: String = ""

  package init() {}

  /// Starts a metric; the samples that follow belong to it.
  package mutating func begin(_ name: String, _ kind: Kind, help: String) {
    family = name
    text += "# HELP \(name) \(help)\n# TYPE \(name) \(kind.rawValue)\n"
  }

  package mutating func sample(_ value: some Numeric, _ labels: Labels = []) { line("", labels, "\(value)") }

  /// A metric with one sample and no labels.
  package mutating func single(_ name: String, _ kind: Kind, _ value: some Numeric, help: String) {
    begin(name, kind, help: help)
    sample(value)
  }

  /// The sum of several threads' histograms of one scale.
  package mutating func sample(merging parts: [Histogram], _ labels: Labels = []) {
    guard let scale = parts.first?.scale else { return }
    func total(_ cell: Int) -> Int { parts.reduce(0) { $0 &+ $1.cells[cell] } }
    let bounds = scale.bounds.map { $0 % scale.unit == 0 ? "\($0 / scale.unit)" : "\(Double($0) / Double(scale.unit))" }
    var count = 0
    for (cell, bound) in (bounds + ["+Inf"]).enumerated() {
      count += total(cell)
      line("_bucket", labels + [("le", bound)], "\(count)")
    }
    line("_sum", labels, "\(Double(total(bounds.count + 1)) / Double(scale.unit))")
    line("_count", labels, "\(count)")
  }

  private mutating func line(_ suffix: String, _ labels: Labels, _ value: String) {
    let pairs = labels.map { "\($0.name)=\"\(Self.escaped($0.value))\"" }.joined(separator: ",")
    text += "\(family)\(suffix)\(labels.isEmpty ? "" : "{\(pairs)}") \(value)\n"
  }

  private static func escaped(_ value: String) -> String {
    value.unicodeScalars.map { $0 == "\n" ? "\\n" : $0 == "\\" || $0 == "\"" ? "\\\($0)" : String($0) }.joined()
  }
}
