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
  package var text: Bytes {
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

  @usableFromInline package init(_ name: Bytes) {
    self = .other
    guard name.count >= 2 else { return }
    var slot = Self.slot(for: name)
    let table = Self.table
    while case let candidate = table[slot], candidate != .other {
      if candidate.text.equalsIgnoringCase(name) {
        self = candidate
        return
      }
      slot = (slot + 1) & 255
    }
  }

  private static func slot(for name: Bytes) -> Int {
    (name.count &* 29 &+ Int(name[0] | 0x20) &* 7 &+ Int(name[name.count - 1] | 0x20)) & 255
  }

  private static let table: [FieldName] = {
    var table = [FieldName](repeating: .other, count: 256)
    for name in allCases where name != .other {
      var slot = slot(for: name.text)
      while table[slot] != .other { slot = (slot + 1) & 255 }
      table[slot] = name
    }
    return table
  }()
}
