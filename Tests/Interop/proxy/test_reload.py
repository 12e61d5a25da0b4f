"""Reloading the configuration and certificates, and reopening logs."""

import json
import os
import signal

import pytest
import yaml
from cryptography import x509
from harness import Gateway, Key, Recorder, Request, assert_refused, eventually, free_port
from harness.gateway import json_lines

from .load import Load
from .support import OPEN, is_listening, open_files, outcome

ROOT = {"path": "/", "upstream": "api"}


def served_certificate(gateway):
    with gateway.connect() as client:
        return x509.load_der_x509_certificate(client.socket.getpeercert(binary_form=True))


def certificate_in(folder):
    return x509.load_pem_x509_certificate((folder / "server.pem").read_bytes())


def point(link, target):
    link.with_name("next").symlink_to(target)
    link.with_name("next").replace(link)


def test_twenty_reloads_under_load_fail_no_request_and_close_no_connection(launch, key, upstream, cleanup):
    other = cleanup(Recorder())
    gateway = launch()
    load = cleanup(Load(gateway, key))
    for number in range(20):
        route = ROOT | {"set_headers": {"X-Generation": str(number)}}
        gateway.reload(routes=[route], upstreams={"api": (other, upstream)[number // 2 % 2].url})
        load.wait_for(20)
    assert load.finish().keys() == {200}
    assert len(load.connections) == 4
    received = upstream.requests + other.requests
    assert sorted(request.target for request in received) == sorted(load.outcomes)
    assert {request.header("x-generation") for request in received} == {None, *map(str, range(20))}


def test_an_open_connection_gets_the_new_rules(launch, key, version):
    gateway = launch()
    with gateway.connect() as client:
        assert client.send(gateway.sign(Request(), key)).outcome == 200
        gateway.reload(keys=[Key("hmac-sha256", "successor")])
        assert_refused(client.send(gateway.sign(Request(), key)), "key_unknown")


def test_a_request_in_flight_outlives_its_route_and_upstream(launch, gate):
    gateway = launch(OPEN)
    with gateway.connect() as client:
        client.write(Request("GET", "/held"))
        gate.wait_for()
        gateway.reload(routes=[{"path": "/new", "upstream": "new"}], upstreams={"new": "unix:absent.sock"})
        gate.close()
        assert client.read().body == b"ok"


def test_nonces_and_rate_limits_are_kept(launch, key):
    gateway = launch({}, OPEN | {"path": "/rare", "rate_limit": {"per": "address", "rate": "1/h"}})
    request = gateway.sign(Request(), key)
    assert [gateway.send(each).outcome for each in (request, Request("GET", "/rare"))] == [200, 200]
    gateway.reload(routes=[ROOT | {"path": "/first"}, *gateway.settings["routes"]])
    assert_refused(gateway.send(request), "replayed")
    assert_refused(gateway.send(Request("GET", "/rare")), "rate_limited")


@pytest.mark.parametrize(
    "mistake",
    [{"wrokers": 2}, {"listen": [Gateway.listener(key="ca.pem")]}, {"log": {"access": "absent/access.log"}}],
    ids=["setting", "key", "log"],
)
def test_a_bad_file_changes_nothing_and_is_reported(launch, mistake):
    gateway = launch(OPEN)
    event = gateway.reload("reload_failed", routes=[ROOT], **mistake)
    assert "sealwick.yaml:" in event["message"]
    assert outcome(gateway) == 200
    assert gateway.metric("sealwick_reloads_total", result="failure") == 1


@pytest.mark.parametrize("change", [{"workers": 1}, {"state_dir": "elsewhere"}, {"admin": None}], ids=str)
def test_a_setting_that_needs_a_restart_is_refused(launch, change):
    gateway = launch(OPEN)
    message = gateway.reload("reload_failed", **change)["message"]
    assert f"`{next(iter(change))}`" in message and "restart" in message
    assert gateway.metric("sealwick_last_reload_successful") == 0


@pytest.mark.parametrize("limit", ["nonces", "cached_keys"])
def test_a_limit_that_needs_a_restart_is_named(launch, limit):
    message = launch(OPEN).reload("reload_failed", limits={limit: 123_456})["message"]
    assert f"`limits.{limit}` cannot change" in message


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("sealwick.yaml", lambda text: text.replace("\n  ", "\n\t", 1), "tab"),
        ("server.pem", lambda text: text[:200], "damaged"),
        ("server.pem", lambda text: text.replace("\n", " "), "BEGIN CERTIFICATE"),
        ("server.key", lambda text: text[:100], "private key"),
    ],
    ids=["indent", "cut-certificate", "one-line", "cut-key"],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(launch, name, damage, cause):
    gateway = launch(OPEN)
    path = gateway.folder / name
    path.write_text(damage(path.read_text()))
    assert cause in gateway.reload("reload_failed")["message"]
    assert outcome(gateway) == 200


def test_the_reload_command_reports_the_result(launch):
    gateway = launch(OPEN)
    gateway.configure(routes=[ROOT])
    gateway.run("reload")
    assert outcome(gateway) == "signature_missing"
    gateway.configure(routes=[ROOT | {"upstream": "nowhere"}])
    result = gateway.run("reload", check=False)
    assert result.returncode == 1 and "nowhere" in result.stderr
    assert outcome(gateway) == "signature_missing"


def test_a_reload_adds_and_removes_a_listener(launch):
    gateway, port = launch(OPEN), free_port()
    gateway.reload(listen=[Gateway.listener(), Gateway.listener(address=f"127.0.0.1:{port}")])
    assert [outcome(gateway), outcome(gateway, port=port)] == [200, 200]
    gateway.reload(listen=[Gateway.listener()])
    eventually(lambda: not is_listening(port), "the port to close")
    assert outcome(gateway) == 200


def test_a_port_that_is_taken_fails_the_whole_reload(launch, upstream):
    gateway = launch(OPEN)
    listen = [Gateway.listener(), Gateway.listener(address=f"127.0.0.1:{upstream.port}")]
    gateway.reload("reload_failed", listen=listen, routes=[ROOT])
    assert outcome(gateway) == 200


@pytest.mark.parametrize("layout", ["kubernetes", "certbot"])
def test_a_certificate_is_reloaded_through_a_swapped_symlink(launch, authority, tmp_path, layout):
    old, new, live = (tmp_path / name for name in ("old", "new", "live"))
    for folder in (old, new, live):
        folder.mkdir()
    # Equal times, as after a restore: only the contents or the inodes tell the files apart.
    for path in (*authority.issue(old), *authority.issue(new)):
        os.utime(path, (1e9, 1e9))
    names = ("server.pem", "server.key")
    point(live / "..data", old)
    for name in names:
        point(live / name, f"..data/{name}" if layout == "kubernetes" else old / name)
    gateway = launch(OPEN, listen=[Gateway.listener(certificate=live / names[0], key=live / names[1])])
    with gateway.connect() as earlier:
        assert served_certificate(gateway) == certificate_in(old)
        if layout == "kubernetes":
            point(live / "..data", new)
        else:
            for name in names:
                point(live / name, new / name)
        eventually(lambda: served_certificate(gateway) == certificate_in(new), "the new certificate")
        assert earlier.send(Request()).outcome == 200


def test_a_certificate_waits_for_its_key_and_brings_no_other_change(launch, authority, tmp_path):
    gateway = launch(OPEN)
    before = served_certificate(gateway)
    gateway.configure(routes=[ROOT])
    certificate, private_key = authority.issue(tmp_path)
    certificate.replace(gateway.folder / "server.pem")
    eventually(lambda: any("does not match" in event["message"] for event in gateway.events()), "a warning")
    assert served_certificate(gateway) == before
    private_key.replace(gateway.folder / "server.key")
    eventually(lambda: served_certificate(gateway) == certificate_in(gateway.folder), "the new certificate")
    assert outcome(gateway) == 200


@pytest.mark.parametrize("how", [signal.SIGUSR1, signal.SIGHUP], ids=["SIGUSR1", "SIGHUP"])
def test_logs_are_reopened_for_logrotate(launch, how):
    gateway = launch(OPEN, log={"access": "access.log", "audit": "audit.log"})
    log, rotated = gateway.folder / "access.log", gateway.folder / "access.log.1"
    gateway.send(Request("GET", "/before"))
    eventually(lambda: json_lines(log), "the first line")
    log.rename(rotated)
    (gateway.folder / "audit.log").rename(gateway.folder / "audit.log.1")
    gateway.process.send_signal(how)
    eventually(
        lambda: not any(name.endswith(".log.1") for name in open_files(gateway).values()), "the old files to close"
    )
    gateway.send(Request("GET", "/after"))
    eventually(lambda: json_lines(log), "a line in the new file")
    assert [line["path"] for line in json_lines(rotated) + json_lines(log)] == ["/before", "/after"]
    assert (gateway.folder / "audit.log").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    ],
    ids=["bom-crlf", "utf-16", "json"],
)
def test_a_file_serves_however_it_was_saved(launch, upstream, save):
    gateway = launch()
    gateway.configure(routes=None)
    (gateway.folder / "vendor").write_text("sesame\n")
    routes = """
x-open: &open {upstream: api, signature: Off, set_headers: {X-Key: "${file:vendor}"}}
routes:
  - {<<: *open, path: /, max_body: 1 KiB, response_timeout: 5m}
  - {<<: *open, path: /small, max_body: 1kB, response_timeout: 300}
"""
    gateway.config_file.write_bytes(save(gateway.config_file.read_text() + routes))
    gateway.reload()
    outcomes = [outcome(gateway, Request("PUT", path, body=bytes(1024))) for path in ("/", "/small")]
    assert outcomes == [200, "body_too_large"]
    assert upstream.last.header("x-key") == "sesame"
