import Config
import Glibc
import Net

/// Files and folders that only their owner can read.
enum PrivateFile {
  static func exists(_ path: String) -> Bool {
    var status = stat()
    return lstat(path, &status) == 0
  }

  /// Makes the folder and any missing parents.
  static func makeFolder(_ path: String, mode: mode_t = 0o700) throws(SystemError) {
    var made = path.hasPrefix("/") ? "/" : ""
    for part in path.split(separator: "/") {
      made += part + "/"
      guard mkdir(made, mode) == 0 || errno == EEXIST else { throw SystemError("cannot make the folder \(made)") }
    }
  }

  /// Fails if anything has that name, a dangling link included.
  static func create(_ path: String, _ text: String) throws(SystemError) {
    let descriptor = try SystemError.check("cannot create \(path)") {
      open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
    }
    defer { close(descriptor) }
    guard Console.write(Array(text.utf8), to: descriptor) else {
      let error = SystemError("cannot write \(path)")
      unlink(path)
      throw error
    }
  }

  /// What `parse` makes of a text file. Errors name the file.
  static func read<Value>(_ path: String, _ parse: (String) throws -> Value) throws(Failure) -> Value {
    let text: String
    do { text = try TextFile.read(path) } catch { throw Failure("\(path) \(error)") }
    do { return try parse(text) } catch { throw Failure("\(path): \(error)") }
  }
}
