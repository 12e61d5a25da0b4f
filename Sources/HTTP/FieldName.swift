import SealwickWire

/// The field names that the gateway acts on. Each field is classified once, as it is parsed.
@usableFromInline package enum FieldName: UInt8, BitwiseCopyable, CaseIterable, Sendable {
  case other
  case host, connection, keepAlive, proxyConnection, proxyAuthorization, te, trailer, transferEncoding, upgrade,
    http2Settings, expect, contentLength, contentType, contentEncoding, contentDigest, acceptEncoding, authorization,
    cookie, date, etag, ifNoneMatch, cacheControl, idempotencyKey, origin, accessControlRequestMethod, userAgent,
    signature, signatureInput, sealwickAssertion, sealwickSealed, xTimestamp, xNonce, xSignature, xKeyID, xForwardedFor,
    xForwardedProto, xForwardedHost, xRequestID

  /// In lower case; empty for `other`.
  @inline(__always) package var text: Bytes {
    switch self {
    case .other: ""
    case .host: "host"
    case .connection: "connection"
    case .keepAlive: "keep-alive"
    case .proxyConnection: "proxy-connection"
    case .proxyAuthorization: "proxy-authorization"
    case .te: "te"
    case .trailer: "trailer"
    case .transferEncoding: "transfer-encoding"
    case .upgrade: "upgrade"
    case .http2Settings: "http2-settings"
    case .expect: "expect"
    case .contentLength: "content-length"
    case .contentType: "content-type"
    case .contentEncoding: "content-encoding"
    case .contentDigest: "content-digest"
    case .acceptEncoding: "accept-encoding"
    case .authorization: "authorization"
    case .cookie: "cookie"
    case .date: "date"
    case .etag: "etag"
    case .ifNoneMatch: "if-none-match"
    case .cacheControl: "cache-control"
    case .idempotencyKey: "idempotency-key"
    case .origin: "origin"
    case .accessControlRequestMethod: "access-control-request-method"
    case .userAgent: "user-agent"
    case .signature: "signature"
    case .signatureInput: "signature-input"
    case .sealwickAssertion: "sealwick-assertion"
    case .sealwickSealed: "sealwick-sealed"
    case .xTimestamp: "x-timestamp"
    case .xNonce: "x-nonce"
    case .xSignature: "x-signature"
    case .xKeyID: "x-key-id"
    case .xForwardedFor: "x-forwarded-for"
    case .xForwardedProto: "x-forwarded-proto"
    case .xForwardedHost: "x-forwarded-host"
    case .xRequestID: "x-request-id"
    }
  }

  /// Each comparison is with a constant, so it compiles to a few instructions.
  @usableFromInline package init(_ name: Bytes) {
    @inline(__always) func named(_ candidate: FieldName) -> FieldName? {
      candidate.text.equalsIgnoringCase(name) ? candidate : nil
    }
    let found: FieldName? =
      switch name.count {
      case 2: named(.te)
      case 4: named(.host) ?? named(.date) ?? named(.etag)
      case 6: named(.expect) ?? named(.cookie) ?? named(.origin)
      case 7: named(.trailer) ?? named(.upgrade) ?? named(.xNonce)
      case 8: named(.xKeyID)
      case 9: named(.signature)
      case 10: named(.connection) ?? named(.keepAlive) ?? named(.userAgent)
      case 11: named(.xTimestamp) ?? named(.xSignature)
      case 12: named(.contentType) ?? named(.xRequestID)
      case 13: named(.authorization) ?? named(.ifNoneMatch) ?? named(.cacheControl)
      case 14: named(.http2Settings) ?? named(.contentLength) ?? named(.contentDigest)
      case 15:
        named(.acceptEncoding) ?? named(.idempotencyKey) ?? named(.signatureInput) ?? named(.sealwickSealed)
          ?? named(.xForwardedFor)
      case 16: named(.proxyConnection) ?? named(.contentEncoding) ?? named(.xForwardedHost)
      case 17: named(.transferEncoding) ?? named(.xForwardedProto)
      case 18: named(.sealwickAssertion)
      case 19: named(.proxyAuthorization)
      case 29: named(.accessControlRequestMethod)
      default: nil
      }
    self = found ?? .other
  }
}
