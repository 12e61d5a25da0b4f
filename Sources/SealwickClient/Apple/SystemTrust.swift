#if canImport(Security)
  import Foundation
  import Security

  struct SystemTrust: TrustEvaluator {
    func evaluate(_ challenge: URLAuthenticationChallenge) -> ServerTrust? {
      let space = challenge.protectionSpace
      guard space.authenticationMethod == NSURLAuthenticationMethodServerTrust, let trust = space.serverTrust else {
        return nil
      }
      // URLSession has set the policies, with the host's name. The evaluation builds the path that is copied next.
      let isValid = SecTrustEvaluateWithError(trust, nil)
      let chain = SecTrustCopyCertificateChain(trust) as? [SecCertificate] ?? []
      return ServerTrust(
        isValid: isValid, chain: chain.map { SecCertificateCopyData($0) as Data },
        credential: URLCredential(trust: trust))
    }
  }
#endif
