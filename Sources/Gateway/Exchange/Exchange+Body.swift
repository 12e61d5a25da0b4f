import Checks
import HTTP
import SealwickWire

extension Exchange {
  struct BodyProgress {
    enum Purpose {
      /// The signature cannot be judged without it.
      case signature
      case digest
    }

    var purpose: Purpose?
    var hasEnded = false
    var receivedBytes = 0
    var hasAskedFor = false
    var deadline = 0
    /// The most that is held.
    var limit = 0
  }

  /// The last check. A body that no signature vouches for is not held, so it streams, unless it is a report.
  func checkBody() {
    if state.verdict[.signature] != .pass, route.endpoint != .report {
      deliver()
    } else if state.body.purpose == nil {
      collectBody(for: .digest)
    } else {
      judgeDigest()
    }
  }

  func collectBody(for purpose: BodyProgress.Purpose) {
    state.body.purpose = purpose
    takeWorkspace()
    workspace.digest.begin(request)
    if state.scheme == .xSignature { workspace.bodyHasher.reset() }
    if state.body.hasEnded { return bodyCollected() }
    state.body.limit = route.checkedBodyLimit
    if route.endpoint != nil { body.keepInMemory(upTo: route.checkedBodyLimit) }
    if request.fields.has(.sealwickSealed) { prepareForSealedBody() }
    if case .exactly(let length) = request.bodyLength, length > state.body.limit { return bodyIsTooLarge() }
    if purpose == .digest, let obstacle = workspace.digest.obstacle { return cannotCheckBody(obstacle) }
    state.wait = .body
    state.body.deadline = now.uptimeMilliseconds + plan.limits.bodyDeadline.milliseconds
    askForBody()
    awaitMoreBody()
  }

  /// A client that waits for 100 Continue gets it only now, when its head has passed.
  func askForBody() {
    if !state.body.hasAskedFor, request.fields.list(.expect, contains: "100-continue") || state.relay.expectsContinue {
      response.reset(status: 100)
      downstream?.send(response)
    }
    state.body.hasAskedFor = true
    downstream?.resumeBody()
  }

  private func awaitMoreBody() {
    let left = state.body.deadline - now.uptimeMilliseconds
    timer.start(milliseconds: min(plan.limits.bodyTimeout.milliseconds, left), for: self)
  }

  func bodyArrived(_ content: Bytes) {
    state.body.receivedBytes += content.count
    guard state.wait == .body else { return relay(content) }
    body.append(content)
    if state.scheme == .rfc9421, !workspace.signature.coversContentDigest { return bodyIsUncovered() }
    if body.count > state.body.limit { return bodyIsTooLarge() }
    workspace.digest.update(content)
    if state.scheme == .xSignature { workspace.bodyHasher.update(content) }
    advanceBody()
  }

  func bodyEnded() {
    state.body.hasEnded = true
    if state.wait == .body { advanceBody() } else { sendBody() }
  }

  /// The framing is wrong, or the client has stalled.
  func bodyBroke(_ refusal: Refusal) {
    if state.wait == .body { releaseClaim() }
    refuse(state.body.hasEnded ? .noRoomForBody : refusal)
  }

  func bodyTimedOut() {
    // The deadline limits how long a body is held, so `monitor` stops holding it instead.
    if now.uptimeMilliseconds >= state.body.deadline { cannotCheckBody(.slowBody) } else { bodyBroke(.slowBody) }
  }

  private func advanceBody() {
    watchDisk()
    if body.isOutOfRoom { return cannotCheckBody(.noRoomForBody) }
    if state.body.hasEnded, !body.isWaitingForDisk { return bodyCollected() }
    if body.isCongested { downstream?.pauseBody() }
    awaitMoreBody()
  }

  private func watchDisk() {
    guard body.isSpooled, body.whenDiskIsDone == nil else { return }
    body.whenDiskIsDone = {
      guard self.state.wait == .body else { return self.sendBody() }
      if !self.state.body.hasEnded { self.downstream?.resumeBody() }
      self.advanceBody()
    }
  }

  private func stopCollecting() {
    watchDisk()
    state.wait = .nothing
    timer.pause()
    downstream?.pauseBody()
  }

  private func bodyCollected() {
    if state.wait == .body { stopCollecting() }
    if state.body.purpose == .signature { bodyCollectedForSignature() } else { judgeDigest() }
  }

  private func judgeDigest() {
    do {
      try workspace.digest.finish()
    } catch {
      return digestFailed(error)
    }
    state.verdict[.digest] = state.scheme == .xSignature && !workspace.xSignature.coversBody ? .skipped : .pass
    deliver()
  }

  private func bodyIsTooLarge() {
    cannotCheckBody(state.body.limit < route.checkedBodyLimit ? .sealedBodyTooLarge : .bodyTooLarge)
  }

  private func cannotCheckBody(_ refusal: Refusal) {
    stopCollecting()
    if state.body.purpose == .signature { signatureFailed(refusal) } else { digestFailed(refusal) }
  }

  /// The body that was signed never arrived, so a forged one must not cost its sender the nonce.
  private func digestFailed(_ refusal: Refusal, in check: Check = .digest) {
    if route.signature.mode != .monitor { releaseClaim() }
    if tolerates(refusal, in: check) { deliver() }
  }

  private func bodyIsUncovered() {
    stopCollecting()
    digestFailed(SignatureCheck.uncoveredBody, in: .signature)
  }

  /// Every check has passed, or is only reported.
  func deliver() {
    if route.hasLastChecks || request.fields.has(.sealwickSealed) {
      monitorFlags()
      do { try unseal() } catch { return refuse(error) }
    }
    if let rehearsal { return rehearsal.conclude(self) }
    if let endpoint = route.endpoint { serve(endpoint) } else { forward() }
  }
}

extension Refusal {
  static let bodyTooLarge = Refusal(.bodyTooLarge, "The body is larger than this route's max_body.")
  static let sealedBodyTooLarge = Refusal(.bodyTooLarge, "The sealed body is larger than limits.sealed_body.")
  static let slowBody = Refusal(.timeout, "The request's body did not arrive in time.")
  static let noRoomForBody = Refusal(.overloaded, "The gateway has no room for this body now. Try again shortly.")
}
