"""sealwick_verdicts_total counts requests, each once, by what `enforce` answers."""

from collections import Counter

from harness import App, AppleDevice, Request, bearer, free_port, sign


def verdicts(gateway, route):
    samples = (sample for sample in gateway.metrics() if sample[0] == "sealwick_verdicts_total")
    return {labels["result"]: value for _, labels, value in samples if labels["route"] == route}


def test_monitor_counts_what_enforce_answers(launch, provider, app_attest, apple_root):
    modes = ("monitor", "enforce")
    routes = [{"path": f"/{mode}"} | dict.fromkeys(("signature", "app_attest", "token"), mode) for mode in modes]
    gateway = launch(*routes, tokens=provider.setting(), app_attest=app_attest).wait_until_ready()
    app, token = App(gateway, AppleDevice(apple_root)).enrol(), provider.token()
    for mode in modes:
        bare, with_token = Request("POST", f"/{mode}", body=b"one"), bearer(token, f"/{mode}", "POST")
        good = app.sign(with_token)
        # Most of these fail several checks.
        requests = [good, good, bare, sign(bare, app.key), app.sign(bare).changed(body=b"two")]
        requests.append(app.sign(with_token.changed(body=b"one")).changed(body=b"two"))
        outcomes = [gateway.send(request).outcome for request in requests]
    assert outcomes == [200, "replayed", "signature_missing", "assertion_missing", "token_missing", "digest_mismatch"]
    gateway.expect_metric("sealwick_verdicts_total", 12)
    assert verdicts(gateway, "/monitor") == verdicts(gateway, "/enforce") == Counter(["pass", *outcomes[1:]])


def test_other_refusals_count_but_an_upstreams_failure_does_not(launch, key):
    routes = [{"path": "/pay", "max_body": 4}, {"path": "/open", "signature": "off"}, {"path": "/never"}]
    gateway = launch(*routes, upstreams={"api": f"http://127.0.0.1:{free_port()}"})
    requests = [sign(Request("POST", "/pay", body=body), key) for body in (b"fits", b"too long")]
    requests += [Request("GET", path) for path in ("/open", "/never", "/absent")]
    for request in requests:
        gateway.send(request)
    gateway.expect_metric("sealwick_requests_total", 5)
    assert verdicts(gateway, "/pay") == {"pass": 1, "body_too_large": 1}
    assert verdicts(gateway, "/never") == {"pass": 0, "signature_missing": 1}
    assert gateway.metric("sealwick_verdicts_total") == 3
