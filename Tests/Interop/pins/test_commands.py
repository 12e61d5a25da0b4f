"""`pins hash`, `sign`, `verify` and `status`, and lists that are signed offline."""

import base64
import hashlib
import json
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa
from harness import BINARY, eventually, tool
from harness.pki import new_key, private_pem

from .support import (
    DAY,
    SIGNER,
    current,
    fetch,
    install,
    listed,
    pin,
    public_pem,
    section,
    served,
    stages,
    verify_json,
    verify_jws,
)


def run(*command, data=None):
    return subprocess.run(command, input=data, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize("kind", ["rsa:2048", "ec -pkeyopt group:P-256", "ec -pkeyopt group:P-384", "ed25519"])
def test_hash_equals_the_openssl_pipeline(tmp_path, kind):
    openssl, key = tool("openssl"), tmp_path / "key"
    request = [openssl, "req", "-config", "/dev/null", "-subj", "/CN=a", "-noenc"]
    certificate = run(*request, "-x509", "-newkey", *kind.split(), "-keyout", key)
    public = run(openssl, "x509", "-pubkey", "-noout", data=certificate)
    spki = run(openssl, "pkey", "-pubin", "-outform", "der", data=public)
    expected = base64.b64encode(run(openssl, "dgst", "-sha256", "-binary", data=spki)).decode()
    form = {"r": ("DER", "PKCS1"), "ec": ("X962", "UncompressedPoint"), "ed": ("Raw", "Raw")}[
        kind[:2].replace("rs", "r")
    ]
    raw = serialization.load_pem_public_key(public).public_bytes(
        getattr(serialization.Encoding, form[0]), getattr(serialization.PublicFormat, form[1])
    )
    inputs = [certificate, public, spki, key.read_bytes(), public.decode().encode("utf-16")]
    inputs += [run(*request, "-new", "-key", key, "-outform", encoding) for encoding in ("pem", "der")]
    inputs += [run(openssl, "x509", "-outform", "der", data=certificate)]
    if kind != "ed25519":
        inputs += [run(openssl, "pkey", "-in", key, "-traditional")]
    if kind.startswith("rsa"):
        inputs += [run(openssl, "rsa", "-in", key, "-RSAPublicKey_out")]
    for data in inputs:
        answer = json.loads(run(BINARY, "pins", "hash", "--json", "-", data=data))
        assert answer == {"pin": expected, "raw_key_hash": base64.b64encode(hashlib.sha256(raw).digest()).decode()}


@pytest.mark.parametrize(
    "data",
    [b"", b"\x30\x03\x02\x01", public_pem(SIGNER)[:-30], public_pem(SIGNER).replace(b"MF", b"MA", 1)],
    ids=["empty", "der", "cut", "damaged"],
)
def test_hash_refuses_what_is_no_key(data):
    result = subprocess.run([BINARY, "pins", "hash", "-"], input=data, capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (1, b"")


@pytest.mark.parametrize("name", ["pins.json", "pins.jws"])
def test_verify_refuses_other_keys_changes_and_expired_lists(pinned, name):
    gateway = pinned(new_key(), section())
    document = fetch(gateway, name).body.decode()
    (gateway.folder / "other.pub").write_bytes(public_pem(new_key()))

    def verify(text, *keys):
        options = [word for key in keys for word in ("--public-key", key)]
        result = gateway.run("pins", "verify", *options, "-", stdin=text, check=False, config=False)
        return result.returncode, result.stderr.strip().rpartition(": ")[2]

    untrusted = (1, "none of its signatures is from a trusted key")
    assert verify(document, "other.pub", "pins.pub") == (0, "")
    assert verify(document, "other.pub") == untrusted
    assert (
        verify(document.replace("api.test", "bad.test").replace('"payload":"ey', '"payload":"ez'), "pins.pub")
        == untrusted
    )
    gateway.advance(60 * DAY)
    assert verify(document, "pins.pub") == (1, "it has expired")


def sign(gateway, *options):
    """Signs offline, and waits until the gateway serves that list."""
    gateway.run("pins", "sign", *(options or ("--key", "pins.key")))
    if gateway.process:
        written = (gateway.folder / "lists/pins.jws").read_bytes()
        eventually(lambda: fetch(gateway).body == written, "the new list")
    return gateway


def test_a_rotation_with_lists_that_are_signed_offline(pinned):
    old, new = new_key(), new_key()
    gateway = pinned(old, section(signed="lists"), start=False)
    assert "sealwick pins sign" in gateway.run("check", check=False).stderr
    sign(gateway).start()
    assert fetch(gateway, "pins.json").body == (gateway.folder / "lists/pins.json").read_bytes()
    serial = current(gateway)["serial"]

    # Only a served list starts a key's propagation.
    gateway.reload(pins=section(new, signed="lists"))
    assert gateway.events("pin_list_outdated")
    assert stages(gateway)[pin(new)] == "unpublished"
    install(gateway, new)
    gateway.advance(31 * DAY)
    gateway.wait_for_event("pin_list_expiring")
    assert pin(served(gateway)) == pin(old)
    result = gateway.run("pins", "status", check=False)
    assert (result.returncode, "the pin list expires" in result.stderr) == (1, True)

    assert set(listed(sign(gateway))) == {pin(old), pin(new)}
    assert current(gateway)["serial"] > serial
    assert gateway.run("pins", "status").returncode == 0
    gateway.advance(14 * DAY)
    gateway.wait_for_event("certificate_released")
    assert pin(served(gateway)) == pin(new)


def test_a_list_that_would_do_harm_is_not_served(pinned):
    key = new_key()
    gateway = sign(pinned(key, section(signed="lists"), start=False)).start()
    lists, earlier = gateway.folder / "lists", gateway.folder / "earlier"
    shutil.copytree(lists, earlier)
    gateway.advance(60)
    good = fetch(sign(gateway)).body

    def replace_with(folder):
        before = len(gateway.events("pin_list_refused"))
        shutil.copytree(folder, lists, dirs_exist_ok=True)
        return gateway.wait_for_event("pin_list_refused", after=before)["message"]

    assert "serial is lower" in replace_with(earlier)
    elsewhere = sign(pinned(new_key(), section(signed="lists"), start=False, now=gateway.now() + 60))
    assert f"does not pin {pin(key)}" in replace_with(elsewhere.folder / "lists")
    before = len(gateway.events("pin_list_failed"))
    (lists / "pins.jws").write_text("{")
    gateway.wait_for_event("pin_list_failed", after=before)
    assert fetch(gateway).body == good


@pytest.mark.parametrize("ending", ["", " | base64"])
def test_an_outside_command_signs(pinned, ending):
    gateway = pinned(new_key(), section(signed="lists"), start=False)
    quantum = mldsa.MLDSA65PrivateKey.generate()
    (gateway.folder / "pq.key").write_bytes(private_pem(quantum))
    (gateway.folder / "pq.pub").write_bytes(public_pem(quantum))
    command = f"'{tool('openssl')}' dgst -sha256 -sign pins.key{ending}"
    sign(gateway, "--command", command, "--public-key", "pins.pub", "--key", "pq.key")
    short = verify_json((gateway.folder / "lists/pins.json").read_bytes())
    assert verify_jws((gateway.folder / "lists/pins.jws").read_bytes())["pins"] == short["pins"]
    gateway.run("pins", "verify", "--public-key", "pq.pub", "lists/pins.jws", config=False)


@pytest.mark.parametrize("command", ["exit 3", "true", "'{}' dgst -sha384 -sign pins.key"])
def test_a_command_that_gives_no_valid_signature_writes_nothing(pinned, command):
    gateway = pinned(new_key(), section(signed="lists"), start=False)
    options = ["--command", command.format(tool("openssl")), "--public-key", "pins.pub"]
    result = gateway.run("pins", "sign", *options, check=False)
    assert (result.returncode, "signing command" in result.stderr) == (1, True)
    assert not (gateway.folder / "lists").exists()


@pytest.mark.parametrize(("days", "code"), [(31, 0), (29, 1)])
def test_status_needs_no_gateway_and_no_signing_key(pinned, days, code):
    key, backup = new_key(), new_key()
    gateway = pinned(key, section(backup), days=days, start=False)
    (gateway.folder / "pins.key").unlink()
    result = gateway.run("pins", "status", check=False)
    assert result.returncode == code
    assert f"{pin(key)}  serving" in result.stdout
    assert f"{pin(backup)}  published; safe to serve from" in result.stdout
    assert not gateway.state_dir.exists()
