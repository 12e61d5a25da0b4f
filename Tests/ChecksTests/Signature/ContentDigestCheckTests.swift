import Checks
import SealwickWire
import Testing

@Suite struct ContentDigestCheckTests {
  // The digests of "abc", from `openssl dgst`.
  private let short = "sha-256=:ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=:"
  private let long =
    "sha-512=:3a81oZNherrMQXNJriBBMRLm+k6JqX6iCp7u5ktV05ohkpkqJ0/BqDa6PCOj/uu9RU1EI2Q86A4qmslPpUyknw==:"

  @Test func everySupportedDigestMustMatch() {
    let wrongShort = short.replacing("ung", with: "unh")
    let wrongLong = long.replacing("3a8", with: "3a9")
    let rows: [(lines: [String], pieces: [String], passes: Bool)] = [
      ([short], ["abc"], true), ([long], ["a", "", "bc"], true), ([short, "md5=:AAAA:, " + long], ["ab", "c"], true),
      ([short], ["abd"], false), ([short], [], false), ([short, wrongLong], ["abc"], false),
      ([wrongShort, long], ["abc"], false), (["md5=:AAAA:"], ["abc"], false), ([""], [], false),
      (["sha-256=abc", long], ["abc"], false), (["sha-256=:AAAA:"], ["abc"], false), ([short + ","], ["abc"], false),
      ([], ["abc"], true), ([short], ["abc"], true),
    ]
    var check = ContentDigestCheck()
    for row in rows {
      check.begin(SampleRequest(fields: row.lines.map { ("Content-Digest", $0) }).head)
      for piece in row.pieces { piece.withBytes { check.update($0) } }
      #expect(SampleRequest.outcome { try check.finish() } == (row.passes ? "pass" : "digest_mismatch"), "\(row)")
    }
  }
}
