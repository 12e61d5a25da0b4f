/// Something that stands in at most one `Line`.
protocol Linked: AnyObject {
  var ahead: Self? { get set }
  var behind: Self? { get set }
}

/// A queue that any member can leave at once. Neighbours keep each other alive until they do.
struct Line<Member: Linked> {
  private(set) var first: Member?
  private var last: Member?

  mutating func append(_ member: Member) {
    member.ahead = last
    if let last { last.behind = member } else { first = member }
    last = member
  }

  mutating func remove(_ member: Member) {
    if let ahead = member.ahead { ahead.behind = member.behind } else { first = member.behind }
    if let behind = member.behind { behind.ahead = member.ahead } else { last = member.ahead }
    member.ahead = nil
    member.behind = nil
  }

  mutating func sendToBack(_ member: Member) {
    remove(member)
    append(member)
  }
}
