/// Facts about the running system. `IntegrityRules` says what to ask and what the answers mean.
protocol IntegrityProbe: Sendable {
  /// True on an iPhone or iPad itself. False in the simulator, on a Mac (also for an iOS app there) and on Linux.
  var isMobileDevice: Bool { get }
  /// Whether a debugger is attached to this process.
  var isTraced: Bool { get }
  /// The paths of the libraries that are loaded into this process.
  var loadedLibraries: [String] { get }
  /// Whether there is a file, folder or symbolic link at the path.
  func fileExists(at path: String) -> Bool
  /// Tries to create a file, and removes it again.
  func canCreateFile(at path: String) -> Bool
  /// Whether something listens at this TCP port of 127.0.0.1.
  func isListening(port: UInt16) -> Bool
}
