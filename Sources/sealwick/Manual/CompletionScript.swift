/// Completion scripts for the command table.
enum CompletionScript {
  static func bash(_ root: Command) -> String {
    let places = CommandPlace.all(from: root)
    let values = ValueKind.allCases.compactMap { kind -> String? in
      let patterns = places.flatMap { place in
        place.options.filter { $0.value.map(ValueKind.init) == kind }.flatMap(\.spellings).map { place.path + " " + $0 }
      }
      return patterns.isEmpty ? nil : "    \(alternatives(patterns))) \(bashAction(kind)); return ;;"
    }
    let offers = places.map { place in
      let options = place.options.map { "--" + $0.name }.joined(separator: " ")
      let commands = place.command.subcommands.map(\.name).joined(separator: " ")
      let rest = commands.isEmpty ? "[[ $current == -* ]] || \(bashAction(place.operandKind))" : "words='\(commands)'"
      return "    \(place.path.quotedForShell)) options='\(options)'; \(rest) ;;"
    }
    return """
      # shellcheck shell=bash
      _\(root.name)() {
        local current=$2 previous=$3 path=\(root.name) options='' words='' word
        for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
          case "$path $word" in
          \(alternatives(places.dropFirst().map(\.path)))) path+=" $word" ;;
          esac
        done
        # Bash splits --name=value at the equals sign.
        [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
        COMPREPLY=()
        case "$path $previous" in
      \(values.joined(separator: "\n"))
        esac
        case $path in
      \(offers.joined(separator: "\n"))
        esac
        [[ $current != -* ]] || words=$options
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
      }
      complete -F _\(root.name) \(root.name)
      """
  }

  static func zsh(_ root: Command) -> String {
    // The file is the body of the function when compinit loads it, and only defines it when it is sourced.
    let ending = """
      if [[ $funcstack[1] == _\(root.name) ]]; then _\(root.name) "$@"; else compdef _\(root.name) \(root.name); fi
      """
    return (["#compdef " + root.name] + CommandPlace.all(from: root).map(zshFunction) + [ending])
      .joined(separator: "\n\n")
  }

  static func fish(_ root: Command) -> String {
    let places = CommandPlace.all(from: root)
    var lines = [
      """
      function __\(root.name)_at
          set -l path \(root.name)
          for word in (commandline -opc)[2..-1]
              if contains -- "$path $word" \(places.dropFirst().map { fishQuoted($0.path) }.joined(separator: " "))
                  set path "$path $word"
              end
          end
          test "$path" = "$argv"
      end

      complete -c \(root.name) -f
      """
    ]
    let folders = "-a '(__fish_complete_directories)'"
    for place in places {
      let start = "complete -c \(root.name) -n '__\(root.name)_at \(place.path)'"
      lines += place.command.subcommands.map { "\(start) -a \($0.name) -d \(fishQuoted($0.summary))" }
      for option in place.options {
        let value =
          switch option.value.map(ValueKind.init) {
          case .file: " -rF"
          case .folder: " -x " + folders
          case .text: " -x"
          case nil: ""
          }
        let short = option.short.map { " -s \($0)" } ?? ""
        lines.append("\(start)\(short) -l \(option.name)\(value) -d \(fishQuoted(option.summary))")
      }
      if place.operandKind != .text { lines.append(start + " " + (place.operandKind == .file ? "-F" : folders)) }
    }
    return lines.joined(separator: "\n")
  }

  private static func alternatives(_ patterns: [String]) -> String {
    patterns.map(\.quotedForShell).joined(separator: " | ")
  }

  private static func bashAction(_ kind: ValueKind) -> String {
    switch kind {
    case .file: "compopt -o default"
    case .folder: "compopt -o dirnames"
    case .text: "true"
    }
  }

  private static func zshFunction(_ place: CommandPlace) -> String {
    let name = "_" + place.words.joined(separator: "_")
    var specs = place.options.flatMap { option in
      option.spellings.map { spelling in
        let exclusion = option.isRepeatable ? "*" : "(\(option.spellings.joined(separator: " ")))"
        let joint = option.value == nil ? "" : spelling.hasPrefix("--") ? "=" : "+"
        return "\(exclusion)\(spelling)\(joint)[\(zshEscaped(option.summary))]" + (option.value.map(zshValue) ?? "")
      }
    }
    specs += place.command.operands.map { ($0.isRequired ? "" : ":") + zshValue($0.name) }
    let arguments = specs.map { " \\\n    " + $0.quotedForShell }.joined()
    guard !place.command.subcommands.isEmpty else { return "\(name)() {\n  _arguments -s -S\(arguments)\n}" }
    let commands = place.command.subcommands.map { "    " + "\($0.name):\($0.summary)".quotedForShell }
    return """
      \(name)() {
        local curcontext=$curcontext state state_descr line
        local -A opt_args
        local -a subcommands=(
      \(commands.joined(separator: "\n"))
        )
        _arguments -C\(arguments) ':command:->command' '*::argument:->argument' && return
        case $state in
          command) _describe command subcommands ;;
          argument) (( $+functions[\(name)_$words[1]] )) && \(name)_$words[1] ;;
        esac
      }
      """
  }

  private static func zshValue(_ placeholder: String) -> String {
    let action =
      switch ValueKind(placeholder) {
      case .file: "_files"
      case .folder: "_files -/"
      case .text: " "
      }
    return ":\(zshEscaped(placeholder)):\(action)"
  }

  private static func zshEscaped(_ text: String) -> String {
    text.map { #"\[]:"#.contains($0) ? "\\\($0)" : String($0) }.joined()
  }

  private static func fishQuoted(_ text: String) -> String {
    "'" + text.replacing(#"\"#, with: #"\\"#).replacing("'", with: #"\'"#) + "'"
  }
}
