/// What libyaml reported, turned into the likely cause. The line is never quoted, since it may hold a secret.
struct SyntaxProblem {
  let problem: String
  let context: String
  /// From 0, like `contextLine`.
  let line: Int
  let contextLine: Int
  let lines: [Substring]

  var explanation: (line: Int, message: String) {
    let text = lines.indices.contains(line) ? lines[line] : ""
    if problem.contains("control characters") {
      return (line, "this line has a control character; delete it, or type the line again")
    }
    if context.contains("quoted scalar") {
      if problem.contains("escape") || problem.contains("hexdecimal") {
        return (line, "a backslash in double quotes starts an escape; use single quotes, or write \\\\")
      }
      return (contextLine, "a quote that opens on this line is never closed; add the closing quote")
    }
    if problem.contains("tab") || (!context.contains("flow") && text.prefix(while: \.isWhitespace).contains("\t")) {
      return (line, "this line is indented with a tab, which YAML does not allow; use spaces")
    }
    if let found = pastedDebris { return found }
    if context.contains("simple key") {
      return (contextLine, "this line is not a setting; write `name: value`, with a space after the colon")
    }
    if context.contains("alias") { return (line, "a value that starts with * needs quotes") }
    if text.contains("${"), context.contains("flow") {
      return (line, "inside { } or [ ], a value with ${…} needs quotes, as in \"${NAME}\"")
    }
    if text.contains("]:") { return (line, "an IPv6 address needs quotes, as in \"[::1]:8443\"") }
    if context.contains("flow") {
      let advice = "look for a missing comma or closing bracket, or a value that needs quotes"
      return (contextLine, "the list or mapping that starts here is broken (\(problem)); \(advice)")
    }
    if problem.contains("mapping values") {
      return (line, "unexpected colon; check the indentation here and on the line before, or put the value in quotes")
    }
    if context.contains("block") {
      return (line, "this line does not fit (\(problem)); indent it like its neighbours, and check its quotes")
    }
    return (line, "this is not valid YAML (\(problem)); a value that starts with punctuation needs quotes")
  }

  /// What comes along from web pages, editors and merges. libyaml often stumbles only some lines later.
  private var pastedDebris: (line: Int, message: String)? {
    for (number, text) in lines.prefix(line + 1).enumerated() {
      let indent = text.prefix(while: \.isWhitespace)
      if indent.contains("\u{A0}") || text.contains(":\u{A0}") || text.contains("-\u{A0}") {
        return (number, "this line has a no-break space, as web pages use; type an ordinary space in its place")
      }
      if text.hasPrefix("<<<<<<<") { return (number, "this is a merge conflict marker; resolve the conflict") }
      if text.hasPrefix("```") { return (number, "this is a Markdown fence; delete the lines with ```") }
      if text.dropFirst(indent.count).hasPrefix("//") { return (number, "a comment starts with #, not //") }
    }
    return nil
  }
}
