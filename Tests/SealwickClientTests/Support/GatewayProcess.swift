import Foundation

/// The real binary, with a plain listener first.
final class GatewayProcess {
  /// The shell ends the gateway when its input closes, so also if the tests crash. It clears up after libfaketime too.
  private static let keeper: String = """
    env "$@" >access.log 2>events.log </dev/null &
    echo $! >pid; read -r _; kill -9 $!; wait; rm -f /dev/shm/faketime_shm_$! /dev/shm/sem.faketime_sem_$!
    """

  let folder: URL
  var settings: String
  var tlsListener: String?
  private(set) var ports: [Int] = []
  private let movesClock: Bool
  private var running: (input: Pipe, ended: DispatchSemaphore)?

  init(folder: URL, settings: String, movesClock: Bool) throws {
    self.folder = folder
    self.settings = settings
    self.movesClock = movesClock
    try setClock(ahead: 0)
  }

  var url: URL { URL(string: "http://127.0.0.1:\(ports[0])")! }

  /// On the same ports as before, if it has run.
  func start() async throws {
    let listeners = ["plain: true", tlsListener].compactMap { $0 }.enumerated().map { index, options in
      "{address: \"127.0.0.1:\(ports.indices.contains(index) ? ports[index] : 0)\", \(options)}"
    }
    try write("listen: [\(listeners.joined(separator: ", "))]\nworkers: 1\n\(settings)\n", to: "sealwick.yaml")
    try write("", to: "events.log")
    let faketime = [
      "LD_PRELOAD=\(movesClock ? try Programs.faketimeLibrary() : "")", "FAKETIME_TIMESTAMP_FILE=\(folder.path)/clock",
      "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_SHARED=/absent /absent",
    ]
    let command = [URL(fileURLWithPath: Programs.gateway).path, "run", "--config", "sealwick.yaml"]
    let process = Programs.process(Self.keeper, faketime + command, in: folder)
    let (input, ended) = (Pipe(), DispatchSemaphore(value: 0))
    process.standardInput = input
    process.standardError = FileHandle.nullDevice
    process.terminationHandler = { _ in ended.signal() }
    try process.run()
    running = (input, ended)
    try await eventually("the gateway to start") {
      let text = try read("events.log")
      if text.hasSuffix("\n"), !text.hasPrefix("{") { throw Programs.Failure(description: text) }
      return try events().contains { $0["event"] as? String == "ready" }
    }
    ports = try events().filter { $0["event"] as? String == "listening" }.compactMap {
      ($0["address"] as? String)?.split(separator: ":").last.flatMap { Int($0) }
    }
  }

  func kill() {
    try? running?.input.fileHandleForWriting.close()
    running?.ended.wait()
    running = nil
  }

  func setClock(ahead seconds: Int) throws { try write("+\(seconds)\n", to: "clock") }

  func write(_ text: String, to name: String) throws {
    try Data(text.utf8).write(to: folder.appendingPathComponent(name), options: .atomic)
  }

  func read(_ name: String) throws -> String {
    try String(contentsOf: folder.appendingPathComponent(name), encoding: .utf8)
  }

  private func events() throws -> [[String: Any]] {
    try read("events.log").split(separator: "\n").compactMap {
      try? JSONSerialization.jsonObject(with: Data($0.utf8)) as? [String: Any]
    }
  }
}
