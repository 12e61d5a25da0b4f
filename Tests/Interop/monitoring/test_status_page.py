"""The status page, as Chromium shows it."""

import re

import pytest
from fleet.servers import Server
from harness import App, Key, Request, b64, curl, eventually, free_port, sign

BARS = "[...element.getAttribute('d').matchAll(/M(\\d+)/g)].map(match => (match[1] - 2) / 4)"
COLOURS = """[getComputedStyle(element).color,
    getComputedStyle(element.closest('.card, #notices') || document.body).backgroundColor]"""


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_shares_and_reasons(launch, browser, key):
    gateway = launch({"path": "/pay", "signature": "monitor"}, {"path": "/open", "signature": "off"}, {"path": "/idle"})
    plain = Request("GET", "/pay")
    good = sign(plain, key)
    requests = [good] * 3 + [plain] * 4 + [sign(plain, Key()) for _ in range(3)] + [sign(plain, key) for _ in range(3)]
    requests += [sign(plain, key, created=1), sign(plain, Key(key.alg, key.id)), Request("GET", "/open")]
    with gateway.connect() as client:
        for request in requests[1:]:
            client.send(request)
    curl(gateway, requests[0])
    gateway.expect_metric("sealwick_requests_total", 16)
    page = browser.open(gateway)
    assert page.texts("#state") == ["Ready"] and page.texts("#notices") == []
    assert page.texts(".cards .figure")[:2] == ["16", "26.6%"]
    # Python's OpenSSL decides whether the other handshake is post-quantum.
    hybrid = gateway.metric("sealwick_tls_handshakes_total", group="X25519MLKEM768")
    assert page.texts("#post-quantum .figure") == [{1: "50.0%", 2: "100%"}[hybrid]]
    shares = ["26.6% would pass 26.6% since the start", "No checks", "– would pass – since the start"]
    assert page.texts(".share") == shares
    assert page.texts(".reasons li") == [
        "signature_missing 26.6%",
        "key_unknown 20.0%",
        "replayed 13.3%",
        "2 others 13.3%",
    ]


def test_the_history_moves_on_and_forgets(launch, browser, key):
    gateway = launch(fake_clock=True)
    gateway.refuses(Request(), "signature_missing")
    gateway.expect_metric("sealwick_requests_total", 1)

    def bars_after(seconds, expected):
        gateway.advance(seconds)
        eventually(lambda: browser.open(gateway).each(".route path", BARS) == expected, f"bars at {expected}")

    bars_after(0, [[], [59]])
    bars_after(14 * 60, [[], [3]])
    gateway.forwards(gateway.sign(Request(), key))
    bars_after(0, [[59], [3]])
    bars_after(60, [[55], []])
    assert browser.texts(".share") == ["100% would pass 50.0% since the start"]
    bars_after(-3600, [[], []])
    assert browser.texts(".reasons") == ["Earlier signature_missing 50.0%"]


def test_trouble_shows(launch, browser, upstream):
    dead = f"127.0.0.1:{free_port()}"
    upstreams = {"api": upstream.url, "old": {"servers": [f"http://{dead}"], "eject": {"after": 1}}}
    routes = [{}, {"path": "/old", "upstream": "old", "signature": "off"}]
    gateway = launch(*routes, upstreams=upstreams, fake_clock=True)
    gateway.refuses(Request("GET", "/old"), "upstream_failed")
    gateway.reload(expect="reload_failed", workers=1)
    page = browser.open(gateway)
    assert page.texts("#upstreams li") == [f"api 127.0.0.1:{upstream.port} up", f"old {dead} ejected"]
    assert page.texts("#store li")[0] == "State up"
    assert page.texts("#notices li")[0].startswith("The last reload was refused")
    expiry = int(gateway.metric("sealwick_certificate_expiry_timestamp_seconds"))
    for days, tone, text in ((20, "good", "20 days left"), (13, "warn", "13 days left"), (0, "bad", "expired")):
        gateway.set_clock(expiry - days * 86400)
        assert browser.open(gateway).texts("#expiry li") == [f"server.pem {text}"]
        assert browser.each("#expiry b", "element.className") == [tone]


def test_trouble_with_redis_shows(launch, browser, cleanup, tmp_path):
    redis = cleanup(Server(tmp_path / "redis"))
    gateway = launch(store=redis.store(), secret=b64(bytes(range(32))), enrolment={"unattested": "open"})
    App(gateway.wait_until_ready()).enrol()
    assert {"State up", "Kept in Redis"} <= set(browser.open(gateway).texts("#store li"))
    eventually((gateway.state_dir / "redis.held").exists, "the gateway to note that Redis holds keys")
    gateway.stop()
    redis.call("FLUSHALL")
    assert "Keys in Redis lost" in browser.open(gateway.restart().wait_until_ready()).texts("#store li")
    redis.close()
    eventually(lambda: browser.open(gateway).texts("#store li")[0] == "State down", "the store to be down")
    assert browser.texts("#state") == ["Not ready"]


def test_configuration_text_stays_text_and_nothing_else_loads(launch, browser):
    name = "<img src=x onerror='alert(1)'></h3>&amp;"
    gateway = launch({"name": name}, start=False)
    gateway.authority.issue(gateway.folder, "<i>\u0301a")
    gateway.configure(listen=[gateway.listener(certificate="<i>\u0301a.pem", key="<i>\u0301a.key")])
    page = browser.open(gateway.start())
    assert page.texts(".route h3") == [name] and page.texts("#expiry span") == ["<i>\u0301a.pem"]
    assert page.texts("img, i, script, form") == []
    assert page.complaints == [] and set(page.requests) == {f"http://127.0.0.1:{gateway.admin_port}/"}
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    assert gateway.admin("/", "POST").status == 405


@pytest.mark.parametrize(("scheme", "width"), [("light", 1100), ("dark", 320)])
def test_it_is_readable(complete, browser, scheme, width):
    page = browser.open(complete, width, scheme)
    assert page.texts("#expiry li")[1].startswith("Pin list") and "test_root" in page.texts("#notices")[0]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for colours in page.each("h1, h2, h3, b, small, li", COLOURS):
        text, background = map(luminance, colours)
        assert (background > text) == (scheme == "light")
        assert (max(text, background) + 0.05) / (min(text, background) + 0.05) >= 4.5
