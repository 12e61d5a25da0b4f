import FoundationEssentials
import Glibc
import SealwickWire

// Runs the target that SEALWICK_FUZZ_TARGET names under libFuzzer, which reads the arguments. With
// SEALWICK_FUZZ_SEEDS, it first writes the target's seeds to that folder. With no target, it lists them.

typealias Arguments = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>

@_silgen_name("LLVMFuzzerRunDriver")
func runDriver(
  _ count: UnsafeMutablePointer<Int32>, _ arguments: UnsafeMutablePointer<Arguments>,
  _ test: @convention(c) (UnsafeRawPointer?, Int) -> Int32
) -> Int32

enum Chosen {
  nonisolated(unsafe) static var target: (any FuzzTarget)?
}

let environment: [String: String] = ProcessInfo.processInfo.environment
guard let name = environment["SEALWICK_FUZZ_TARGET"] else {
  for name in TargetName.allCases { print(name.rawValue) }
  exit(0)
}
guard let target = try TargetName(rawValue: name)?.make() else {
  print("There is no fuzz target called \(name).")
  exit(2)
}
Chosen.target = target
if let folder = environment["SEALWICK_FUZZ_SEEDS"] {
  for (index, seed) in try target.seeds.enumerated() {
    try Data(seed).write(to: URL(filePath: "\(folder)/seed-\(index)"))
  }
}
var (count, arguments) = (CommandLine.argc, CommandLine.unsafeArgv)
exit(
  runDriver(&count, &arguments) { start, count in
    // libFuzzer's copy of the input is already a heap block of its exact size.
    do { _ = try Chosen.target?.run(Bytes(UnsafeRawBufferPointer(start: start, count: count))) } catch {
      fatalError("\(error)")
    }
    return 0
  })
