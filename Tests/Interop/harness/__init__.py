"""Outside clients and servers for testing the real binary. Nothing here shares code with it."""

from .apple import APP_ID, AppleDevice, AttestationRoot
from .clients import HTTP1, HTTP2
from .gateway import Gateway
from .messages import HOST, Request, Response, assert_refused
from .pki import Authority
from .signing import ALGORITHMS, Key, b64, b64url, sign
from .tools import BINARY, curl, free_port, s_client, tool
from .upstreams import Nginx, Recorder
from .waiting import eventually

__all__ = [
    "ALGORITHMS",
    "APP_ID",
    "BINARY",
    "HOST",
    "HTTP1",
    "HTTP2",
    "AppleDevice",
    "AttestationRoot",
    "Authority",
    "Gateway",
    "Key",
    "Nginx",
    "Recorder",
    "Request",
    "Response",
    "assert_refused",
    "b64",
    "b64url",
    "curl",
    "eventually",
    "free_port",
    "s_client",
    "sign",
    "tool",
]
