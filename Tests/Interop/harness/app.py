"""An installed app: its keys, and its side of the endpoints for devices."""

import base64

from .messages import Request
from .signing import HMAC, P256, Key, b64, sha256

WELL_KNOWN = "/.well-known/sealwick/"


class App:
    """`apple` is an AppleDevice, or None where there is no App Attest."""

    def __init__(self, gateway, apple=None, alg=P256):
        self.gateway, self.apple = gateway, apple
        self.key = Key(alg)
        self.id = self.key.id

    def challenge(self):
        response = self.gateway.send(Request("POST", WELL_KNOWN + "challenge"))
        assert response.outcome == 200, response
        return response.json()["challenge"]

    def enrolment_body(self, challenge=None, **attest_options):
        challenge = challenge or self.challenge()
        body = {"challenge": challenge, "alg": self.key.alg, "public_key": b64(self.key.public)}
        if self.apple:
            client_data_hash = sha256(f"sealwick-enrol-v1\n{challenge}\n{self.key.id}".encode())
            attestation = self.apple.attest(client_data_hash, **attest_options)
            body["app_attest"] = {"key_id": b64(self.apple.key_id), "attestation": b64(attestation)}
        return body

    def enrolment(self, body=None, headers=None):
        request = Request.of_json("POST", WELL_KNOWN + "devices", body or self.enrolment_body(), headers)
        return self.gateway.sign(request, self.key)

    def enrol(self, status=201, **options):
        response = self.gateway.send(self.enrolment(**options))
        assert response.outcome == status, response
        answer = response.json()
        assert (answer["device_id"], answer["key_id"]) == (self.id, self.key.id)
        self.attested = answer["attested"]
        return self

    def sign(self, request=None, key=None, counter=None, **options):
        """Signs with the device key unless given another, and adds an assertion where it can."""
        signed = self.gateway.sign(request or Request(), key or self.key, **options)
        return self.apple.vouch(signed, counter) if self.apple else signed

    def key_request(self, key=None):
        return self.sign(Request.of_json("POST", WELL_KNOWN + "keys", {"alg": HMAC}), key)

    def obtain_key(self):
        response = self.gateway.send(self.key_request())
        assert response.outcome == 201, response
        answer = response.json()
        key = Key(HMAC, answer["key_id"], base64.b64decode(answer["secret"], validate=True))
        key.expires_at = answer["expires_at"]
        return key

    def rotation(self, new, key=None, prover=None):
        proof = (prover or new).sign(f"sealwick-key-v1\n{self.id}\n{new.id}".encode())
        body = {"alg": new.alg, "public_key": b64(new.public), "proof": b64(proof)}
        return self.sign(Request.of_json("POST", WELL_KNOWN + "keys", body), key)

    def rotate(self, alg=P256):
        """Replaces the device key, and returns the old one."""
        old, new = self.key, Key(alg)
        response = self.gateway.send(self.rotation(new))
        assert response.outcome == 201, response
        assert response.json()["key_id"] == new.id
        self.key = new
        return old
