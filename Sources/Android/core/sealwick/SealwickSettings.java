package sealwick;

import java.net.URI;
import java.security.PublicKey;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/**
 * What a client needs to know about its gateway. Only the address is required.
 *
 * <p>Settings never change: each method gives a changed copy, or throws {@link IllegalArgumentException}.
 */
public final class SealwickSettings {
  /** With those that every signature covers, this stays within the protocol's 64 components. */
  private static final int MOST_COVERED_HEADERS = 48;

  final URI gateway;
  PathPrefixes issuedKeyPaths = new PathPrefixes();
  List<String> coveredHeaders = new ArrayList<>();
  List<String> pins = new ArrayList<>();
  List<PublicKey> listSigningKeys = new ArrayList<>();
  TokenSource tokens;
  IntegritySource playIntegrity;
  String debugToken;
  boolean usesAttestation = true;
  boolean prefersStrongBox;
  Duration signatureWindow = Duration.ofSeconds(300);

  /** Takes the gateway's scheme, host and port. {@code http} is only for this device and an emulator's host. */
  public SealwickSettings(String gateway) {
    this.gateway = URI.create(gateway.trim().toLowerCase(Locale.ROOT));
    URI url = this.gateway;
    require(url.getHost() != null && (isTls() || "http".equals(url.getScheme()) && isLocal(url.getHost())),
        "The gateway must be an https URL, or http on this machine.");
    require(url.getRawPath().matches("/?") && url.getRawQuery() == null && url.getRawUserInfo() == null,
        "The gateway's URL cannot have a path, a query or a user.");
  }

  private SealwickSettings(SealwickSettings other) {
    gateway = other.gateway;
    issuedKeyPaths = other.issuedKeyPaths;
    coveredHeaders = other.coveredHeaders;
    pins = other.pins;
    listSigningKeys = other.listSigningKeys;
    tokens = other.tokens;
    playIntegrity = other.playIntegrity;
    debugToken = other.debugToken;
    usesAttestation = other.usesAttestation;
    prefersStrongBox = other.prefersStrongBox;
    signatureWindow = other.signatureWindow;
  }

  /** Supplies the user's token to each request that has no {@code Authorization} header. */
  public SealwickSettings withTokens(TokenSource source) {
    SealwickSettings copy = new SealwickSettings(this);
    copy.tokens = Objects.requireNonNull(source);
    return copy;
  }

  /**
   * Requests under these paths are signed with an HMAC key from the gateway, which is faster than the Keystore. As in
   * routes, a path is a prefix of whole segments, and <code>{name}</code> stands for any one.
   * These routes' {@code attestation} needs {@code level: device}.
   */
  public SealwickSettings withIssuedKeyPaths(String... paths) {
    SealwickSettings copy = new SealwickSettings(this);
    copy.issuedKeyPaths = new PathPrefixes(paths);
    return copy;
  }

  /** Headers to sign besides those that the protocol requires: the names in your routes' {@code cover} lists. */
  public SealwickSettings withCoveredHeaders(String... names) {
    require(names.length <= MOST_COVERED_HEADERS, "At most " + MOST_COVERED_HEADERS + " headers can be covered.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.coveredHeaders = new ArrayList<>();
    for (String name : names) {
      require(name.matches("[A-Za-z0-9!#$%&'*+.^_`|~-]+"), "This is no header name: " + name);
      copy.coveredHeaders.add(name.toLowerCase(Locale.ROOT));
    }
    return copy;
  }

  /** Turns pinning on. The pins, as {@code sealwick pins hash} prints them, apply while no signed list does. */
  public SealwickSettings withPins(String... pins) {
    require(isTls() && !gateway.getHost().startsWith("["), "Pinning needs an https gateway, and no IPv6 address.");
    require(pins.length > 0, "Give at least one pin.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.pins = new ArrayList<>();
    for (String pin : pins) copy.pins.add(PinList.pin(pin.trim().replaceFirst("^sha256/", "")));
    return copy;
  }

  /** The P-256 public keys, in PEM, that may sign the gateway's list of pins. Set the pins first. */
  public SealwickSettings withListSigningKeys(String... pems) {
    require(!pins.isEmpty(), "Keys for the list do nothing without pins. Call withPins first.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.listSigningKeys = new ArrayList<>();
    for (String pem : pems) copy.listSigningKeys.add(P256.fromPem(pem));
    return copy;
  }

  /** Adds a Play Integrity token to the attestation with which the device enrols. */
  public SealwickSettings withPlayIntegrity(IntegritySource source) {
    require(usesAttestation, "Play Integrity is sent only with an attestation.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.playIntegrity = Objects.requireNonNull(source);
    return copy;
  }

  /** Enrols with one of the gateway's debug tokens in place of an attestation. Null or empty means none. */
  public SealwickSettings withDebugToken(String token) {
    String trimmed = token == null ? "" : token.trim();
    require(trimmed.isEmpty() || trimmed.length() >= 32, "A debug token has 32 characters or more.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.debugToken = trimmed.isEmpty() ? null : trimmed;
    return copy;
  }

  /** For a gateway that has no {@code android} section. */
  public SealwickSettings withoutAttestation() {
    require(playIntegrity == null, "Play Integrity is sent only with an attestation.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.usesAttestation = false;
    return copy;
  }

  /** Makes new device keys in StrongBox, on phones where that works. It signs more slowly than the TEE. */
  public SealwickSettings withStrongBox() {
    SealwickSettings copy = new SealwickSettings(this);
    copy.prefersStrongBox = true;
    return copy;
  }

  /** The shortest signature {@code window} of the gateway's routes, if that is not 300 seconds. */
  public SealwickSettings withSignatureWindow(Duration window) {
    require(window.getSeconds() >= 1 && window.getSeconds() <= 86400, "A signature window lasts a second to a day.");
    SealwickSettings copy = new SealwickSettings(this);
    copy.signatureWindow = window;
    return copy;
  }

  /** Names this gateway's files and keys, so that an app can talk to several. */
  String storageName() {
    int port = gateway.getPort() >= 0 ? gateway.getPort() : isTls() ? 443 : 80;
    return "sealwick-" + Bytes.base64Url(Bytes.sha256(gateway.getHost() + ":" + port)).substring(0, 16);
  }

  static boolean isLocal(String host) {
    return Arrays.asList("localhost", "127.0.0.1", "::1", "[::1]", "10.0.2.2").contains(host);
  }

  private boolean isTls() {
    return "https".equals(gateway.getScheme());
  }

  private static void require(boolean condition, String message) {
    if (!condition) throw new IllegalArgumentException(message);
  }
}
