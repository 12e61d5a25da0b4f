import SealwickWire

/// A sign that the device or the app has been tampered with. An attacker can hide each of them, so finding none proves
/// nothing.
public struct IntegritySignal: Hashable, Sendable {
  /// `jailbreak_detected`, `frida_detected` or `debugger_detected`, as in a route's `refuse_flagged`.
  public let type: String
  /// What was found.
  public let reason: String
}

enum IntegrityRules {
  /// Package managers, tweak loaders and tools that stock iOS lacks. Rootless jailbreaks keep theirs under /var/jb.
  private static let jailbreakFiles: [String] = [
    "/Applications/Cydia.app", "/Applications/Sileo.app", "/Applications/Zebra.app", "/var/jb", "/var/binpack",
    "/Library/MobileSubstrate/MobileSubstrate.dylib", "/usr/lib/libhooker.dylib", "/usr/lib/TweakInject", "/etc/apt",
    "/private/var/lib/apt", "/usr/sbin/sshd", "/bin/bash",
  ]
  private static let outsideSandbox: String = "/private/sealwick-probe"
  /// Parts of file names, in lower case.
  private static let fridaLibraries: [String] = ["frida-agent", "frida-gadget", "fridagadget"]
  private static let hookingLibraries: [String] = [
    "mobilesubstrate", "cydiasubstrate", "substrateloader", "libsubstitute", "libhooker", "libellekit", "tweakinject",
    "libcycript", "sslkillswitch",
  ]
  private static let fridaPorts: [UInt16] = [27042, 27043]

  /// At most one signal of each type.
  static func signals(from probe: any IntegrityProbe) -> [IntegritySignal] {
    // The folders may be named after the app or the user.
    let libraries = probe.loadedLibraries.compactMap { $0.split(separator: "/").last?.lowercased() }
    func loaded(_ names: [String]) -> String? {
      names.first { name in libraries.contains { $0.contains(name) } }.map { "\($0) is loaded" }
    }
    var jailbreak = loaded(hookingLibraries)
    var frida = loaded(fridaLibraries)
    // A computer has shells, and ports that any program may use.
    if probe.isMobileDevice {
      jailbreak = jailbreak ?? jailbreakFiles.first(where: probe.fileExists).map { "\($0) exists" }
      if jailbreak == nil, probe.canCreateFile(at: outsideSandbox) {
        jailbreak = "the app can write outside its sandbox"
      }
      frida = frida ?? fridaPorts.first(where: probe.isListening).map { "port \($0) is open" }
    }
    let debugger = probe.isTraced ? "a debugger is attached" : nil
    return [(ReportType.jailbreakDetected, jailbreak), (.fridaDetected, frida), (.debuggerDetected, debugger)]
      .compactMap { type, reason in reason.map { IntegritySignal(type: type.rawValue, reason: $0) } }
  }
}
