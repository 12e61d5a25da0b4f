import Foundation
import SealwickCrypto
import SealwickWire
import Testing

@testable import SealwickClient

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

@Suite struct ConsumerTests {
  private let manifest: String = """
    // swift-tools-version: 6.0
    import PackageDescription

    let package = Package(
      name: "App", dependencies: [.package(url: "file://FOLDER/sealwick", from: "1.0.0")],
      targets: [.executableTarget(name: "App", dependencies: [.product(name: "SealwickClient", package: "sealwick")])])
    """

  private let app: String = """
    import Foundation
    import FoundationNetworking
    import SealwickClient

    let gateway = URL(string: CommandLine.arguments[1])!
    var configuration = GatewayClient.Configuration(gateway: gateway)
    configuration.keyAlgorithms = [.mlDSA65, .p256]
    configuration.directory = URL(fileURLWithPath: "data")
    let client = try GatewayClient(configuration)
    var request = URLRequest(url: gateway.appendingPathComponent("v1/payments"))
    request.httpMethod = "POST"
    request.httpBody = Data("{}".utf8)
    print(try await client.data(for: request).1.statusCode)
    """

  /// The dependency has no .deps, so this builds and runs with the system's OpenSSL.
  @Test(.timeLimit(.minutes(10))) func anAppBuildsFromAGitURLAndAVersionTag() async throws {
    try await Rig.run("enrolment: {unattested: open}") { rig in
      let folder = rig.gateway.folder
      try rig.gateway.write(manifest.replacing("FOLDER", with: folder.path), to: "Package.swift")
      try rig.gateway.write(app, to: "main.swift")
      try await Programs.shell(
        """
        unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
        export GIT_CONFIG_GLOBAL=/dev/null
        mkdir -p sealwick app/Sources/App
        cp -R "$1/Package.swift" "$1/Sources" "$1/Tests" sealwick
        git -C sealwick init -q
        git -C sealwick add .
        git -C sealwick -c user.name=Test -c user.email=test@example.com commit -qm Release
        git -C sealwick tag 1.0.0
        mv Package.swift app
        mv main.swift app/Sources/App
        swift build --package-path app --disable-dependency-cache --manifest-cache none --disable-index-store \\
          -debug-info-format none
        """, Programs.checkout.path, in: folder)
      for _ in 0..<2 {
        #expect(try await Programs.shell(#"app/.build/debug/App "$1""#, "\(rig.relay.url)", in: folder) == "200")
      }
      #expect(rig.upstream.requests.count == 2 && rig.relay.count(of: "devices") == 1)
    }
  }
}
