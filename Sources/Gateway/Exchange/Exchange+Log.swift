import HTTP
import SealwickWire
import Telemetry

extension Exchange.Outcome {
  var name: Bytes {
    switch self {
    case .forwarded: "forwarded"
    case .answered: "answered"
    case .refused(let code): code.name
    case .abandoned: "abandoned"
    }
  }
}

extension Exchange {
  private static let loggedPathLimit: Int = 1024

  /// The members of the access log's line. It holds no query, header value or body, where secrets travel.
  func describe(microseconds: Int, in line: inout ByteBuffer) {
    line.append(",\"request_id\":\"")
    writeRequestID(to: &line)
    line.append("\"")
    if let peer, state.client == peer.address {
      peer.addressText.withBytes { line.append(member: "client", $0) }
    } else {
      line.append(member: "client", text: state.client.description)
    }
    line.append(member: "method", request.method.slice(upTo: 32))
    line.append(member: "host", request.authority)
    line.append(member: "path", request.path.slice(upTo: Self.loggedPathLimit))
    line.append(
      member: "protocol", request.version == .http2 ? "HTTP/2" : request.version == .http11 ? "HTTP/1.1" : "HTTP/1.0")
    if let group = peer?.tlsGroup { line.append(member: "tls_group", group.name) }
    line.append(member: "route", text: route.name)
    line.append(member: "status", number: state.status)
    line.append(member: "outcome", state.outcome.name)
    line.append(member: "duration_us", number: microseconds)
    line.append(member: "bytes_in", number: state.body.receivedBytes)
    line.append(member: "bytes_out", number: state.sentBytes)
    if state.hasReachedChecks {
      line.append(member: "verdict", route.verdictText.of(state.verdict))
    }
    if let key {
      key.idBytes.withBytes { line.append(member: "key", $0) }
      if !key.deviceIDBytes.isEmpty { key.deviceIDBytes.withBytes { line.append(member: "device", $0) } }
    }
    if !state.detail.isEmpty { line.append(member: "detail", state.detail) }
    if let upstreamProblem { line.append(member: "upstream_error", text: upstreamProblem) }
  }
}
