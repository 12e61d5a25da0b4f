import Foundation

/// When a stored item or a key can be used. In either case it stays on this device and out of backups.
public struct StorageAccess: Hashable, Sendable {
  let name: String

  /// `kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly`; for a file, `completeUntilFirstUserAuthentication`.
  public static let afterFirstUnlock: StorageAccess = StorageAccess(name: "after-first-unlock")
  /// `kSecAttrAccessibleWhenUnlockedThisDeviceOnly`; for a file, `complete`.
  public static let whenUnlocked: StorageAccess = StorageAccess(name: "when-unlocked")
}

/// Keeps a few small items for one client. Names are short and hold only lower-case letters.
public protocol SecretStorage: Sendable {
  /// Nil only if the item does not exist. One that cannot be read just now must throw, or the client would replace it.
  func read(_ name: String) throws -> Data?
  /// Creates or replaces the item, all or nothing.
  func write(_ data: Data, to name: String, access: StorageAccess) throws
  /// Does nothing if the item does not exist.
  func remove(_ name: String) throws
}
