#if os(Linux)
  import Foundation

  /// Reads what the kernel says about this process.
  struct ProcProbe: IntegrityProbe {
    var isMobileDevice: Bool { false }
    var isTraced: Bool { rows(of: "status").contains { $0.first == "TracerPid:" && $0.last != "0" } }
    var loadedLibraries: [String] { rows(of: "maps").compactMap { $0.count > 5 ? $0[5] : nil } }

    func fileExists(at path: String) -> Bool { FileManager.default.fileExists(atPath: path) }

    func canCreateFile(at path: String) -> Bool {
      let descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
      guard descriptor >= 0 else { return false }
      close(descriptor)
      unlink(path)
      return true
    }

    /// A row holds the local address and port in hex, and the state, in which 0A is LISTEN.
    func isListening(port: UInt16) -> Bool {
      let addresses = ["0100007F", "00000000"].map { $0 + String(format: ":%04X", Int(port)) }
      return rows(of: "net/tcp").contains { $0.count > 3 && addresses.contains($0[1]) && $0[3] == "0A" }
    }

    /// These files report no size, so they are read to their end.
    private func rows(of name: String) -> [[String]] {
      guard let data = try? FileHandle(forReadingAtPath: "/proc/self/" + name)?.readToEnd() else { return [] }
      return data.split(separator: 0x0A).map { line in
        line.split { $0 == 0x20 || $0 == 0x09 }.map { String(decoding: $0, as: UTF8.self) }
      }
    }
  }
#endif
