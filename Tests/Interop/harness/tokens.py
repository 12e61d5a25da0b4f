"""An identity provider: tokens from PyJWT, and their keys on a local HTTPS server."""

import json
import secrets
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from .messages import HOST, Request, Response
from .pki import new_key
from .upstreams import Recorder

ISSUER = "https://login.test"
GENERATORS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "PS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": new_key,
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
    "HS256": lambda: secrets.token_bytes(32),
}


class IdentityProvider:
    """Publishes `jwks`, unless `answer` holds a Response to give instead."""

    def __init__(self, authority, folder):
        self.keys, self.jwks, self.answer = {}, [], None
        self.ca_file = folder / "provider-ca.pem"
        self.ca_file.write_bytes(authority.pem)
        self.server = Recorder(self.respond, context=authority.server_context(folder, "provider"))
        self.add_key("first")

    def respond(self, _):
        return self.answer or Response(body=self.document(), headers={"Content-Type": "application/json"})

    def document(self):
        return json.dumps({"keys": self.jwks}).encode()

    def setting(self, **options):
        """The `tokens` section for this provider."""
        return {"issuer": ISSUER, "audience": HOST, "jwks": f"{self.server.url}/jwks", "ca": self.ca_file} | options

    def add_key(self, kid, alg="ES256", publish=True):
        private = GENERATORS[alg]()
        self.keys[kid] = alg, private
        jwk = jwt.get_algorithm_by_name(alg).to_jwk(private if alg == "HS256" else private.public_key(), as_dict=True)
        if publish:
            self.jwks.append(jwk | {"kid": kid, "alg": alg})

    def claims(self, now=None, **changes):
        """Good for ten minutes. A change to None leaves that claim out."""
        now = now or int(time.time())
        claims = {"iss": ISSUER, "aud": HOST, "sub": "ada", "iat": now, "exp": now + 600, "jti": secrets.token_hex(8)}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def token(self, kid="first", **changes):
        alg, private = self.keys[kid]
        return jwt.encode(self.claims(**changes), private, alg, {"kid": kid})

    def close(self):
        self.server.close()


def bearer(token, target="/", method="GET"):
    return Request(method, target, headers={"Authorization": f"Bearer {token}"})
