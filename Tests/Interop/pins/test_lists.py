"""The two documents, and their serials on one node and on two."""

import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, mldsa
from harness import HOST, Request, assert_refused, curl
from harness.pki import new_key, private_pem

from .support import (
    DAY,
    PinnedApp,
    advance,
    current,
    fetch,
    install,
    listed,
    pin,
    public_pem,
    seconds,
    section,
    verify_json,
    verify_jws,
)


def test_outside_libraries_verify_both_documents(pinned, version):
    key = new_key()
    backup = next(key for key in iter(new_key, None) if "/" in pin(key))
    gateway = pinned(key, section(backup))
    short, full = verify_json(fetch(gateway, "pins.json").body), current(gateway)
    assert full == short | {"serial": gateway.now(), "enforce": True, "sealKeys": []}
    assert (seconds(short["issuedAt"]), seconds(short["expiresAt"])) == (gateway.now(), gateway.now() + 60 * DAY)
    entry = {"host": HOST, "expiresAt": short["expiresAt"]}
    assert short["pins"] == [
        entry | {"spkiHash": pin(key), "isPrimary": True},
        entry | {"spkiHash": pin(backup), "isPrimary": False},
    ]
    assert gateway.metric("sealwick_pin_list_expiry_timestamp_seconds") == gateway.now() + 60 * DAY
    assert gateway.metric("sealwick_pin_warnings") == 0


def test_the_jws_publishes_the_seal_keys(pinned):
    gateway = pinned(new_key(), section())
    made = gateway.run("keys", "generate", "--alg", "x-wing", "--out", "seal.key", "--json", config=False)
    serial = current(gateway)["serial"]
    gateway.reload(seal={"keys": [{"id": "2027a", "key": "seal.key"}]})
    expected = [{"id": "2027a", "publicKey": json.loads(made.stdout)["raw_public_key"]}]
    assert current(gateway)["sealKeys"] == expected
    assert current(gateway)["serial"] > serial
    gateway.run("pins", "sign", "--key", "pins.key", "--out", "lists")
    assert verify_jws((gateway.folder / "lists/pins.jws").read_bytes())["sealKeys"] == expected


def test_every_signing_key_signs_the_jws(pinned):
    gateway = pinned(new_key(), section(signing_keys=["pq.key", "pins.key", "next.key"]), start=False)
    quantum, successor = mldsa.MLDSA65PrivateKey.generate(), new_key()
    (gateway.folder / "pq.key").write_bytes(private_pem(quantum))
    (gateway.folder / "next.key").write_bytes(private_pem(successor))
    document = fetch(gateway.start()).body
    assert verify_jws(document) == verify_jws(document, successor)
    envelope = json.loads(document)
    entry = envelope["signatures"][0]
    assert json.loads(base64.urlsafe_b64decode(entry["protected"] + "=="))["alg"] == "ML-DSA-65"
    message = f"{entry['protected']}.{envelope['payload']}".encode()
    quantum.public_key().verify(base64.urlsafe_b64decode(entry["signature"] + "=="), message)
    verify_json(fetch(gateway, "pins.json").body)


@pytest.mark.parametrize("kind", [ed25519.Ed25519PrivateKey, mldsa.MLDSA65PrivateKey])
def test_a_p256_signing_key_is_needed(pinned, kind):
    gateway = pinned(new_key(), section(), start=False)
    (gateway.folder / "pins.key").write_bytes(private_pem(kind.generate()))
    result = gateway.run("check", check=False)
    assert result.returncode == 1
    assert "P-256" in result.stderr


def test_curl_accepts_the_served_pin_and_no_other(pinned):
    backup = new_key()
    gateway = pinned(new_key(), section(backup))
    (primary,) = [value for value, is_primary in listed(gateway).items() if is_primary]
    assert curl(gateway, Request(), "--pinnedpubkey", f"sha256//{primary}").status == 200
    with pytest.raises(AssertionError, match="does not match pinned"):
        curl(gateway, Request(), "--pinnedpubkey", f"sha256//{pin(backup)}")


@pytest.mark.parametrize("name", ["pins.json", "pins.jws"])
def test_documents_are_cacheable(pinned, version, name):
    gateway = pinned(new_key(), section())
    tag = fetch(gateway, name).header("etag")
    assert fetch(gateway, name).header("cache-control") == "public, max-age=60"
    for condition in (tag, f'"other", {tag[2:]}', "*"):
        response = fetch(gateway, name, **{"If-None-Match": condition})
        assert (response.status, response.body, response.header("etag")) == (304, b"", tag)
    assert fetch(gateway, name, "HEAD").header("etag") == tag
    gateway.reload(pins=section(new_key()))
    assert fetch(gateway, name, **{"If-None-Match": tag}).status == 200


def test_without_pins_there_is_no_list(launch):
    gateway = launch()
    assert_refused(fetch(gateway), "route_unknown")
    assert "no `pins` section" in gateway.run("pins", "status", check=False).stderr


def test_a_missing_backup_is_warned_of(pinned):
    key = new_key()
    gateway = pinned(key, section(key))
    assert gateway.events("pin_backup_missing")
    assert "no backup pin" in gateway.run("check").stderr
    (gateway.folder / "next.pem").write_bytes(public_pem(new_key()))
    gateway.reload(pins=section(hosts={"API.test.": {"backups": "next.pem"}}))
    assert len(gateway.events("pin_backup_missing")) == 1
    assert len(listed(gateway)) == 2


def test_a_certificate_for_other_names_is_never_pinned(pinned):
    edge = new_key()
    gateway = pinned(new_key(), section(hosts={"cdn.test": {"backups": [f"sha256/{pin(edge)}"]}}))
    assert listed(gateway, "cdn.test") == {pin(edge): False}
    assert gateway.events("pin_host_not_served")


def test_serials_rise_with_changes_restarts_and_a_clock_that_steps_back(pinned):
    gateway = pinned(new_key(), section())
    serials = [current(gateway)["serial"]]
    gateway.reload(pins=section(new_key()))
    serials.append(current(gateway)["serial"])
    assert current(gateway.restart())["serial"] == serials[-1]
    advance(gateway, 59)
    assert seconds(current(gateway)["expiresAt"]) > gateway.now() + 59 * DAY
    serials.append(current(gateway)["serial"])
    gateway.kill()
    gateway.advance(-DAY)
    assert current(gateway.restart())["serial"] == serials[-1]
    assert seconds(current(gateway)["issuedAt"]) <= gateway.now()
    serials.append(current(gateway.restart(pins=section(enforce=False)))["serial"])
    assert serials == sorted(set(serials))


def test_an_app_that_alternates_between_nodes_follows_a_rolling_change(pinned):
    old, new = new_key(), new_key()
    first = pinned(old, section(old, new))
    second = pinned(old, section(old, new), now=first.now() + 5)
    app = PinnedApp(first)

    def visit_both():
        for source in (first, second, first):
            app.refresh(source)
            assert app.connects(first)
            assert app.connects(second)

    def pass_time(days):
        for node in (first, second):
            advance(node, days)
        assert fetch(first).header("etag") == fetch(second).header("etag") or listed(first) != listed(second)
        assert app.refresh(first)
        assert app.refresh(second)

    visit_both()
    pass_time(15)
    for node in (first, second):
        install(node, new)
        visit_both()
        pass_time(1)

    # The node that has the old settings signs last, and an app takes its list. That must not outlast the period.
    first.reload(pins=section(old, new, enforce=False))
    second.advance(60)
    second.stop()
    (second.state_dir / "pins.history").unlink()
    assert app.refresh(second.restart())
    assert not app.refresh(first)
    advance(first, 600 / DAY)
    assert app.refresh(first)
    assert app.list["enforce"] is False
