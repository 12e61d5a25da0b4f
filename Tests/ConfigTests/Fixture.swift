import Config
import Foundation
import SealwickCrypto
import SealwickWire
import Testing

/// A folder with the files that the tests' configurations refer to.
final class Fixture {
  static let secret: [UInt8] = Array(0..<48)
  static let secretText: String = Base64.encode(secret)
  static let listen: String = "listen: [{address: 127.0.0.1:8443, certificate: c.pem, key: k.pem}]"
  static let upstreams: String = "upstreams: {api: 'http://127.0.0.1:8080'}"
  static let routes: String = "routes: [{path: /, upstream: api}]"
  /// Three lines that give routes something to refer to.
  static let credentials: String = """
    keys: [{id: partner, alg: hmac-sha256, secret: '${SECRET}'}, {id: batch, alg: ed25519, public_key: batch.pem}]
    app_attest: {app_ids: [TEAMID1234.com.example.app], categories: [app-store], min_build: 40}
    tokens: {issuer: me, audience: you, jwks: jwks.json}
    """

  let directory: String = NSTemporaryDirectory() + "sealwick-" + UUID().uuidString
  let batchKey: PrivateKey

  init() throws {
    batchKey = try PrivateKey.generate(.ed25519)
    try FileManager.default.createDirectory(atPath: directory, withIntermediateDirectories: true)
    try write("batch.pem", Data(batchKey.publicKey.pem.utf8))
  }

  deinit { try? FileManager.default.removeItem(atPath: directory) }

  func write(_ name: String, _ data: Data) throws { try data.write(to: URL(filePath: directory + "/" + name)) }

  func load(_ data: Data) throws -> Configuration {
    try write("sealwick.yaml", data)
    let environment = ["SECRET": Self.secretText, "EMPTY": "", "LINES": "a\r\nb: c", "YAML": "{a: [${SECRET}"]
    return try Configuration.load(directory + "/sealwick.yaml") { environment[$0] }
  }

  /// `text`, followed by whichever of the three required sections it lacks.
  func load(_ text: String) throws -> Configuration {
    let lacking = [Self.listen, Self.upstreams, Self.routes].filter { line in
      !("\n" + text).contains("\n" + line.prefix { $0 != " " })
    }
    return try load(Data(([text] + lacking).joined(separator: "\n").utf8))
  }

  func route(_ options: String) throws -> Route {
    try load("routes: [{path: /v1, upstream: api, \(options)}]\n" + Self.credentials).routes[0]
  }

  static func expectMistake(
    _ text: String, line: Int = 1, _ words: String, sourceLocation: Testing.SourceLocation = #_sourceLocation
  ) throws {
    let error = try #require(throws: ConfigError.self, sourceLocation: sourceLocation) { try Fixture().load(text) }
    #expect(error.message.contains(words), sourceLocation: sourceLocation)
    #expect(error.location.line == line, sourceLocation: sourceLocation)
  }
}
