"""Writes tokens.json: a JWKS and one token per algorithm, made by PyJWT and pyca/cryptography with throwaway keys."""

import json
import os
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa
from jwcrypto.jwk import JWK
from jwt.utils import base64url_encode

CLAIMS = {"iss": "https://login.example.com", "aud": "api", "sub": "zoë 100%", "iat": 1800000000, "exp": 1800000600}


def text(data):
    return base64url_encode(data).decode()


def main():
    rsa_key = rsa.generate_private_key(65537, 2048)
    signers = {
        "RS256": rsa_key,
        "PS256": rsa_key,
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
        "HS256": os.urandom(32),
    }
    keys, tokens = [], {}
    for name, key in signers.items():
        public = key if name == "HS256" else key.public_key()
        keys.append(jwt.get_algorithm_by_name(name).to_jwk(public, as_dict=True) | {"kid": name, "alg": name})
        tokens[name] = jwt.encode(CLAIMS, key, name, {"kid": name})
    thumbprints = {key["kid"]: JWK(**key).thumbprint() for key in keys if key["kty"] in ("EC", "OKP")}

    name, key = "ML-DSA-44", mldsa.MLDSA44PrivateKey.generate()
    keys.append({"kty": "AKP", "kid": name, "alg": name, "pub": text(key.public_key().public_bytes_raw())})
    signed = ".".join(text(json.dumps(part).encode()) for part in ({"alg": name, "kid": name}, CLAIMS))
    tokens[name] = f"{signed}.{text(key.sign(signed.encode()))}"

    document = {"keys": keys, "tokens": tokens, "thumbprints": thumbprints}
    Path(__file__).with_name("tokens.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
