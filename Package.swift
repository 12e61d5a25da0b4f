// swift-tools-version: 6.2
import Foundation
import PackageDescription

var products: [Product] = [.library(name: "SealwickClient", targets: ["SealwickClient"])]
var targets: [Target] = [
  .target(name: "SealwickWire")
]

#if os(Linux)
  // Where the system's OpenSSL is older than 3.5, `make` puts the C libraries into .deps. Without the rpath the
  // binary would load the system's libssl, which has the same soname.
  let libraries = Context.packageDirectory + "/.deps/libraries"
  let hasOwnLibraries = FileManager.default.fileExists(atPath: libraries)
  let headers: [SwiftSetting] = hasOwnLibraries ? [.unsafeFlags(["-Xcc", "-I\(libraries)/include"])] : []
  let searchPath: [LinkerSetting] =
    hasOwnLibraries ? [.unsafeFlags(["-L\(libraries)/lib", "-Xlinker", "-rpath", "-Xlinker", "\(libraries)/lib"])] : []

  func module(_ name: String, _ dependencies: [Target.Dependency], exclude: [String] = []) -> Target {
    .target(
      name: name, dependencies: dependencies, exclude: exclude, swiftSettings: headers, linkerSettings: searchPath)
  }

  func tests(_ name: String, _ more: [Target.Dependency] = []) -> Target {
    .testTarget(
      name: name + "Tests", dependencies: [.target(name: name), "TestSupport"] + more, swiftSettings: headers)
  }

  products.append(.executable(name: "sealwick", targets: ["sealwick"]))
  targets += ["CCrypto", "CSSL", "CHiredis", "CLinux", "CNghttp2", "CSQLite", "CYAML"].map { .systemLibrary(name: $0) }
  targets += [
    module("SealwickCrypto", ["SealwickWire", "CCrypto"]),
    module("SealwickClient", ["SealwickWire", "SealwickCrypto"], exclude: ["PrivacyInfo.xcprivacy"]),
    module("Net", ["SealwickCrypto", "CSSL", "CLinux"]),
    module("Telemetry", ["SealwickWire"]),
    module("HTTP", ["SealwickWire", "CNghttp2"]),
    module("Checks", ["HTTP", "SealwickCrypto"]),
    module("Store", ["Checks", "Net", "Telemetry", "CHiredis", "CSQLite"]),
    module("Config", ["Store", "CYAML"]),
    module("Gateway", ["Config"]),
    .executableTarget(name: "sealwick", dependencies: ["Gateway"], swiftSettings: headers),
    .target(name: "TestSupport", dependencies: ["SealwickWire"], path: "Tests/Support"),
    tests("Config"),
    tests("sealwick"),
    tests("SealwickWire"),
    tests("SealwickCrypto"),
    tests("SealwickClient", ["Checks", "sealwick"]),
    tests("Checks"),
    tests("HTTP"),
    tests("Net"),
    tests("Telemetry"),
    tests("Store"),
  ]
  // The fuzz targets are property tests, except under `make fuzz`, which links them with libFuzzer.
  targets.append(
    Context.environment["SEALWICK_FUZZ"] == nil
      ? .testTarget(
        name: "FuzzTests", dependencies: ["Config"], path: "Tests/Fuzz", exclude: ["Driver"], swiftSettings: headers)
      : .executableTarget(
        name: "fuzz", dependencies: ["Config"], path: "Tests/Fuzz", exclude: ["Properties", "Driver/run.sh"],
        swiftSettings: headers))
#else
  targets.append(
    .target(name: "SealwickClient", dependencies: ["SealwickWire"], resources: [.copy("PrivacyInfo.xcprivacy")]))
#endif

let package = Package(
  name: "Sealwick", platforms: [.iOS(.v16), .macOS(.v13)], products: products, targets: targets)
