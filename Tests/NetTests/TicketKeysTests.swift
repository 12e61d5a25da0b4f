import CSSL
import Testing

@testable import Net

struct TicketKeysTests {
  private let keys: TicketKeys = TicketKeys(
    rotationSeconds: 60, now: Instant(unixMilliseconds: 0, uptimeMicroseconds: 0))

  private func advance(toMilliseconds time: Int) {
    keys.rotateIfDue(now: Instant(unixMilliseconds: 0, uptimeMicroseconds: time * 1000))
  }

  /// Calls the keys as OpenSSL does for a ticket.
  private func prepare(_ keys: TicketKeys, name: inout [UInt8], isIssuing: Bool) -> Int32 {
    let hmac = EVP_MAC_fetch(nil, "HMAC", nil)
    let (cipher, mac) = (EVP_CIPHER_CTX_new(), EVP_MAC_CTX_new(hmac))
    defer {
      EVP_CIPHER_CTX_free(cipher)
      EVP_MAC_CTX_free(mac)
      EVP_MAC_free(hmac)
    }
    var vector = [UInt8](repeating: 0, count: 16)
    return keys.prepare(cipher, mac, name: &name, vector: &vector, isIssuing: isIssuing)
  }

  private func issue() -> [UInt8] {
    var name = [UInt8](repeating: 0, count: 16)
    #expect(prepare(keys, name: &name, isIssuing: true) == 1)
    return name
  }

  private func opens(_ name: [UInt8], with other: TicketKeys? = nil) -> Bool {
    var name = name
    return prepare(other ?? keys, name: &name, isIssuing: false) > 0
  }

  @Test func aKeyIssuesForOnePeriodAndOpensForOneMore() {
    let first = issue()
    advance(toMilliseconds: 59_999)
    #expect(issue() == first)
    advance(toMilliseconds: 60_000)
    let second = issue()
    #expect(second != first && opens(first) && opens(second))
    advance(toMilliseconds: 120_000)
    #expect(!opens(first) && opens(second))
  }

  @Test func aStepOfTheWallClockRotatesNothing() {
    let first = issue()
    keys.rotateIfDue(now: Instant(unixMilliseconds: 1 << 50, uptimeMicroseconds: 1))
    #expect(issue() == first)
  }

  @Test func anotherListenerOpensNoneOfItsTickets() {
    #expect(!opens(issue(), with: TicketKeys(rotationSeconds: 60, now: .now())))
  }
}
