import Checks
import SealwickCrypto

/// The buffers in which a request's signature and digest are judged. An exchange holds one only until it forwards, so
/// a few that stay in the processor's cache serve any number of requests that wait for their upstream.
final class SignatureWorkspace {
  var signature = SignatureCheck()
  var xSignature = XSignatureCheck()
  var digest = ContentDigestCheck()
  var bodyHasher = SHA256()
}
