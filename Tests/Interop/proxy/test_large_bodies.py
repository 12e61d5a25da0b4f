"""Spooling, back-pressure and bounded memory."""

import hashlib
import os
import queue
import random
import resource
import select
import subprocess
import threading

import pytest
from harness import Request, assert_refused, b64, eventually
from harness.tools import IS_SANITIZED
from harness.waiting import PATIENCE

from .support import MIB, OK, OPEN, curl_command, outcome, peak_memory, spooled_files

BLOCK = random.Random(1).randbytes(MIB)
# Far more than the kernel's socket buffers hold.
FLOOD = 256


def push(descriptor, stalled):
    """Writes FLOOD blocks, and calls `stalled` whenever the reader takes nothing for a while."""
    os.set_blocking(descriptor, False)
    for _ in range(FLOOD):
        rest = memoryview(BLOCK)
        while rest:
            if select.select([], [descriptor], [], 0.3)[1]:
                rest = rest[os.write(descriptor, rest) :]
            else:
                stalled()


def blocks_in(reader, count):
    return sum(reader.read(MIB) == BLOCK for _ in range(count))


def test_a_signed_upload_of_2_gib_keeps_the_process_under_100_mib(scripted, key):
    count, arrived = 2048, []
    gateway = scripted(lambda request: arrived.append(blocks_in(request.reader, count)) or OK, {"max_body": "2GiB"})
    digest = hashlib.sha256()
    for _ in range(count):
        digest.update(BLOCK)
    headers = {"Content-Digest": f"sha-256=:{b64(digest.digest())}:", "Content-Length": str(count * MIB)}
    with gateway.connect() as client:
        client.socket.settimeout(120)
        client.write(gateway.sign(Request("PUT", headers=headers), key))
        for _ in range(count):
            client.write(BLOCK)
        assert client.read().outcome == 200
    assert arrived == [count]
    assert peak_memory(gateway) < 100 * MIB or IS_SANITIZED


def test_a_spooled_body_has_no_name_and_waits_for_its_digest(launch, upstream, key):
    gateway = launch({}, OPEN | {"path": "/other"}, workers=1)
    request = gateway.sign(Request("PUT", body=BLOCK * 4), key)
    with gateway.connect() as client:
        client.write(bytes(request)[:-1])
        [file] = eventually(lambda: spooled_files(gateway), "a spool file")
        assert file.stat().st_nlink == 0
        assert outcome(gateway, Request("GET", "/other")) == 200
        assert_refused(client.send(bytes([BLOCK[-1] ^ 1])), "digest_mismatch")
    assert [received.target for received in upstream.requests] == ["/other"]
    eventually(lambda: not spooled_files(gateway), "the file to close")


def test_bodies_at_the_edges_of_memory_arrive_whole(launch, upstream, key, version):
    gateway = launch(limits={"body_memory": "64KiB"})
    with gateway.connect() as client:
        for size in (65535, 65536, 65537, 3 * MIB + 1):
            body = (BLOCK * 4)[:size]
            assert client.send(gateway.sign(Request("PUT", body=body), key)).outcome == 200
            assert upstream.last.body == body


def test_bodies_go_to_disk_when_their_shared_memory_is_used_up(launch, key, cleanup):
    gateway = launch(limits={"body_memory": "1MiB", "body_memory_total": "1MiB"})
    clients = [cleanup(gateway.connect()) for _ in range(3)]
    for client in clients:
        client.write(bytes(gateway.sign(Request("PUT", body=BLOCK), key))[:-1])
    eventually(lambda: len(spooled_files(gateway)) >= 2, "two spool files")
    assert [client.send(BLOCK[-1:]).outcome for client in clients] == [200] * 3


@pytest.mark.parametrize("announce_length", [True, False], ids=["counted", "chunked"])
def test_a_full_spool_sheds_uploads_and_recovers(launch, key, announce_length):
    gateway = launch(limits={"spool": "5MiB"})
    first, second = (gateway.sign(Request("PUT", body=BLOCK * 4, announce_length=announce_length), key) for _ in "12")
    with gateway.connect() as holder:
        holder.write(bytes(first)[:-100])
        eventually(lambda: gateway.metric("sealwick_spool_bytes") > 4 * MIB - 1000, "the spool to fill")
        assert_refused(gateway.send(second), "overloaded")
        assert outcome(gateway, gateway.sign(Request("PUT", body=b"small"), key)) == 200
    # Nothing went upstream, so the same signed request may come again.
    eventually(lambda: outcome(gateway, second) == 200, "room in the spool")


def test_a_disk_that_takes_no_more_sheds_the_upload_and_recovers(launch, upstream, key):
    gateway = launch({"max_body": "off"})
    request = Request("PUT", body=BLOCK * 40)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (32 * MIB, resource.RLIM_INFINITY))
    assert_refused(gateway.send(gateway.sign(request, key)), "overloaded")
    assert upstream.requests == []
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert outcome(gateway, gateway.sign(request, key)) == 200


def test_a_slow_client_holds_back_the_upstream(scripted, version):
    stalled = threading.Event()

    def respond(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (FLOOD * MIB))
        push(request.socket.fileno(), stalled.set)

    gateway = scripted(respond, OPEN)
    before = peak_memory(gateway)
    with subprocess.Popen(curl_command(gateway, "/"), stdout=subprocess.PIPE) as client:
        assert stalled.wait(PATIENCE)
        assert blocks_in(client.stdout, FLOOD) == FLOOD
    assert peak_memory(gateway) - before < 24 * MIB


def test_a_slow_upstream_holds_back_the_client(scripted, version):
    stalled, arrived = threading.Event(), queue.Queue()

    def respond(request):
        arrived.put(stalled.wait(PATIENCE) and blocks_in(request.reader, FLOOD))
        return OK

    gateway = scripted(respond, OPEN)
    before = peak_memory(gateway)
    options = ["-T", "-", "-H", f"Content-Length: {FLOOD * MIB}", "-H", "Transfer-Encoding:"]
    with subprocess.Popen(
        curl_command(gateway, "/up", *options), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        push(client.stdin.fileno(), stalled.set)
        assert client.communicate()[0] == b"ok"
    assert arrived.get(timeout=PATIENCE) == FLOOD
    assert peak_memory(gateway) - before < 24 * MIB or IS_SANITIZED
