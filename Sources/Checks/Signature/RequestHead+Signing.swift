import HTTP
import SealwickWire

extension RequestHead: SignableRequest {
  package func forEachLine(named name: Bytes, _ body: (Bytes) -> Void) {
    let known = FieldName(name)
    // HTTP/2 has no Host line, and the base must not depend on the version.
    if known == .host { return body(authority) }
    guard known == .other else { return forEachLine(known, body) }
    for index in fields.indices {
      let field = fields[index]
      if field.name.equalsIgnoringCase(name) { body(field.value) }
    }
  }

  func forEachLine(_ name: FieldName, _ body: (Bytes) -> Void) {
    guard fields.has(name) else { return }
    for index in fields.indices {
      let field = fields[index]
      guard field.known == name else { continue }
      body(field.value)
      if !fields.isRepeated(name) { return }
    }
  }
}

extension SignaturePolicy {
  /// Which of the route's schemes the request uses; nil if it is unsigned as far as this route is concerned.
  package func scheme(of head: borrowing RequestHead) -> Scheme? {
    if acceptsRFC9421, head.fields.has(.signatureInput) { return .rfc9421 }
    if acceptsXSignature, head.fields.has(.xSignature) { return .xSignature }
    return acceptsRFC9421 && head.fields.has(.signature) ? .rfc9421 : nil
  }
}
