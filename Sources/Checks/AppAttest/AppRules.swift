import SealwickWire

/// How a build was signed and distributed. The numbers are Apple's validation categories.
package enum AppCategory: UInt32, CaseIterable, Sendable {
  case system = 1
  case testFlight = 2
  case development = 3
  case appStore = 4
  /// Ad hoc builds too.
  case enterprise = 5
  case developerID = 6
  case other = 10

  package init?(name: String) {
    guard let category = Self.allCases.first(where: { $0.name == name }) else { return nil }
    self = category
  }

  /// The name in the configuration.
  package var name: String {
    switch self {
    case .system: "system"
    case .testFlight: "testflight"
    case .development: "development"
    case .appStore: "app-store"
    case .enterprise: "enterprise"
    case .developerID: "developer-id"
    case .other: "other"
    }
  }
}

/// A `CFBundleVersion`: up to four numbers joined by dots, compared number by number. Missing ones count as zero.
package struct BuildNumber: Comparable, Hashable, Sendable, CustomStringConvertible {
  private var parts: SIMD4<Int> = .zero

  package init?(_ text: Bytes) {
    var low = 0
    for index in 0..<4 {
      let high = text.find(UInt8(ascii: "."), from: low) ?? text.count
      guard let number = text.slice(low..<high).decimal else { return nil }
      parts[index] = number
      if high == text.count { return }
      low = high + 1
    }
    return nil
  }

  package init?(text: String) {
    guard let build = text.withBytes({ Self($0) }) else { return nil }
    self = build
  }

  package static func < (left: Self, right: Self) -> Bool {
    for index in 0..<4 where left.parts[index] != right.parts[index] { return left.parts[index] < right.parts[index] }
    return false
  }

  package var description: String {
    let last = (1..<4).last { parts[$0] != 0 } ?? 0
    return (0...last).map { String(parts[$0]) }.joined(separator: ".")
  }
}

/// What the extensions of OS 27 and later say about the running build.
package struct AppExtensions: Equatable, Sendable {
  /// Apple's number, which may be one that `AppCategory` does not name.
  package var category: UInt32?
  package var build: BuildNumber?
  /// A build was stated, but not as numbers.
  package var hasUnreadableBuild: Bool
  /// The ED flag was set. Without it the map could have come from the app instead of the system.
  package var isFlagged: Bool

  package init(category: UInt32?, build: BuildNumber?, hasUnreadableBuild: Bool = false, isFlagged: Bool) {
    self.category = category
    self.build = build
    self.hasUnreadableBuild = hasUnreadableBuild
    self.isFlagged = isFlagged
  }
}

/// Which builds of the app may call a route.
package struct AppRules: Equatable, Sendable {
  /// Empty allows every category.
  package var categories: [AppCategory]
  package var minBuild: BuildNumber?
  package var requireExtensions: Bool

  package init(categories: [AppCategory] = [], minBuild: BuildNumber? = nil, requireExtensions: Bool = false) {
    self.categories = categories
    self.minBuild = minBuild
    self.requireExtensions = requireExtensions
  }

  /// A value that is stated must meet its rule. One that is not stated passes, unless extensions are required.
  package func judge(_ extensions: AppExtensions?) throws(Refusal) {
    if let category = extensions?.category, !categories.isEmpty,
      !categories.contains(where: { $0.rawValue == category })
    {
      throw Refusal(.appNotAllowed, "This build's distribution category is not allowed here.")
    }
    if let minBuild, let extensions, extensions.hasUnreadableBuild || extensions.build ?? minBuild < minBuild {
      throw Refusal(.appNotAllowed, "This build of the app is too old. Update the app.")
    }
    guard requireExtensions else { return }
    guard let extensions, extensions.isFlagged, extensions.category != nil, minBuild == nil || extensions.build != nil
    else {
      throw Refusal(
        .appNotAllowed, "The system did not vouch for the app's category and build. It needs OS 27 or later.")
    }
  }
}
