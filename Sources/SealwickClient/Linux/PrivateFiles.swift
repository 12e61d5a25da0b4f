#if os(Linux)
  import Foundation

  /// One file for each item, which only this user can read. Linux has no protection classes.
  struct PrivateFiles: SecretStorage {
    let directory: URL

    func read(_ name: String) throws -> Data? {
      do { return try Data(contentsOf: directory.appendingPathComponent(name)) } catch CocoaError.fileReadNoSuchFile {
        return nil
      }
    }

    func write(_ data: Data, to name: String, access: StorageAccess) throws {
      try FileManager.default.createDirectory(
        at: directory, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
      let path = directory.appendingPathComponent(name).path
      let draft = "\(path).\(randomText(bytes: 6))"
      let descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
      guard descriptor >= 0 else { throw lastError }
      defer { unlink(draft) }
      let file = FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
      try file.write(contentsOf: data)
      try file.synchronize()
      guard rename(draft, path) == 0 else { throw lastError }
    }

    func remove(_ name: String) throws {
      let path = directory.appendingPathComponent(name).path
      guard unlink(path) == 0 || errno == ENOENT else { throw lastError }
    }

    private var lastError: POSIXError { POSIXError(POSIXErrorCode(rawValue: errno) ?? .EIO) }
  }
#endif
