"""The client's side of sealed bodies: X-Wing and RFC 9180's key schedule on pyca/cryptography's primitives."""

import base64
import hashlib
import hmac
import secrets

from cryptography.hazmat.primitives.asymmetric import mlkem, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .signing import b64

INFO = b"sealwick-seal-v1"
SUITE = b"HPKE-v1HPKE\x64\x7a\x00\x01\x00\x02"
PKCS8_PREFIX = bytes.fromhex("3034020100300d060b2b0601040183e62d81c87a0420")


class SealKey:
    def __init__(self, id="2027a"):
        self.id, self.seed = id, secrets.token_bytes(32)
        expanded = hashlib.shake_256(self.seed).digest(96)
        self.lattice = mlkem.MLKEM768PrivateKey.from_seed_bytes(expanded[:64]).public_key()
        self.curve = x25519.X25519PrivateKey.from_private_bytes(expanded[64:]).public_key()

    def setting(self, folder):
        """This key as an entry of `seal.keys`."""
        path = folder / f"seal-{self.id}.key"
        label = "PRIVATE KEY-----\n"
        path.write_text(f"-----BEGIN {label}{b64(PKCS8_PREFIX + self.seed)}\n-----END {label}")
        return {"id": self.id, "key": path}

    def encapsulate(self):
        lattice_secret, ciphertext = self.lattice.encapsulate()
        ephemeral = x25519.X25519PrivateKey.generate()
        share = ephemeral.public_key().public_bytes_raw()
        parts = [lattice_secret, ephemeral.exchange(self.curve), share, self.curve.public_bytes_raw(), b"\\.//^\\"]
        return hashlib.sha3_256(b"".join(parts)).digest(), ciphertext + share


def extract(label, salt=b"", material=b""):
    return hmac.digest(salt, SUITE + label + material, "sha256")


def expand(key, label, info, length=32):
    return hmac.digest(key, length.to_bytes(2) + SUITE + label + info + b"\x01", "sha256")[:length]


def seal_header(key_id, enc):
    return f'key="{key_id}", enc=:{b64(enc)}:'


class Seal:
    """One exchange. `request` is the sealed request, not yet signed."""

    def __init__(self, plain, key):
        shared, self.enc = key.encapsulate()
        context = b"\x00" + extract(b"psk_id_hash") + extract(b"info_hash", material=INFO)
        secret = extract(b"secret", shared)
        cipher, nonce = AESGCM(expand(secret, b"key", context)), expand(secret, b"base_nonce", context, 12)
        body = plain.body and cipher.encrypt(nonce, plain.body, f"{plain.method} {plain.target}".encode())
        self.request = plain.changed(body=body).with_header("Sealwick-Sealed", seal_header(key.id, self.enc))
        self.answer_key = expand(expand(secret, b"exp", context), b"sec", b"sealwick-response-v1")

    def open(self, response):
        header = response.header("sealwick-sealed")
        assert header and response.values("cache-control") == ["no-store"], response
        sealed = response.body if header == "?1" else base64.b64decode(header.strip(":"), validate=True)
        return AESGCM(self.answer_key).decrypt(sealed[:12], sealed[12:], str(response.status).encode())
