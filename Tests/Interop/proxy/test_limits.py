"""What happens at each limit. Time-outs are set short and awaited; nothing here measures speed."""

import contextlib
import resource
import select
import socket
import subprocess
import threading
import time

import pytest
from harness import HTTP1, Gateway, Request, assert_refused, eventually
from harness.clients import StreamReset
from harness.waiting import PATIENCE
from hyperframe.frame import SettingsFrame

from .frames import NO_ERROR, Frames
from .support import CHUNKED, DROPPED, MIB, OK, OPEN, Script, chunk, open_files, outcome

PLAIN = [{"address": "127.0.0.1:0", "plain": True}]


def drip(client, data):
    """Sends a byte at a time, until the gateway answers."""
    for byte in data:
        if select.select([client.socket], [], [], 0.02)[0]:
            return
        client.write(bytes([byte]))
    pytest.fail("the gateway waited for every byte")


def test_connections_beyond_the_limit_are_shed_until_one_closes(launch, cleanup):
    gateway = launch(OPEN, limits={"connections": 4})
    clients = [cleanup(gateway.connect()) for _ in range(4)]
    assert outcome(gateway) == "closed"
    assert {client.send(Request()).outcome for client in clients} == {200}
    gateway.expect_metric(DROPPED, 1, reason="connections")
    clients[0].close()
    eventually(lambda: outcome(gateway) == 200, "room for a connection")


def test_one_address_cannot_take_every_connection(launch, cleanup):
    gateway = launch(OPEN, limits={"connections_per_address": 2})
    clients = [cleanup(gateway.connect()) for _ in range(2)]
    assert [outcome(gateway), outcome(gateway, source="127.0.0.2")] == ["closed", 200]
    gateway.expect_metric(DROPPED, 1, reason="connections_per_address")
    clients[0].close()
    eventually(lambda: outcome(gateway) == 200, "room for a connection")


def test_the_head_size_is_configurable(launch, version):
    gateway = launch(OPEN, limits={"head_size": "2KiB"})
    assert outcome(gateway, Request(headers={"X": "x" * 1800})) == 200
    assert_refused(gateway.send(Request(headers={"X": "x" * 2100})), "head_too_large")


@pytest.mark.parametrize("signature", ["enforce", "off"])
@pytest.mark.parametrize("announce_length", [True, False], ids=["counted", "chunked"])
def test_max_body_holds_to_the_byte(launch, key, signature, announce_length, version):
    gateway = launch({"signature": signature, "max_body": 5000})
    requests = [Request("PUT", body=bytes(size), announce_length=announce_length) for size in (5000, 5001)]
    assert [outcome(gateway, gateway.sign(request, key)) for request in requests] == [200, "body_too_large"]


@pytest.mark.parametrize(
    ("sent", "options"),
    [(b"", {}), (b"\x16\x03\x01\x02\x00\x01", {}), (b"PROXY TCP4", {"proxy_protocol": True})],
    ids=["nothing", "client-hello", "proxy-header"],
)
def test_a_handshake_that_stalls_is_closed(launch, sent, options):
    gateway = launch(
        listen=[Gateway.listener(**options)], trusted_proxies=["127.0.0.1"], limits={"head_timeout": "200ms"}
    )
    with HTTP1(gateway.port, preamble=sent) as client:
        assert client.is_closed()
    gateway.expect_metric(DROPPED, 1, reason="head_timeout")


def test_a_head_that_trickles_times_out(launch):
    gateway = launch(OPEN, listen=PLAIN, limits={"head_timeout": "500ms"})
    head = bytes(Request(headers={"X": "x" * 700}))
    with HTTP1(gateway.port, preamble=head[:1]) as client:
        drip(client, head[1:])
        assert_refused(client.read(), "timeout")
        assert client.is_closed()


def test_an_empty_line_after_a_request_starts_no_head(launch):
    with launch(OPEN, limits={"head_timeout": "2s", "idle_timeout": "3s"}).connect() as client:
        assert client.send(bytes(Request("POST", body=b"{}")) + b"\r\n").outcome == 200
        assert client.is_closed()


def test_an_http2_head_that_never_ends_times_out(launch):
    with launch(OPEN, limits={"head_timeout": "2s"}).connect(Frames) as client:
        assert client.send(Request()).outcome == 200
        client.write(client.head(Request(), flags=[]))
        client.read_until_closed()


@pytest.mark.parametrize("signature", ["enforce", "off"])
def test_a_body_that_stalls_times_out(launch, key, signature, version):
    gateway = launch({"signature": signature}, limits={"body_timeout": "200ms"})
    request = gateway.sign(Request("PUT", body=b"{}"), key)
    with gateway.connect() as client:
        response = client.send(bytes(request)[:-1]) if version is HTTP1 else client.read(client.send_head(request))
    assert_refused(response, "timeout")


def test_a_checked_body_that_trickles_meets_its_deadline(launch, key, upstream):
    gateway = launch(listen=PLAIN, limits={"body_deadline": "300ms"})
    request = gateway.sign(Request("PUT", body=bytes(700)), key)
    with HTTP1(gateway.port) as client:
        client.write(request.head_bytes())
        drip(client, request.body)
        assert_refused(client.read(), "timeout")
    assert upstream.requests == []


@pytest.mark.parametrize("reader", ["http1", "http2-socket", "http2-window"])
def test_a_client_that_stops_reading_is_cut_off(scripted, reader):
    cut_off = threading.Event()

    def respond(request):
        with contextlib.suppress(ConnectionError):
            request.socket.sendall(CHUNKED)
            for _ in range(1024):
                request.socket.sendall(chunk(bytes(MIB)))
            return
        cut_off.set()

    gateway = scripted(respond, OPEN, limits={"write_timeout": "200ms"})
    with gateway.connect(HTTP1 if reader == "http1" else Frames) as client:
        if reader == "http2-socket":
            client.write(SettingsFrame(settings={SettingsFrame.INITIAL_WINDOW_SIZE: 1 << 30}))
        client.write(Request() if reader == "http1" else client.head(Request()))
        assert cut_off.wait(PATIENCE)
    eventually(lambda: gateway.metric(DROPPED, reason="write_timeout"), "the drop to be counted")


def test_an_answer_that_stalls_is_cut_off(scripted, version):
    def respond(request):
        request.socket.sendall(CHUNKED + chunk(b"half"))
        request.reader.read()

    gateway = scripted(respond, OPEN | {"response_timeout": "1s"})
    with pytest.raises((EOFError, ConnectionError, StreamReset)):
        gateway.send(Request())


def test_an_upstream_that_stops_reading_times_out(launch, cleanup, key):
    deaf = cleanup(socket.create_server(("127.0.0.1", 0)))
    servers = {"servers": [f"http://127.0.0.1:{deaf.getsockname()[1]}"], "timeouts": {"response": "300ms"}}
    gateway = launch(upstreams={"api": servers})
    assert_refused(gateway.send(gateway.sign(Request("POST", body=bytes(15 * MIB)), key)), "upstream_timeout")


def test_a_routes_response_timeout_also_covers_an_upstream_that_is_slow_to_read(launch, cleanup, key):
    def respond(request):
        time.sleep(0.8)
        request.reader.read(15 * MIB)
        return OK

    servers = {"servers": [cleanup(Script(respond)).url], "timeouts": {"response": "200ms"}}
    gateway = launch({"response_timeout": "1m"}, upstreams={"api": servers})
    assert outcome(gateway, gateway.sign(Request("POST", body=bytes(15 * MIB)), key)) == 200


def test_idle_connections_are_closed_but_not_busy_ones(launch, gate):
    gateway = launch(OPEN, limits={"idle_timeout": "1s"})
    with gateway.connect(HTTP1) as busy1, gateway.connect(Frames) as busy2:
        busy1.write(Request("GET", "/held"))
        busy2.write(busy2.head(Request("GET", "/held")))
        gate.wait_for(2)
        with gateway.connect(HTTP1) as idle:
            assert idle.send(Request()).outcome == 200 and idle.is_closed()
        gate.close()
        assert (busy1.read().body, busy2.read(1).body) == (b"ok", b"ok")
        assert busy2.read_until_closed() == NO_ERROR


def test_running_out_of_descriptors_sheds_load_and_recovers(launch, upstream):
    gateway = launch(OPEN, workers=1, upstreams={"api": {"servers": [upstream.url], "eject": {"after": 1}}})
    with gateway.connect() as earlier:
        limit = max(int(link.name) for link in open_files(gateway)) + 20
        resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
        with contextlib.ExitStack() as stack:
            crowd = [stack.enter_context(socket.create_connection(("127.0.0.1", gateway.port))) for _ in range(limit)]
            assert select.select(crowd[-1:], [], [], PATIENCE)[0] and crowd[-1].recv(1) == b""
            assert_refused(earlier.send(Request()), "overloaded")
        eventually(lambda: outcome(gateway) == 200, "service to resume")
        assert earlier.send(Request()).outcome == 200
    assert gateway.metric("sealwick_upstream_up") == 1 and gateway.metric(DROPPED, reason="descriptors") > 0


def test_a_blocked_log_pipe_drops_and_counts_lines_and_blocks_nothing(launch):
    gateway = launch(start=False).start(stdout=subprocess.PIPE)
    with gateway.process.stdout, gateway.connect() as client:
        request = bytes(Request("GET", "/" + "x" * 2000))

        def drops_lines():
            client.write(request * 20)
            assert {client.read().outcome for _ in range(20)} == {"signature_missing"}
            return gateway.metric("sealwick_log_lines_dropped_total")

        assert any(drops_lines() for _ in range(2000))
        client.close()
        assert gateway.stop() == 0
