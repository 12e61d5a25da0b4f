import Checks
import FoundationEssentials

/// A device's current App Attest key, and what its attestation said.
package struct StoredAttestation: Codable, Equatable, Sendable {
  /// Apple's key ID, in base64.
  package let keyID: String
  let publicKey: Data
  package let appID: String
  package let environment: String
}

package typealias AttestedKey = StoredAttestation
