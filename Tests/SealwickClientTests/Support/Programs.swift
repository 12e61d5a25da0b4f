import Foundation
import Testing

/// The programs that the tests run.
enum Programs {
  struct Failure: Error, CustomStringConvertible {
    let description: String
  }

  static let checkout: URL = URL(fileURLWithPath: #filePath).appendingPathComponent("../../../..").standardized
  static let gateway: String =
    ProcessInfo.processInfo.environment["SEALWICK_BIN"] ?? Bundle.main.bundleURL.appendingPathComponent("sealwick").path
  static let openssl: String =
    [checkout.path + "/.deps/tools/bin/openssl"].first(where: FileManager.default.fileExists) ?? "openssl"

  static func faketimeLibrary() throws -> String {
    let paths = try FileManager.default.contentsOfDirectory(atPath: "/usr/lib").map {
      "/usr/lib/\($0)/faketime/libfaketimeMT.so.1"
    }
    return try #require(paths.first(where: FileManager.default.fileExists), "run `make test-tools` for libfaketime")
  }

  /// A child inherits the signals that a task's thread blocks, and a shell would then wait for its own children.
  static func process(_ script: String, _ arguments: [String], in folder: URL) -> Process {
    let process = Process()
    process.executableURL = URL(fileURLWithPath: "/usr/bin/env")
    process.arguments = ["--default-signal", "--chdir", folder.path, "sh", "-c", script, "sh"] + arguments
    return process
  }

  /// Runs a shell script with these arguments, and gives its output.
  @discardableResult
  static func shell(_ script: String, _ arguments: String..., in folder: URL) async throws -> String {
    let log = folder.appendingPathComponent("output-\(UUID())")
    try Data().write(to: log)
    let process = self.process("set -e\n" + script, arguments, in: folder)
    process.standardInput = FileHandle.nullDevice
    process.standardOutput = try FileHandle(forWritingTo: log)
    process.standardError = process.standardOutput
    try process.run()
    while process.isRunning { try await Task.sleep(for: .milliseconds(5)) }
    let output = try String(contentsOf: log, encoding: .utf8)
    guard process.terminationStatus == 0 else { throw Failure(description: "\(script) failed:\n\(output)") }
    return output.trimmingCharacters(in: .whitespacesAndNewlines)
  }

  static func withFolder(_ body: (URL) async throws -> Void) async throws {
    let folder = FileManager.default.temporaryDirectory.appendingPathComponent(
      "sealwick-\(UUID().uuidString.prefix(8))")
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
    defer { try? FileManager.default.removeItem(at: folder) }
    try await body(folder)
  }
}

func eventually(_ what: String, _ condition: () async throws -> Bool) async throws {
  for _ in 0..<3000 {
    if try await condition() { return }
    try await Task.sleep(for: .milliseconds(10))
  }
  throw Programs.Failure(description: "gave up waiting for \(what)")
}
