"""A client of the X-Signature scheme."""

import hashlib
import time
import urllib.parse
import uuid

from .signing import HMAC, b64url


def x_sign(request, key, *, created=None, target=None, body_hash=None, key_id=..., encode=b64url):
    """Returns a signed copy. `target` and `body_hash` replace what is signed; `key_id` None sends no X-Key-ID."""
    timestamp, nonce = str(created or int(time.time())), str(uuid.uuid4()).upper()
    if target is None:
        path, mark, query = request.target.partition("?")
        target = (urllib.parse.unquote(path).rstrip("/") or "/") + mark + query
    if body_hash is None:
        body_hash = hashlib.sha256(request.body).hexdigest() if request.body else ""
    text = "\n".join([timestamp, nonce, request.method, target, body_hash]).encode()
    signature = key.sign(text) if key.alg == HMAC else key.sign_der(text)
    added = [("X-Timestamp", timestamp), ("X-Nonce", nonce), ("X-Signature", encode(signature))]
    if key_id is not None:
        added.append(("X-Key-ID", key.id if key_id is ... else key_id))
    return request.changed(headers=request.headers + added, base=text)
