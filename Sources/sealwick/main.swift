import Glibc

exit(Command.root.dispatch(Array(CommandLine.arguments.dropFirst()), path: Command.root.name))
