/// Connections that wait for one stage of a loop's turn. An array would count a reference for each visit.
struct ConnectionQueue: ~Copyable {
  private var members: [Unmanaged<Connection>] = []

  deinit { for member in members { member.release() } }

  var isEmpty: Bool { members.isEmpty }

  mutating func append(_ connection: Connection) { members.append(.passRetained(connection)) }

  @inline(__always) func visit(_ body: (Connection) -> Void) {
    for index in members.indices { members[index]._withUnsafeGuaranteedRef(body) }
  }

  mutating func removeAll() { while let member = members.popLast() { member.release() } }
}
