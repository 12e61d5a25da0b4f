import HTTP
import SealwickWire

/// Turns an upstream's response into the one that the client sees.
struct ClientView: ~Copyable {
  private var options = ByteBuffer()

  var capacity: Int { options.capacity }

  mutating func rewrite(_ head: inout ResponseHead, rules: ResponseRules?, for reply: Reply) {
    let hopByHop = head.fields.connectionOptions(in: &options).slice(upTo: 1024)
    let status = head.status
    head.fields.keep { field in
      switch field.known {
      case .other: !FieldKind.isOurs(field.name) && !hopByHop.lists(field.name)
      case .sealwickAssertion, .sealwickSealed: false
      case .upgrade: status == 101
      case .contentLength: status >= 200 && status != 204
      default: !FieldSet.hopByHop.contains(field.known)
      }
    }
    guard !head.isInterim || status == 101 else { return head.fields.keep { rules?.drops($0.name) != true } }
    reply.finish(&head, rules: rules)
  }

  static func rewrite(trailers: inout Fields, rules: ResponseRules?) {
    trailers.keep { field in
      !FieldKind.isOurs(field.name) && !FieldSet.hopByHop.contains(field.known) && field.known != .contentLength
        && rules?.drops(field.name) != true
    }
  }
}
