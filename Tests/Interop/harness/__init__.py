"""Outside clients and servers for testing the real binary. Nothing here shares code with it."""

from .app import WELL_KNOWN, App
from .apple import APP_ID, AppleDevice, AttestationRoot
from .clients import HTTP1, HTTP2
from .gateway import Gateway
from .messages import HOST, Request, Response, assert_refused
from .pki import Authority
from .signing import ALGORITHMS, Key, b64, b64url, sign
from .tokens import IdentityProvider, bearer
from .tools import BINARY, curl, free_port, s_client, tool
from .upstreams import Nginx, Recorder
from .waiting import eventually
from .xsignature import x_sign

__all__ = [
    "ALGORITHMS",
    "APP_ID",
    "BINARY",
    "HOST",
    "HTTP1",
    "HTTP2",
    "WELL_KNOWN",
    "App",
    "AppleDevice",
    "AttestationRoot",
    "Authority",
    "Gateway",
    "IdentityProvider",
    "Key",
    "Nginx",
    "Recorder",
    "Request",
    "Response",
    "assert_refused",
    "b64",
    "b64url",
    "bearer",
    "curl",
    "eventually",
    "free_port",
    "s_client",
    "sign",
    "tool",
    "x_sign",
]
