/// What an app can report at `POST reports`. The names are part of the wire protocol, and are stored as a device's
/// flags.
package enum ReportType: String, CaseIterable, Sendable {
  case pinningFailure = "pinning_failure"
  case fallbackPinsUsed = "fallback_pins_used"
  case fridaDetected = "frida_detected"
  case jailbreakDetected = "jailbreak_detected"
  case debuggerDetected = "debugger_detected"
}
