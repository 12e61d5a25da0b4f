"""Simulated attested devices: a backup for `sealwick store import`, and their private keys for the load generator."""

import json
import os
import time

import cbor2
import jwt
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from harness import APP_ID, Key, b64, b64url
from harness.pki import new_key
from harness.signing import HMAC, P256, sha256

from .gateway import MASTER_SECRET

ML_DSA = "ml-dsa-65"
ISSUER, AUDIENCE = "https://login.example.com", "api.example.com"
AT_REST = AESGCM(HKDF(hashes.SHA256(), 32, None, b"sealwick-store-v1 keys at rest").derive(MASTER_SECRET))


class Devices:
    """Each has a device key of the algorithm `alg`, an App Attest key and an issued HMAC key.

    With `step_up` it also has its user's step-up key, which follows the HMAC key in `hmac_keys`.
    """

    def __init__(self, folder, count, alg=P256, step_up=False):
        self.folder, self.count, self.alg, self.step_up = folder, count, alg, step_up
        self.backup, self.state = folder / "backup.jsonl", folder / "state"
        self.hmac_keys, self.device_keys = folder / "hmac.keys", folder / "device.keys"

    def generate(self):
        now = int(time.time())
        with self.backup.open("w") as backup, self.hmac_keys.open("w") as issued, self.device_keys.open("w") as own:
            print(
                json.dumps({"format": "sealwick-store", "version": 2 if self.step_up else 1, "time": now}), file=backup
            )
            for number in range(self.count):
                key, attest_key = Key(self.alg), Key(P256)
                hmac_key = Key(HMAC, b64url(os.urandom(32)))
                backup.writelines(json.dumps(record) + "\n" for record in records(key, attest_key, hmac_key, now))
                secrets = [hmac_key.private.hex()]
                if self.step_up:
                    approver = Key(P256)
                    print(json.dumps(step_up_record(approver, key, user(number), now)), file=backup)
                    secrets.append(private_hex(approver))
                print(hmac_key.id, *secrets, file=issued)
                print(key.id, private_hex(key), private_hex(attest_key), file=own)
            print(json.dumps({"end": {"records": (4 if self.step_up else 3) * self.count}}), file=backup)

    def issue_tokens(self, folder):
        """Writes an ES256 token for each device. Returns that file, and the `tokens` section that binds them."""
        key, now = new_key(), int(time.time())
        public = jwt.get_algorithm_by_name("ES256").to_jwk(key.public_key(), as_dict=True)
        (folder / "jwks.json").write_text(json.dumps({"keys": [public | {"kid": "bench", "alg": "ES256"}]}))
        claims = {"iss": ISSUER, "aud": AUDIENCE, "iat": now, "exp": now + 7200, "scope": "accounts payments"}
        with (folder / "tokens").open("w") as tokens:
            for number in range(self.count):
                own = {"sub": user(number), "jti": os.urandom(16).hex()}
                print(jwt.encode(claims | own, key, "ES256", {"kid": "bench"}), file=tokens)
        return folder / "tokens", {"issuer": ISSUER, "audience": AUDIENCE, "jwks": folder / "jwks.json", "bind": True}


def user(number):
    return f"user-{number:07}"


def private_hex(key):
    if key.alg == P256:
        return f"{key.private.private_numbers().private_value:064x}"
    return key.private.private_bytes_raw().hex()


def thumbprint(alg, public):
    """RFC 7638."""
    if alg == P256:
        members = {"crv": "P-256", "kty": "EC", "x": b64url(public[1:33]), "y": b64url(public[33:])}
    else:
        members = {"alg": alg.upper(), "kty": "AKP", "pub": b64url(public)}
    return sha256(json.dumps(members, separators=(",", ":")).encode())


def step_up_record(approver, device_key, owner, now):
    key = {"id": approver.id, "kind": "step_up", "alg": P256, "material": b64(approver.public), "user": owner}
    return {"key": key | {"device_id": device_key.id, "issued_by": device_key.id, "created_at": now}}


def records(key, attest_key, hmac_key, now):
    public, attest_public, nonce = key.public, attest_key.public, os.urandom(12)
    attested = cbor2.dumps([1, attest_public, APP_ID, "production", b"", []])
    device = {
        "id": key.id,
        "key_id": key.id,
        "key_thumbprint": b64(thumbprint(key.alg, public)),
        "enrolled_at": now,
        "updated_at": now,
        "flags": [],
        "attestation": {"key_id": b64(sha256(attest_public)), "key": b64(attested)},
    }
    owned = {"device_id": key.id, "created_at": now}
    sealed = nonce + AT_REST.encrypt(nonce, hmac_key.private, hmac_key.id.encode())
    issued = {"material": b64(sealed), "issued_by": key.id, "expires_at": now + 3650 * 86400}
    return [
        {"device": device},
        {"key": {"id": key.id, "kind": "device", "alg": key.alg, "material": b64(public)} | owned},
        {"key": {"id": hmac_key.id, "kind": "issued", "alg": HMAC} | issued | owned},
    ]
