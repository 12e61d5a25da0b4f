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
  // Unless the binary names libstdc++ itself, Swift's runtime loads the system's, which is too old for those libraries.
  let linkerFlags = ["-L\(libraries)/lib", "-Xlinker", "-rpath", "-Xlinker", "\(libraries)/lib", "-lstdc++"]
  let searchPath: [LinkerSetting] = hasOwnLibraries ? [.unsafeFlags(linkerFlags)] : []

  func module(_ name: String, _ dependencies: [Target.Dependency], exclude: [String] = [], resources: [Resource] = [])
    -> Target
  {
    .target(
      name: name, dependencies: dependencies, exclude: exclude, resources: resources, swiftSettings: headers,
      linkerSettings: searchPath)
  }

  func tests(_ name: String, _ more: [Target.Dependency]) -> Target {
    .testTarget(
      name: name + "Tests", dependencies: [.target(name: name), "TestSupport"] + more, swiftSettings: headers)
  }

  products.append(.executable(name: "sealwick", targets: ["sealwick"]))
  targets += ["CCrypto", "CCurl", "CSSL", "CHiredis", "CLinux", "CNghttp2", "CSQLite", "CYAML"].map {
    .systemLibrary(name: $0)
  }
  // From the bottom up, as in docs/architecture.md. Each lists every module that it imports.
  let wire: Target.Dependency = "SealwickWire"
  let crypto: Target.Dependency = "SealwickCrypto"
  targets += [
    module("SealwickCrypto", [wire, "CCrypto"]),
    module("SealwickClient", [wire, crypto], exclude: ["PrivacyInfo.xcprivacy"]),
    module("Addresses", [wire]),
    module("Net", [wire, crypto, "Addresses", "CSSL", "CLinux"]),
    module("Outbound", [wire, crypto, "Addresses", "Net", "CCurl", "CSSL"]),
    module("Telemetry", [wire]),
    module("HTTP", [wire, "CLinux", "CNghttp2"]),
    module("Tracing", [wire, "Net", "Outbound", "Telemetry", "HTTP"]),
    module("Checks", [wire, crypto, "Addresses", "HTTP"]),
    module("Model", [wire, crypto, "Addresses", "Checks"]),
    module(
      "Store", [wire, crypto, "Addresses", "Net", "Telemetry", "Checks", "Model", "CHiredis", "CLinux", "CSQLite"],
      resources: [.embedInCode("Redis/Lua")]),
    module("Admission", [wire, crypto, "Addresses", "HTTP", "Checks", "Model"]),
    module("Config", [wire, crypto, "Addresses", "Net", "Checks", "Model", "Admission", "CYAML"]),
    module("Census", [wire, "Checks", "Model", "Admission"]),
    module("Credentials", ["Addresses", "Net", "Config"]),
    module("ACME", [wire, crypto, "Net", "Outbound", "Telemetry", "Store", "Config", "Credentials"]),
    module("Pins", [wire, crypto, "Net", "Telemetry", "Store", "Config", "Credentials", "ACME"]),
    module(
      "Proxy",
      [
        wire, crypto, "Addresses", "Net", "Telemetry", "HTTP", "Checks", "Model", "Admission", "Config", "Credentials",
        "CLinux",
      ]),
    module(
      "Gateway",
      [
        wire, crypto, "Addresses", "Net", "Outbound", "Telemetry", "HTTP", "Checks", "Model", "Store", "Config",
        "Admission", "Census", "Credentials", "ACME", "Pins", "Proxy", "Tracing", "CLinux",
      ], resources: [.embedInCode("Manage/openapi.json")]),
    .executableTarget(
      name: "sealwick",
      dependencies: [
        wire, crypto, "Addresses", "Net", "Outbound", "Telemetry", "Checks", "Model", "Store", "Config", "Pins",
        "Gateway", "CLinux", "CYAML",
      ], swiftSettings: headers),
    .target(name: "TestSupport", dependencies: [wire], path: "Tests/Support"),
    tests("SealwickWire", []),
    tests("SealwickCrypto", [wire, "CCrypto"]),
    tests("SealwickClient", [wire, crypto, "Checks", "sealwick", "CSSL"]),
    tests("Addresses", [wire]),
    tests("Net", [wire, "Addresses", "CSSL"]),
    tests("Telemetry", [wire]),
    tests("HTTP", [wire]),
    tests("Tracing", [wire, "HTTP"]),
    tests("Checks", [wire, crypto, "Addresses", "HTTP"]),
    tests("Admission", [wire, crypto, "Addresses", "HTTP", "Checks", "Model"]),
    tests("Census", [wire, "Addresses", "Checks", "Model", "Admission"]),
    tests("Store", [wire, crypto, "Addresses", "Net", "Checks", "Model"]),
    tests("Config", [wire, crypto, "Addresses", "Net", "HTTP", "Checks", "Model", "Admission"]),
    tests("ACME", [wire, crypto]),
    tests("sealwick", [wire, crypto, "Addresses", "Net", "Model", "Store", "Pins", "Gateway"]),
  ]
  // The fuzz targets are property tests, except under `make fuzz`, which links them with libFuzzer.
  let fuzzed: [Target.Dependency] = [wire, crypto, "Addresses", "Net", "HTTP", "Checks", "Model", "Store", "Config"]
  targets.append(
    Context.environment["SEALWICK_FUZZ"] == nil
      ? .testTarget(
        name: "FuzzTests", dependencies: fuzzed, path: "Tests/Fuzz", exclude: ["Driver"], swiftSettings: headers)
      : .executableTarget(
        name: "fuzz", dependencies: fuzzed, path: "Tests/Fuzz", exclude: ["Properties", "Driver/run.sh"],
        swiftSettings: headers))
  // `SEALWICK_TESTS=Store swift test` builds only that module's tests.
  if let only = Context.environment["SEALWICK_TESTS"] { targets.removeAll { $0.isTest && $0.name != only + "Tests" } }
#else
  targets += [
    .target(name: "SealwickClient", dependencies: ["SealwickWire"], resources: [.copy("PrivacyInfo.xcprivacy")]),
    .testTarget(name: "SealwickClientAppleTests", dependencies: ["SealwickClient", "SealwickWire"]),
  ]
#endif

let package = Package(
  name: "Sealwick", platforms: [.iOS(.v16), .macOS(.v13)], products: products, targets: targets)
