import SealwickCrypto
import SealwickWire

/// What an attestation said of the app, which is the same for many devices.
package final class AttestedApp: Equatable, Sendable {
  package let id: String
  package let environment: AttestEnvironment
  package let extensions: AppExtensions?
  /// SHA-256 of the test root's SubjectPublicKeyInfo, if that root vouched for the key instead of Apple's.
  package let testRoot: Digest256?
  let idHash: Digest256

  init(id: String, environment: AttestEnvironment, extensions: AppExtensions?, testRoot: Digest256?) {
    self.id = id
    self.environment = environment
    self.extensions = extensions
    self.testRoot = testRoot
    idHash = SHA256.hash(text: id)
  }

  package static func == (left: AttestedApp, right: AttestedApp) -> Bool {
    left.idHash == right.idHash && left.environment == right.environment && left.extensions == right.extensions
      && left.testRoot == right.testRoot
  }

  /// The check of `level: device`. The rules meet the build that enrolled, which may since have been updated.
  package func judge(settings: AppAttestSettings, rules: AppRules) throws(Refusal) {
    try checkStillTrusted(by: settings)
    try rules.judge(extensions)
  }

  /// Taking an app, an environment or a test root out of the settings also shuts out the devices that it let in.
  package func checkStillTrusted(by settings: AppAttestSettings) throws(Refusal) {
    guard testRoot == nil || testRoot == settings.testRootID else {
      throw Refusal(.deviceUnattested, "The device was attested under a test root that is not trusted here.")
    }
    guard settings.appIDHashes.contains(idHash), settings.environment.allows(environment) else {
      throw Refusal(.appNotAllowed, "The device was attested for an app ID or environment that is not allowed here.")
    }
  }
}
