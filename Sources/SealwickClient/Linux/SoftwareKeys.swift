#if canImport(SealwickCrypto)
  import Foundation
  import SealwickCrypto
  import SealwickWire

  /// A handle is the private key itself, in PKCS #8.
  struct SoftwareKeys: DeviceKeyProvider {
    /// OpenSSL has ML-DSA only from 3.5, so this tries.
    func supports(_ kind: DeviceKeyKind) -> Bool { !kind.isInHardware && (try? generate(kind)) != nil }

    func generateKey(_ kind: DeviceKeyKind) throws -> (handle: Data, publicKey: Data) {
      let key = try generate(kind)
      return (Data(key.der), Data(key.publicKey.raw))
    }

    func sign(_ message: Data, handle: Data, kind: DeviceKeyKind) throws -> Data {
      Data(try PrivateKey(der: Array(handle)).sign(array: Array(message)))
    }

    private func generate(_ kind: DeviceKeyKind) throws -> PrivateKey {
      guard let algorithm = kind.algorithm.name.withBytes({ SignatureAlgorithm(name: $0) }) else {
        throw CryptoError("unknown algorithm")
      }
      return try PrivateKey.generate(algorithm)
    }
  }
#endif
