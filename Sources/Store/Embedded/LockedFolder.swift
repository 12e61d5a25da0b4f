import Glibc
import Net

/// The right to replace a folder's files. Two processes, as in an upgrade, would otherwise write the same draft.
package struct LockedFolder: ~Copyable {
  private let folder: OpenFile

  /// Waits for any other holder, also one in this process.
  package init(_ path: String) throws(SystemError) {
    let folder = try OpenFile(path, O_RDONLY | O_DIRECTORY)
    try SystemError.check("cannot lock \(path)") { flock(folder.descriptor, LOCK_EX) }
    self.folder = folder
  }

  deinit { flock(folder.descriptor, LOCK_UN) }

  /// Each path is in this folder. Even after a power cut, a file has its old contents or its new. None is replaced
  /// until all are on disk.
  package func replace(_ files: [(path: String, contents: [UInt8])], isPublic: Bool = false) throws(SystemError) {
    for (path, contents) in files {
      // A draft that is left over may be a link, or have other permissions.
      unlink(path + ".new")
      let draft = try OpenFile(path + ".new", O_WRONLY | O_CREAT | O_EXCL)
      try draft.write(contents)
      if isPublic { fchmod(draft.descriptor, 0o644) }
      try draft.synchronize()
    }
    for (path, _) in files { try SystemError.check("cannot replace \(path)") { rename(path + ".new", path) } }
    try folder.synchronize()
  }
}
