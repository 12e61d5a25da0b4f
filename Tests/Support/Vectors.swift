import Foundation

/// Public test data, which lives outside the project: in `SEALWICK_VECTORS`, or in `../shared/vectors`.
package enum Vectors {
  private static let environment = ProcessInfo.processInfo.environment

  package static let folder: URL =
    environment["SEALWICK_VECTORS"].map { URL(fileURLWithPath: $0) }
    ?? URL(fileURLWithPath: #filePath).appendingPathComponent("../../../../shared/vectors").standardized

  /// For `.enabled(if:)`. Under `CI=true` the tests run even without the folder, and so fail.
  package static let areExpected: Bool =
    FileManager.default.fileExists(atPath: folder.path) || environment["CI"] == "true"

  package static func data(_ path: String) throws -> Data { try Data(contentsOf: folder.appendingPathComponent(path)) }

  package static func names(in subfolder: String) throws -> [String] {
    try FileManager.default.contentsOfDirectory(atPath: folder.appendingPathComponent(subfolder).path).sorted()
  }
}
