"""An RFC 9421 signer for all six algorithms, on pyca/cryptography."""

import base64
import hashlib
import hmac
import secrets
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .pki import new_key

HMAC, P256 = "hmac-sha256", "ecdsa-p256-sha256"
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
GENERATORS = {
    HMAC: lambda: secrets.token_bytes(32),
    P256: new_key,
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "ml-dsa-44": mldsa.MLDSA44PrivateKey.generate,
    "ml-dsa-65": mldsa.MLDSA65PrivateKey.generate,
    "ml-dsa-87": mldsa.MLDSA87PrivateKey.generate,
}
ALGORITHMS = list(GENERATORS)
TARGET = ["@method", "@authority", "@path", "@query"]
COVERED_IF_PRESENT = ["content-digest", "content-type", "content-encoding", "authorization", "idempotency-key"]


def b64(data):
    return base64.b64encode(data).decode()


def b64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sha256(data):
    return hashlib.sha256(data).digest()


class Key:
    """A signing key. Without an `id`, an asymmetric key has the one that enrolment gives it."""

    def __init__(self, alg=P256, id=None, private=None):
        self.alg = alg
        self.private = private or GENERATORS[alg]()
        self.id = id or b64url(sha256(self.public))

    @property
    def public(self):
        if self.alg == P256:
            return self.private.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return self.private.public_key().public_bytes_raw()

    def spki(self, encoding=Encoding.DER):
        return self.private.public_key().public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)

    def sign_der(self, message):
        return self.private.sign(message, ec.ECDSA(hashes.SHA256()))

    def sign(self, message):
        if self.alg == HMAC:
            return hmac.digest(self.private, message, "sha256")
        if self.alg == P256:
            return b"".join(half.to_bytes(32) for half in utils.decode_dss_signature(self.sign_der(message)))
        return self.private.sign(message)

    def setting(self, folder):
        """This key as an entry of `keys` in the configuration."""
        if self.alg == HMAC:
            return {"id": self.id, "alg": self.alg, "secret": b64(self.private)}
        path = folder / f"{sha256(self.public).hex()[:16]}.pub.pem"
        path.write_bytes(self.spki(Encoding.PEM))
        return {"id": self.id, "alg": self.alg, "public_key": path.name}


def content_digest(body, algorithm="sha-256"):
    return f"{algorithm}=:{b64(hashlib.new(algorithm.replace('-', ''), body).digest())}:"


def component_value(request, name):
    path, _, query = request.target.partition("?")
    authority = request.host.lower().removesuffix(":443")
    derived = {
        "@method": request.method,
        "@scheme": "https",
        "@authority": authority,
        "@path": path,
        "@query": f"?{query}",
        "@request-target": request.target,
        "@target-uri": f"https://{authority}{request.target}",
    }
    return derived[name] if name in derived else request.header(name)


def sign(request, key, *, components=None, cover=(), label="sealwick", digest=True, **parameters):
    """Returns a signed copy. `parameters` add to or replace created, nonce and keyid; None leaves one out."""
    if digest and request.body and not request.values("content-digest"):
        request = request.with_header("Content-Digest", content_digest(request.body))
    if components is None:
        components = TARGET + [name for name in COVERED_IF_PRESENT if request.values(name)] + list(cover)
    parameters = {"created": int(time.time()), "nonce": secrets.token_urlsafe(18), "keyid": key.id} | parameters
    inner = "(" + " ".join(f'"{name}"' for name in components) + ")"
    for name, value in parameters.items():
        if value is not None:
            inner += f';{name}="{value}"' if isinstance(value, str) else f";{name}={value}"
    lines = [f'"{name}": {component_value(request, name)}' for name in components]
    base = "\n".join([*lines, f'"@signature-params": {inner}']).encode("latin-1")
    added = [("Signature-Input", f"{label}={inner}"), ("Signature", f"{label}=:{b64(key.sign(base))}:")]
    return request.changed(headers=request.headers + added, base=base)
