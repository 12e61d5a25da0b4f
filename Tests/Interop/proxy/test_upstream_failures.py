"""Balancing, health, and what is and is not sent again."""

import random
import socket
import ssl
import time

import pytest
from harness import Recorder, Request, Response, assert_refused, eventually, free_port
from harness.clients import StreamReset

from .load import Load
from .support import CHUNKED, OPEN, Gate, chunk, frozen, outcome


@pytest.fixture
def pair(cleanup):
    return cleanup(Recorder()), cleanup(Recorder())


def pool(*servers, **options):
    return {"api": {"servers": [getattr(server, "url", server) for server in servers], **options}}


def seen(servers, target):
    return sum(request.target == target for server in servers for request in server.requests)


def test_losing_one_of_two_servers_fails_only_what_was_in_flight_on_it(launch, nginx, key, cleanup):
    kept, lost = nginx("return 200 ok;"), nginx("return 200 ok;")
    gateway = launch(upstreams=pool(kept, lost, eject={"for": "200ms"}))
    load = cleanup(Load(gateway, key))
    eventually(lambda: kept.access_log() and lost.access_log(), "both servers to be used")
    lost.close()
    load.wait_for(200)
    served = len(lost.access_log())
    lost.start()
    eventually(lambda: len(lost.access_log()) > served, "the server to be used again")
    outcomes = load.finish()
    assert outcomes.keys() <= {200, "upstream_failed"} and outcomes["upstream_failed"] <= len(load.threads)
    eventually(lambda: len(kept.access_log() + lost.access_log()) >= outcomes[200] - len(load.threads), "the logs")
    targets = [line.split()[6] for line in kept.access_log() + lost.access_log()]
    assert len(targets) == len(set(targets))


def test_a_busy_server_gets_no_more_while_another_is_free(launch, pair, cleanup):
    gate = pair[0].respond = pair[1].respond = cleanup(Gate())
    gateway = launch(OPEN, upstreams=pool(*pair), workers=1)
    cleanup(gateway.connect()).write(Request("GET", "/held"))
    gate.wait_for()
    assert {outcome(gateway) for _ in range(10)} == {200}
    assert sorted(len(server.requests) for server in pair) == [1, 10]


@pytest.mark.parametrize("method", ["POST", "PATCH", "TRANSFER"])
@pytest.mark.parametrize("is_pooled", [False, True], ids=["new", "pooled"])
def test_a_request_that_may_have_run_is_never_sent_again(launch, pair, key, method, is_pooled):
    for server in pair:
        server.respond = lambda request: None if request.target == "/pay" else Response()
    gateway = launch(upstreams=pool(*pair), workers=1)
    for _ in range(4 * is_pooled):
        gateway.send(gateway.sign(Request(), key))
    payment = gateway.sign(Request(method, "/pay", body=b"{}"), key)
    assert_refused(gateway.send(payment), "upstream_failed")
    assert_refused(gateway.send(payment), "replayed")
    assert seen(pair, "/pay") == 1


def test_a_post_that_times_out_is_not_sent_again(launch, pair, cleanup):
    gate = pair[0].respond = pair[1].respond = cleanup(Gate())
    gateway = launch(OPEN | {"response_timeout": "200ms"}, upstreams=pool(*pair))
    assert_refused(gateway.send(Request("POST", "/held")), "upstream_timeout")
    gate.wait_for()
    assert seen(pair, "/held") == 1


@pytest.mark.parametrize(("method", "body"), [("GET", b""), ("PUT", b"{}"), ("PUT", bytes(1 << 20))], ids=len)
def test_an_idempotent_request_is_sent_again_whole(launch, upstream, key, method, body):
    upstream.respond = lambda request: None if len(upstream.requests) == 2 else Response()
    gateway = launch(workers=1)
    gateway.send(gateway.sign(Request(), key))
    assert outcome(gateway, gateway.sign(Request(method, body=body), key)) == 200
    assert [request.body for request in upstream.requests[1:]] == [body, body]


@pytest.mark.parametrize("signature", ["enforce", "off"])
def test_a_post_goes_elsewhere_when_no_connection_was_made(launch, upstream, key, signature):
    servers = pool(f"http://127.0.0.1:{free_port()}", upstream, eject="off")
    gateway = launch({"signature": signature}, upstreams=servers)
    assert {outcome(gateway, gateway.sign(Request("POST", body=b"{}"), key)) for _ in range(10)} == {200}
    assert [request.body for request in upstream.requests] == [b"{}"] * 10


def test_connections_are_pooled_and_closed_ones_cause_no_502(launch, upstream, key):
    gateway = launch()
    with gateway.connect() as client:
        for _ in range(30):
            for _ in range(2):
                assert client.send(gateway.sign(Request("POST", body=b"{}"), key)).outcome == 200
            upstream.close_connections()
    assert (len(upstream.requests), len(upstream.connections)) == (60, 30)


@pytest.mark.parametrize("is_secure", [False, True], ids=["plain", "tls"])
def test_a_post_that_crosses_the_close_of_its_connection_goes_out_again(
    launch, key, authority, tmp_path, cleanup, is_secure
):
    server = cleanup(Recorder(context=authority.server_context(tmp_path) if is_secure else None))
    gateway = launch(upstreams=pool(server, **{"ca": "ca.pem"} if is_secure else {}), workers=1)
    with gateway.connect() as client:
        assert client.send(gateway.sign(Request(), key)).outcome == 200
        with frozen(gateway):
            client.write(gateway.sign(Request("POST", "/pay", body=b"{}"), key))
            server.close_connections()
            eventually(lambda: server.connections[0].fileno() < 0, "the server to close")
        assert client.read().outcome == 200
    assert seen([server], "/pay") == 1


def test_an_http2_server_that_retires_its_connections_fails_no_post(launch, nginx, key, cleanup):
    origin = nginx("http2 on; keepalive_requests 20; return 200 ok;")
    load = cleanup(Load(launch(upstreams=pool(origin, protocol="http2")), key, clients=8))
    load.wait_for(400)
    assert load.finish().keys() == {200}
    eventually(lambda: len(origin.access_log()) >= len(load.outcomes), "the log")
    assert sorted(line.split()[6] for line in origin.access_log()) == sorted(load.outcomes)


def test_a_post_whose_http2_stream_is_reset_is_not_sent_again(launch, nginx):
    origins = [nginx("http2 on; return 444;") for _ in range(2)]
    gateway = launch(OPEN, upstreams=pool(*origins, protocol="http2"))
    assert_refused(gateway.send(Request("POST")), "upstream_failed")
    assert len(eventually(lambda: origins[0].access_log() + origins[1].access_log(), "the log")) == 1


def test_nginx_closing_idle_connections_at_any_moment_causes_no_502(launch, nginx):
    gateway = launch(OPEN, upstreams=pool(nginx("keepalive_timeout 3ms; keepalive_requests 5; return 200 ok;")))
    pauses = random.Random(1)
    with gateway.connect() as client:
        for _ in range(200):
            assert client.send(Request()).outcome == 200
            time.sleep(pauses.uniform(0.002, 0.005))


def test_idle_connections_are_given_up(launch, upstream):
    gateway = launch(OPEN, upstreams=pool(upstream, timeouts={"idle": "100ms"}))
    assert outcome(gateway) == 200
    eventually(lambda: upstream.connections[0].fileno() < 0, "the gateway to close the connection")


def test_health_checks_take_a_server_out_and_put_it_back(launch, pair):
    status = {"/healthz": 503}
    pair[0].respond = lambda request: Response(status.get(request.target, 200))
    gateway = launch(OPEN, upstreams=pool(*pair, health={"path": "/healthz", "every": "20ms"}))
    eventually(lambda: seen(pair[:1], "/healthz") >= 5, "five checks")
    assert {outcome(gateway) for _ in range(10)} == {200}
    assert seen(pair[:1], "/") == 0
    status.clear()
    eventually(lambda: outcome(gateway) == 200 and seen(pair[:1], "/"), "the server to be used again")


def test_failures_in_a_row_eject_a_server(launch, pair):
    pair[0].respond = lambda request: None
    gateway = launch(OPEN, upstreams=pool(*pair, eject={"after": 2, "for": "1h"}), workers=1)
    outcomes = [outcome(gateway, Request("POST")) for _ in range(30)]
    assert outcomes.count("upstream_failed") == len(pair[0].requests) == 2


def test_an_only_server_is_used_as_soon_as_it_is_back(launch, cleanup):
    port = free_port()
    gateway = launch(OPEN, upstreams=pool(f"http://127.0.0.1:{port}", eject={"after": 1, "for": "1h"}))
    for _ in range(3):
        assert_refused(gateway.send(Request()), "upstream_failed")
    cleanup(Recorder(port=port))
    assert outcome(gateway) == 200


def test_a_handshake_that_never_ends_meets_the_connect_timeout(launch, cleanup):
    silent = cleanup(socket.create_server(("127.0.0.1", 0)))
    servers = pool(f"https://127.0.0.1:{silent.getsockname()[1]}", timeouts={"connect": "100ms"})
    assert outcome(launch(OPEN, upstreams=servers)) in ("upstream_failed", "upstream_timeout")


@pytest.mark.parametrize(
    "answer",
    [
        b"SSH-2.0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n",
        b"HTTP/1.1 102 Processing\r\n\r\n" * 17,
    ],
    ids=["other-protocol", "cut", "two-lengths", "unasked-upgrade", "endless-interim"],
)
def test_a_malformed_answer_is_a_502(scripted, answer):
    assert_refused(scripted(lambda request: answer, OPEN).send(Request("POST")), "upstream_failed")


@pytest.mark.parametrize(
    "answer", [b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", CHUNKED + chunk(b"half")], ids=len
)
def test_a_body_that_is_cut_short_never_looks_whole(scripted, answer, version):
    gateway = scripted(lambda request: answer, OPEN)
    with pytest.raises((EOFError, ConnectionError, ssl.SSLError, StreamReset)):
        gateway.send(Request())


def test_an_idle_connections_stray_bytes_never_answer_a_request_of_the_same_turn(launch, upstream):
    gateway = launch(OPEN, workers=1)
    with gateway.connect() as client:
        assert client.send(Request()).body == b"ok"
        with frozen(gateway):
            upstream.last.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nevil")
            # So large that it is handed over as soon as it is read.
            client.write(bytes(Request(headers=[("Padding", "p" * 5000)])))
        assert client.read().body == b"ok"


def test_surplus_bytes_never_answer_the_next_request(launch, upstream):
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"
    upstream.respond = lambda request: answer + b"mine" + answer + b"evil"
    with launch(OPEN).connect() as client:
        assert [client.send(Request()).body for _ in range(3)] == [b"mine"] * 3
