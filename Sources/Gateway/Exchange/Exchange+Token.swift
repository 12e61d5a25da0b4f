import Checks
import HTTP
import SealwickWire
import Store

extension Exchange {
  func checkToken() {
    guard route.token.mode != .off else { return checkBody() }
    do {
      guard try verifyToken(orWaitFor: .keysForToken) else { return }
    } catch {
      return tokenFailed(error)
    }
    guard let token, let tokens = plan.tokens else { return tokenFailed(.storeUnavailable) }
    // Before the store, where a thief's attempt would bind a token that names its holder.
    do { try token.checkHolder(thumbprint: presenter?.thumbprint) } catch { return tokenFailed(error) }
    // X-Signature covers no token, so it can present one that is its own but cannot bind one.
    let answer = worker.store.tokenStanding(
      TokenIdentity(token), presenter: presenter, bind: tokens.binds && state.scheme == .rfc9421 && rehearsal == nil,
      now: now,
      waiter: self, ticket: ticket)
    if let answer { standingAnswered(answer) } else { startWaiting(for: .tokenStanding) }
  }

  /// A replayed signature still shows who made it, but in `monitor` must not make a good token look stolen.
  private var presenter: KeyRecord? {
    state.verdict[.signature] == .pass && (state.scheme == .xSignature || workspace.signature.coversAuthorization)
      ? key : nil
  }

  /// Sets `token`. Returns false if it has started to wait for a newer key set.
  func verifyToken(orWaitFor wait: Wait) throws(Refusal) -> Bool {
    guard token == nil else { return true }
    guard !request.fields.isRepeated(.authorization) else { throw Refusal(.tokenInvalid, "Send Authorization once.") }
    guard let tokens = plan.tokens, let text = request.fields.first(.authorization).flatMap(Token.bearer) else {
      throw Refusal(.tokenMissing, "This route needs Authorization: Bearer with a token.")
    }
    do {
      token = try tokens.verify(text, now: unixSeconds)
      return true
    } catch  where error == .tokenKeyUnknown {
      let isRefreshing =
        !state.hasAwaitedTokenKeys
        && tokens.source.refreshEarly(now: now, notifying: worker.loop.mailbox) { [ticket] in
          self.tokenKeysRefreshed(ticket: ticket)
        }
      if isRefreshing {
        startWaiting(for: wait)
        return false
      }
      // A client answers 401 by refreshing or logging out, which must not follow from our own outage.
      throw tokens.source.hasKeys ? error : Refusal(.storeUnavailable, "The issuer's keys have not been fetched yet.")
    }
  }

  func tokenKeysRefreshed(ticket: Int) {
    guard let wait = stopWaiting(ticket: ticket) else { return }
    state.hasAwaitedTokenKeys = true
    if wait == .keysForUser { findKey(.byUser) } else { checkToken() }
  }

  func standingAnswered(_ answer: TokenAnswer) {
    guard let token else { return tokenFailed(.storeUnavailable) }
    do throws(Refusal) {
      switch answer {
      case .unavailable where passesWithoutStore(in: .token): break
      case .boundElsewhere where plan.tokens?.binds != true: break
      default: if let refusal = answer.refusal { throw refusal }
      }
      try token.checkScopes(route.token.scopes)
    } catch {
      return tokenFailed(error)
    }
    guard answer != .unavailable else { return checkBody() }
    state.verdict[.token] = .pass
    limitByUser()
  }

  private func tokenFailed(_ refusal: Refusal) {
    if tolerates(refusal, in: .token, isAbsent: refusal.code == .tokenMissing) { checkBody() }
  }
}
