import Checks
import Store

extension StoreSettings {
  init(_ top: Section, stateDirectory: String, limits: Limits, routes: [Route], appAttest: AppAttestation?) throws {
    // An address may hold a password, so the value is never shown.
    if let kind = top["store"], try kind.text().lowercased() != "embedded" {
      let isRedis = try kind.text().lowercased().hasPrefix("redis")
      throw kind.error(
        (isRedis ? "a Redis `store` is not built in this version" : "unknown `store`") + "; write `embedded`")
    }
    // The gateway's own endpoints use the default window, whatever the routes say.
    var policy = StorePolicy(widestWindow: SignaturePolicy.defaultWindow)
    for route in routes {
      policy.widestWindow = max(policy.widestWindow, route.signature.window)
      policy.widestMaxAge = max(policy.widestMaxAge, route.signature.maxAge ?? 0)
    }
    if let appAttest { policy.counterWindow = appAttest.settings.counterWindow }
    self.init(
      stateDirectory: stateDirectory, secret: try top["secret"]?.secret(atLeast: Self.minimumSecretLength),
      policy: policy)
    nonceCapacity = limits.nonces
  }
}
