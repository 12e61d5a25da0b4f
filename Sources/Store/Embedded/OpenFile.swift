import Glibc
import Net

/// A file that closes with its last reference. New files and folders are for their owner alone.
package final class OpenFile: Sendable {
  package let path: String
  package let descriptor: Int32

  package init(_ path: String, _ flags: Int32) throws(SystemError) {
    self.path = path
    descriptor = try SystemError.check("cannot open \(path)") { open(path, flags | O_CLOEXEC, 0o600) }
  }

  /// Takes over a descriptor, such as a socket; `name` appears in errors.
  package init(owning descriptor: Int32, name: String) {
    self.descriptor = descriptor
    path = name
  }

  deinit { close(descriptor) }

  package static func exists(_ path: String) -> Bool { access(path, F_OK) == 0 || errno != ENOENT }

  package func status() throws(SystemError) -> stat {
    var status = stat()
    try SystemError.check("cannot examine \(path)") { fstat(descriptor, &status) }
    return status
  }

  /// What one read gives; empty at the end.
  package func read(upTo limit: Int) throws(SystemError) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: limit)
    let count = try SystemError.check("cannot read \(path)") { Glibc.read(descriptor, &bytes, limit) }
    return Array(bytes[..<count])
  }

  package func write(_ bytes: [UInt8]) throws(SystemError) {
    var rest = bytes[...]
    while !rest.isEmpty {
      let count = try SystemError.check("cannot write \(path)") {
        rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
      }
      rest = rest.dropFirst(count)
    }
  }

  package func synchronize() throws(SystemError) {
    try SystemError.check("cannot flush \(path)") { fsync(descriptor) }
  }

  /// Flushes the file and gives it its final name, so that even a power cut leaves the old contents or the new.
  package func commit(as destination: String) throws(SystemError) {
    try synchronize()
    try SystemError.check("cannot replace \(destination)") { rename(path, destination) }
    try OpenFile(Self.parent(of: destination), O_RDONLY).synchronize()
  }

  package static func replace(_ path: String, with contents: [UInt8]) throws(SystemError) {
    try LockedFolder(parent(of: path)).replace([(path, contents)])
  }

  package static func makeDirectory(_ path: String) throws(SystemError) {
    guard !exists(path) else { return }
    try makeDirectory(parent(of: path))
    guard mkdir(path, 0o700) == 0 || errno == EEXIST else { throw SystemError("cannot create \(path)") }
    try OpenFile(parent(of: path), O_RDONLY).synchronize()
  }

  private static func parent(of path: String) -> String {
    guard let slash = path.lastIndex(of: "/") else { return "." }
    return slash == path.startIndex ? "/" : String(path[..<slash])
  }
}
