"""Server keys, certificates with chosen dates, and an app that pins."""

import base64
import datetime
import hashlib
import ipaddress
import json
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from harness import HOST, HTTP1, Request, eventually
from harness.pki import PEM, new_key, private_pem
from jwcrypto import jwk, jws

DAY = 86400
SPKI = serialization.PublicFormat.SubjectPublicKeyInfo
SIGNER = new_key()


def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def pin(holder):
    """Of a private key or a certificate."""
    der = holder.public_key().public_bytes(serialization.Encoding.DER, SPKI)
    return base64.b64encode(hashlib.sha256(der).digest()).decode()


def public_pem(key):
    return key.public_key().public_bytes(PEM, SPKI)


def seconds(text):
    return int(datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp())


def section(*backups, hosts=None, override=(), retired=(), **settings):
    lists = {"backups": backups, "override": override, "retired": retired}
    host = {name: [pin(key) for key in keys] for name, keys in lists.items()}
    signing = {} if "signed" in settings else {"signing_keys": ["pins.key"]}
    return signing | {"hosts": hosts or {HOST: host}} | settings


def write_certificate(gateway, key, days=90, stem="server", names=(HOST,)):
    """The certificate and its key go into one file, which is replaced in one step."""
    alternatives = [x509.IPAddress(ipaddress.ip_address(n)) if n[-1].isdigit() else x509.DNSName(n) for n in names]
    certificate = (
        x509.CertificateBuilder(gateway.authority.name, x509.Name([]), key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1))
        .not_valid_after(datetime.datetime.fromtimestamp(gateway.now() + days * DAY, datetime.UTC))
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=True)
        .sign(gateway.authority.key, hashes.SHA256())
    )
    (gateway.folder / "draft").write_bytes(certificate.public_bytes(PEM) + private_pem(key))
    (gateway.folder / "draft").replace(gateway.folder / f"{stem}.both")


def files(stem="server"):
    return {"certificate": f"{stem}.both", "key": f"{stem}.both"}


def install(gateway, key, **options):
    """Replaces a running gateway's certificate, and waits until it has read it."""
    before = len(gateway.events("certificate_reloaded"))
    write_certificate(gateway, key, **options)
    gateway.wait_for_event("certificate_reloaded", after=before)


def served(gateway, name=HOST, port=None, ciphers=None):
    """The certificate of a new handshake. `ciphers` asks for TLS 1.2, in which they choose the kind of key."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if ciphers:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)
    with HTTP1(port or gateway.port, context, server_name=name) as client:
        return x509.load_der_x509_certificate(client.socket.getpeercert(binary_form=True))


def fetch(gateway, name="pins.jws", method="GET", **headers):
    return gateway.send(Request(method, f"/.well-known/sealwick/{name}", headers=headers))


def verify_jws(document, key=SIGNER):
    token = jws.JWS()
    token.deserialize(document.decode())
    token.verify(jwk.JWK.from_pem(public_pem(key)), alg="ES256")
    return json.loads(token.payload)


def verify_json(document, key=SIGNER):
    """Encodes the list again as Foundation does, and checks the signature over that."""
    value = json.loads(document)
    signature = base64.b64decode(value.pop("signature"), validate=True)
    message = json.dumps(value, sort_keys=True, separators=(",", ":")).replace("/", "\\/")
    key.public_key().verify(signature, message.encode(), ec.ECDSA(hashes.SHA256()))
    return value


def current(gateway):
    return verify_jws(fetch(gateway).body)


def listed(gateway, host=HOST):
    return {entry["spkiHash"]: entry["isPrimary"] for entry in current(gateway)["pins"] if entry["host"] == host}


def advance(gateway, days):
    """Moves the clock by ten minutes or more, and waits until a gateway that signs has noticed."""
    gateway.advance(round(days * DAY))
    eventually(lambda: gateway.metric("sealwick_pin_list_serial") > gateway.now() - 600, "a new list")


def status(gateway):
    return json.loads(gateway.run("pins", "status", "--json", check=False).stdout)


def stages(gateway):
    return {key["pin"]: key["stage"] for host in status(gateway)["hosts"] for key in host["keys"]}


class PinnedApp:
    """Follows docs/protocol.md. It fetches a list only when told to, so its pins are as old as the test makes them."""

    def __init__(self, gateway):
        self.list = current(gateway)

    def refresh(self, gateway):
        """Whether it took the gateway's list."""
        offered = current(gateway)
        is_taken = offered["serial"] >= self.list["serial"] and gateway.now() < seconds(offered["expiresAt"])
        self.list = offered if is_taken else self.list
        return is_taken

    def connects(self, gateway):
        certificate = served(gateway)
        assert gateway.now() < seconds(self.list["expiresAt"])
        is_pinned = pin(certificate) in [entry["spkiHash"] for entry in self.list["pins"] if entry["host"] == HOST]
        return gateway.now() < certificate.not_valid_after_utc.timestamp() and (is_pinned or not self.list["enforce"])
