package sealwick;

import android.content.Context;
import java.io.File;
import java.io.IOException;
import java.util.Objects;
import okhttp3.HttpUrl;
import okhttp3.OkHttpClient;
import okhttp3.Request;

/**
 * Connects an app to a Sealwick gateway. It enrols the device on first use, signs every request, and recovers from the
 * refusals that allow it.
 *
 * <p>Make one for each gateway, and keep it. Any thread may use it. Methods that throw {@link IOException} block.
 */
public final class SealwickClient {
  private final OkHttpClient client;
  private final Endpoints endpoints;
  private final Device device;
  private final StepUp stepUp;
  private final Bearer tokens;

  /**
   * Touches neither the network nor the Keystore.
   *
   * @param base has the app's timeouts, trust, cookies and interceptors, and is not changed
   */
  public SealwickClient(Context context, OkHttpClient base, SealwickSettings settings) {
    this(context, base, settings, new AndroidTime());
  }

  SealwickClient(Context context, OkHttpClient base, SealwickSettings settings, TimeSource time) {
    HttpUrl gateway = HttpUrl.get(settings.gateway.toString());
    // Keystore keys are not restored from a backup, so their record must not be either.
    Folder folder = new Folder(new File(context.getNoBackupFilesDir(), settings.storageName()));
    KeyProvider keys = KeystoreKeys.forDevice(settings);
    ServerClock clock = new ServerClock(time);
    PinStore pins = new PinStore(settings, folder, clock);
    PinVerifier verifier = new PinVerifier(base, gateway.host(), pins);
    OkHttpClient.Builder pinned = base.newBuilder().followRedirects(false);
    if (!settings.pins.isEmpty()) pinned.hostnameVerifier(verifier);
    Destination destination = new Destination(gateway, context.getCacheDir(), !settings.pins.isEmpty());
    Transport transport = new OkHttpTransport(pinned.build(), base, destination);
    PinUpdater updater = new PinUpdater(pins, gateway.host(), transport, clock, time);
    verifier.reportTo(updater);
    RequestSender sender = new RequestSender(settings, clock, time, updater);
    endpoints = new Endpoints(transport, sender, keys);
    device = new Device(settings, folder, keys, endpoints, clock, time);
    stepUp = new StepUp(settings, folder, KeystoreKeys.forStepUp(settings), device, endpoints, time);
    tokens = settings.tokens == null ? Bearer.NONE : new UserTokens(settings.tokens);
    client = pinned
        .addInterceptor(new GatewayInterceptor(
            destination, sender, device, tokens, new Preflight(endpoints, clock), stepUp, settings.issuedKeyPaths,
            base.followRedirects()))
        .addNetworkInterceptor(OkHttpExchange::onNetwork)
        .build();
  }

  /**
   * The client for requests to the gateway, and to no other host. A call gives the upstream's response, whatever its
   * status, and throws the gateway's refusal as a {@link SealwickException}.
   * It waits for a {@code Retry-After} of up to 10 seconds, and follows up to 10 redirects. Another origin gets no
   * signature, token or body.
   */
  public OkHttpClient getOkHttpClient() {
    return client;
  }

  /**
   * Allows a second copy of this request where the first may have run, as after a lost answer. GET, HEAD and OPTIONS
   * are taken to be safe anyway.
   */
  public static Request safeToRepeat(Request request) {
    return OkHttpExchange.declareRepeatable(request);
  }

  /**
   * Has the user approve this request with their step-up key. A call prompts at most once, and follows no redirect.
   * With Retrofit, give the method a {@code @Tag StepUpPrompt} parameter instead.
   * The user has 2 minutes, or 90% of the signature window if that is less. Network interceptors see one failed try
   * before the prompt.
   */
  public static Request withApproval(Request request, StepUpPrompt prompt) {
    return request.newBuilder().tag(StepUpPrompt.class, Objects.requireNonNull(prompt)).build();
  }

  /**
   * Makes a step-up key for the user of this access token, in place of any earlier one. It prompts once. The gateway
   * answers {@code login_required} unless the user has just logged in.
   * A phone keeps the keys of the 16 users who registered last.
   */
  public void registerStepUpKey(String accessToken, StepUpPrompt prompt) throws IOException {
    stepUp.register(UserTokens.header(accessToken), Objects.requireNonNull(prompt));
  }

  /** Whether the user of this access token has a step-up key that the system has not ended. It does not prompt. */
  public boolean hasStepUpKey(String accessToken) throws IOException {
    return stepUp.hasKey(UserTokens.header(accessToken));
  }

  /** Enrols now, so that the first request need not. Gives the device's ID, or throws why it has none. */
  public String prepare() throws IOException {
    return device.prepare(tokens.header());
  }

  /** Whether the gateway counted this device as attested when it last said so. */
  public boolean isAttested() throws IOException {
    return device.isAttested();
  }

  /** Replaces the device key, and keeps the device. If the answer is lost, a later request completes it. */
  public void rotateDeviceKey() throws IOException {
    device.rotate(tokens.header());
  }

  /**
   * Revokes this device and forgets its keys. The next request enrols a new one. This is the way out of {@code
   * key_revoked}, and of a {@code KEY_UNAVAILABLE} that lasts.
   */
  public void removeDevice() throws IOException {
    device.remove();
    stepUp.forgetKeys();
  }

  /** Makes the gateway refuse this access token from now on. Call it when the user logs out. */
  public void revokeToken(String accessToken) throws IOException {
    try {
      endpoints.call("DELETE", "session", null, device.signing(false), UserTokens.header(accessToken));
    } catch (SealwickException error) {
      if (!"token_revoked".equals(error.getCode()) && !"token_expired".equals(error.getCode())) throw error;
    }
  }
}
