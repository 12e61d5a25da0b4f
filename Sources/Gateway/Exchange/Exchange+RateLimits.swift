import Checks
import SealwickWire
import Store

extension Exchange {
  func limitByAddress() {
    guard let limit = route.addressLimit, rehearsal == nil else { return startChecks() }
    let answer = worker.store.limit(limit, of: .address(state.client), now: now, waiter: self, ticket: ticket)
    if let answer { addressLimitAnswered(answer) } else { startWaiting(for: .addressLimit) }
  }

  func addressLimitAnswered(_ answer: LimitAnswer) {
    if passes(answer) { startChecks() }
  }

  func limitByUser() {
    guard let limit = route.userLimit, rehearsal == nil, state.verdict[.token] == .pass, let user = token?.subject
    else { return checkBody() }
    let answer = user.withBytes { worker.store.limit(limit, of: .user($0), now: now, waiter: self, ticket: ticket) }
    if let answer { userLimitAnswered(answer) } else { startWaiting(for: .userLimit) }
  }

  func userLimitAnswered(_ answer: LimitAnswer) {
    if passes(answer) { checkBody() }
  }

  private func passes(_ answer: LimitAnswer) -> Bool {
    switch answer {
    case .allowed: return true
    case .unavailable where passesWithoutStore(in: nil) || route.isOnlyMonitored: return true
    case .unavailable: refuse(.storeUnavailable)
    case .limited(let retryAfter): refuse(.rateLimited, retryAfter: retryAfter)
    }
    return false
  }
}
