"""Requests that break off at any point, on either side and during reloads, must leave nothing behind."""

import contextlib
import random
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import HTTP1, Request, eventually
from hyperframe import frame

from .frames import CANCEL, Frames
from .support import OPEN, open_files, outcome, spooled_files

SITE = """http2 on; keepalive_requests 7;
    location ~ /drop$ { return 444; }
    location ~ /small$ { return 200 ok; }
    location ~ /strict$ { client_max_body_size 1; return 200; }
    location ~ /slow$ { limit_rate 20k; try_files /large =404; }
    location ~ /large$ { error_page 405 =200 $uri; try_files /large =404; }"""


def any_request(gateway, key, chance):
    target = chance.choice(["/open/", "/"]) + chance.choice(["drop", "small", "strict", "slow", "large"])
    body = bytes(chance.choice([0, 0, 10, 5000, 15_000]))
    headers = {"Expect": "100-continue"} if chance.random() < 0.2 else {}
    method = chance.choice(["PUT", "POST"] if body else ["GET", "HEAD"])
    request = Request(method, target, announce_length=chance.random() < 0.7, headers=headers, body=body)
    return gateway.sign(request, key) if chance.random() < 0.9 else request


def any_frames(client, request, chance):
    frames = [client.head(request, ["END_HEADERS"]), frame.DataFrame(client.stream, request.body[:3000])]
    frames.append(frame.DataFrame(client.stream, request.body[3000:], flags=["END_STREAM"]))
    reset = frame.RstStreamFrame(chance.randrange(1, client.stream + 1, 2), CANCEL)
    return frames[: chance.choice([1, 2, 3, 3, 3])] + [reset] * (chance.random() < 0.4)


def interrupt(gateway, key, seed):
    chance = random.Random(seed)
    with gateway.connect(chance.choice([HTTP1, Frames])) as client, contextlib.suppress(OSError):
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", chance.random() < 0.5, 0))
        for _ in range(chance.randint(1, 6)):
            request = any_request(gateway, key, chance)
            if isinstance(client, Frames):
                client.write(*any_frames(client, request, chance))
            else:
                client.write(bytes(request)[: chance.choice([None, None, None, -1, -2000])])
            time.sleep(chance.choice([0, 0.001, 0.01]))


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_interrupted_requests_leave_no_descriptor_or_quota_behind(launch, nginx, key, protocol):
    origin = nginx(SITE)
    (origin.root / "large").write_bytes(bytes(1 << 20))

    def upstreams(idle):
        return {"api": {"servers": [origin.url], "protocol": protocol, "timeouts": {"idle": f"{idle}ms"}}}

    def sockets():
        return sum(name.startswith("socket:") for name in open_files(gateway).values())

    gateway = launch({}, OPEN | {"path": "/open"}, upstreams=upstreams(100), limits={"body_memory": "4KiB"})
    before = sockets()
    with ThreadPoolExecutor(6) as clients:
        for number, _ in enumerate(clients.map(lambda seed: interrupt(gateway, key, seed), range(360))):
            if number % 40 == 0:
                gateway.reload(upstreams=upstreams(101 + number // 40 % 2))
    eventually(lambda: sockets() == before and not spooled_files(gateway), "every descriptor to close")
    for gauge in ("sealwick_connections", "sealwick_body_memory_bytes", "sealwick_spool_bytes"):
        eventually(lambda gauge=gauge: gateway.metric(gauge) == 0, f"{gauge} to be 0")
    assert outcome(gateway, Request("GET", "/open/small")) == 200
