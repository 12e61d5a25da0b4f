import Addresses
import Checks
import HTTP
import Model
import SealwickWire

/// Proof that a request has passed every check that its route enforces. Only `Admission` can make one, it cannot be
/// copied, and neither the relay nor an endpoint starts without it.
package struct Admitted: ~Copyable {
  package let route: RoutePolicy
  package let verdict: Verdict
  /// The key whose signature is good and no replay.
  package let signer: KeyRecord?
  /// Set if it passed its check.
  package let token: VerifiedToken?
  package let opened: OpenedSeal?
  /// `max_body` is part of the signature's check, so in `monitor` it does not stop a body that streams.
  package let limitsStreamedBody: Bool
  private let certificateName: SubjectName?
  private let platform: Platform?
  private let approval: Approval?
  private let scheme: Facts.Scheme
  /// `Signature` and `Signature-Input` go on to the upstream.
  package let keepsSignature: Bool
  private let isUncheckedPreflight: Bool
  private let hasPassedWithoutStore: Bool
  private let workspace: Workspace?

  init(_ facts: borrowing Facts, token: VerifiedToken?, workspace: Workspace?) {
    route = facts.route
    verdict = facts.verdict
    signer = facts.signer
    self.token = facts.verdict[.token] == .pass ? token : nil
    opened = facts.opened
    limitsStreamedBody = facts.modes.signature != .monitor
    certificateName = facts.certificateName
    platform = facts.route.listsPlatforms ? facts.attestedPlatform : nil
    approval = facts.approval
    scheme = facts.scheme
    keepsSignature = facts.modes.signature < .optional
    isUncheckedPreflight = facts.isUncheckedPreflight
    hasPassedWithoutStore = facts.hasPassedWithoutStore
    self.workspace = workspace
  }

  /// A preflight that the route's `cors` answers. It has met no check, and must go nowhere else.
  package var isPreflightToAnswer: Bool { isUncheckedPreflight && route.answersPreflights }

  /// The body of `POST devices`, which was read to find the key that signed it.
  package var enrolment: EnrolmentRequest? { workspace?.signature.enrolment }

  /// No signature covers trailers, and some servers merge them into the head.
  package var allowsTrailers: Bool { scheme == .none }

  /// Whether a client's field may reach the upstream, as far as the checks are concerned.
  package func allows(_ field: Field, fromTrustedProxy: Bool) -> Bool {
    switch field.known {
    case .other: allowsUnknown(field.name, fromTrustedProxy: fromTrustedProxy)
    // A browser sends none with a preflight, and this one has not been checked.
    case .authorization: !isUncheckedPreflight
    case .signature, .signatureInput: keepsSignature
    case .sealwickAssertion, .sealwickSealed: false
    default: true
    }
  }

  package func covers(_ name: Bytes, inAnyForm: Bool = true) -> Bool {
    scheme == .rfc9421 && workspace?.signature.covers(name, inAnyForm: inAnyForm) == true
  }

  /// Tells the upstream what was found.
  package func addVerdict(to fields: inout Fields) {
    fields.append(name: "Sealwick-Verdict", value: route.verdictText.of(verdict), known: .other)
    if let signer, verdict[.digest] == .pass, !hasPassedWithoutStore {
      signer.withIDs { key, device in
        fields.append(name: "Sealwick-Key", value: key, known: .other)
        if !device.isEmpty { fields.append(name: "Sealwick-Device", value: device, known: .other) }
      }
    }
    if let platform { fields.append(name: "Sealwick-Platform", value: platform.name, known: .other) }
    if let user = token?.userHeader { fields.append(name: "Sealwick-User") { $0.append(array: user) } }
    if let token, route.token.issuers != nil {
      fields.append(name: "Sealwick-Issuer") { $0.append(text: token.issuer ?? TokenSettings.defaultName) }
    }
    if let approval { fields.append(name: StepUpFormat.headerName) { approval.writeEvidence(to: &$0) } }
    if let certificateName { fields.append(name: "Sealwick-Certificate") { $0.append(array: certificateName.text) } }
  }

  private func allowsUnknown(_ name: Bytes, fromTrustedProxy: Bool) -> Bool {
    switch FieldKind(name) {
    case .ours: return false
    case .forwarding: if !fromTrustedProxy || !name.isPlainlySpelled { return false }
    case .methodOverride: if scheme != .none || isUncheckedPreflight, !covers(name) { return false }
    // Also where nothing is signed, since it could name the path of a stricter route.
    case .pathOverride: if !covers(name) { return false }
    case .ordinary: break
    }
    return name.isPlainlySpelled || covers(name) || !isAlias(name)
  }

  /// CGI-style servers read `Content_Type` as `Content-Type`, so it could stand in for a line that was checked.
  private func isAlias(_ name: Bytes) -> Bool {
    name.withPlainSpelling { dashed in
      FieldName(dashed) != .other
        || (scheme != .none && (covers(dashed) || route.signature.cover.contains { $0.elementsEqual(dashed) }))
    }
  }
}
