"""The order in which costly work is served. The gateway is stopped while a test writes, so it finds all at once."""

import contextlib
import fcntl
import functools
import signal
import socket
import ssl
from collections import Counter
from pathlib import Path

import pytest
from harness import HOST, HTTP1, HTTP2, App, AppleDevice, Key, Request, bearer, eventually, sign, x_sign

from .support import frozen

# The count of bytes that a socket has yet to send.
SIOCOUTQNSD = 0x894B
DEFERRED = "sealwick_deferred_work_total"
ANSWERED = {"path": "/", "respond": {"body": "ok"}}
PLAIN = {"address": "127.0.0.1:0", "plain": True}
OWNER, FORGER = Key(id="phone"), Key(id="phone")


def honest():
    return sign(Request(target="/honest"), OWNER)


def forged():
    return sign(Request(target="/forged"), FORGER)


@pytest.fixture
def serve(launch, key):
    return lambda route=ANSWERED, **settings: launch(routes=[route], workers=1, keys=[key, OWNER], **settings)


@contextlib.contextmanager
def stopped(gateway):
    """A worker that was stopped in the middle of a turn would go on with only the sockets that it knew of."""
    (worker,) = [
        name for name in Path(f"/proc/{gateway.process.pid}/task").glob("*/comm") if "worker" in name.read_text()
    ]
    eventually(lambda: worker.with_name("stat").read_text().rpartition(")")[2].split()[0] == "S", "the worker to rest")
    with frozen(gateway):
        yield


def begin(client, *requests):
    """Sends them without waiting, and returns a function that reads their outcomes."""
    if isinstance(client, HTTP2):
        readers = [functools.partial(client.read, client.start(request)) for request in requests]
    else:
        client.write(b"".join(map(bytes, requests)))
        readers = [client.read] * len(requests)
    eventually(lambda: not any(fcntl.ioctl(client.socket, SIOCOUTQNSD, bytes(4))), "the kernel to send everything")
    return lambda: [read().outcome for read in readers]


def place_of_honest(gateway, earlier, count):
    """How many of the next `count` answers came before the last honest one."""
    paths = [line["path"] for line in gateway.access_log(earlier + count)[earlier:]]
    return max(place for place, path in enumerate(paths) if path == "/honest")


@pytest.mark.parametrize(
    ("kind", "connections", "depth"), [(HTTP1, 60, 1), (HTTP1, 1, 60), (HTTP2, 1, 60), (HTTP2, 6, 10)]
)
@pytest.mark.parametrize("signer", ["hmac", "p256"])
def test_a_keys_owner_overtakes_its_forger_at_the_same_address(serve, cleanup, key, kind, connections, depth, signer):
    gateway = serve()
    forgers = [cleanup(gateway.connect(kind)) for _ in range(connections)]
    owner = cleanup(gateway.connect())
    for client in forgers:
        assert client.send(Request()).outcome == "signature_missing"
    assert owner.send(honest()).outcome == 200
    with stopped(gateway):
        floods = [begin(client, *(forged() for _ in range(depth))) for client in forgers]
        answer = begin(owner, honest() if signer == "p256" else sign(Request(target="/honest"), key))
    assert answer() == [200]
    assert Counter(outcome for flood in floods for outcome in flood()) == {"signature_invalid": 60}
    assert place_of_honest(gateway, connections + 1, 61) <= 6
    assert gateway.metric(DEFERRED) >= 54


def test_a_newcomer_overtakes_a_forger_who_reconnects_behind_a_balancer(serve, cleanup):
    gateway = serve(listen=[PLAIN | {"proxy_protocol": True}], trusted_proxies=["127.0.0.1"])

    def connect(address):
        return cleanup(HTTP1(gateway.port, preamble=f"PROXY TCP6 {address} ::1 1 1\r\n".encode()))

    with stopped(gateway):
        floods = [begin(connect(f"2001:db8::{number}"), forged()) for number in range(50)]
        answer = begin(connect("2001:db8:0:1::1"), honest())
    assert answer() == [200]
    assert [flood() for flood in floods] == [["signature_invalid"]] * 50
    assert place_of_honest(gateway, 0, 51) <= 6


def test_clients_on_one_proxys_connection_are_told_apart(serve, cleanup):
    gateway = serve({"path": "/"}, listen=[PLAIN | {"checks_for": "envoy"}], trusted_proxies=["127.0.0.1"])
    proxy = cleanup(HTTP2(gateway.port))
    questions = [forged().with_header("X-Forwarded-For", "192.0.2.1") for _ in range(60)]
    with stopped(gateway):
        answers = begin(proxy, *questions, honest().with_header("X-Forwarded-For", "192.0.2.2"))
    assert answers() == ["signature_invalid"] * 60 + [200]
    assert place_of_honest(gateway, 0, 61) <= 2


def test_forged_tokens_wait_and_a_cached_one_does_not(serve, cleanup, provider):
    gateway = serve(ANSWERED | {"signature": "off", "token": "enforce"}, tokens=provider.setting(bind=False))
    gateway.wait_until_ready()
    good = provider.token()
    provider.add_key("first", publish=False)
    forger, owner = cleanup(gateway.connect(HTTP2)), cleanup(gateway.connect())
    assert owner.send(bearer(good)).outcome == 200
    assert forger.send(Request()).outcome == "token_missing"
    with stopped(gateway):
        flood = begin(forger, *(bearer(provider.token(), "/forged") for _ in range(70)))
        answer = begin(owner, bearer(good, "/honest"))
    assert (answer(), flood()) == ([200], ["token_invalid"] * 70)
    assert place_of_honest(gateway, 2, 71) <= 20


def test_forged_assertions_wait(serve, cleanup, app_attest, apple_root):
    gateway = serve(ANSWERED | {"app_attest": "enforce"}, app_attest=app_attest)
    app = App(gateway, AppleDevice(apple_root)).enrol()
    issued, stranger = app.obtain_key(), AppleDevice(apple_root)
    forger = cleanup(gateway.connect(HTTP2))
    assert forger.send(app.sign(key=issued)).outcome == 200
    with stopped(gateway):
        flood = begin(forger, *(stranger.vouch(sign(Request(), issued)) for _ in range(20)))
    assert flood() == ["assertion_invalid"] * 20
    assert gateway.metric(DEFERRED, rank="failing") == 19


def test_handshakes_wait_and_all_finish(serve, cleanup, authority, key):
    gateway = serve()
    context, owner = authority.client_context(), cleanup(gateway.connect())
    assert owner.send(honest()).outcome == 200
    with stopped(gateway):
        clients = []
        for _ in range(50):
            plain = socket.create_connection(("127.0.0.1", gateway.port))
            client = cleanup(context.wrap_socket(plain, server_hostname=HOST, do_handshake_on_connect=False))
            client.setblocking(False)
            with pytest.raises(ssl.SSLWantReadError):
                client.do_handshake()
            clients.append(client)
    for client in clients[-10:]:
        client.close()
    for client in clients[:-10]:
        client.settimeout(30)
        client.sendall(bytes(sign(Request(), key)))
        assert client.recv(12) == b"HTTP/1.1 200"
    assert gateway.metric(DEFERRED) >= 30
    gateway.expect_metric("sealwick_connections", 41)


def test_a_request_that_has_waited_is_forwarded_with_its_body(launch, version, cleanup):
    gateway = launch(workers=1, keys=[OWNER])
    client = cleanup(gateway.connect())
    gateway.refuses(forged(), "signature_invalid", client)
    gateway.forwards(sign(Request("POST", body=bytes(range(256)) * 1000), OWNER), client)
    gateway.refuses(sign(Request("POST", body=b"5"), OWNER).changed(body=b"6"), "digest_mismatch", client)
    assert gateway.metric(DEFERRED, rank="failing") == 2


def test_a_forged_token_counts_also_where_it_only_names_the_key(serve, cleanup, provider):
    gateway = serve(ANSWERED | {"signature": {"schemes": ["x-signature"]}}, tokens=provider.setting())
    client = cleanup(gateway.connect())
    token = provider.token().rpartition(".")[0] + "." + provider.token(sub="other").rpartition(".")[2]
    assert client.send(x_sign(bearer(token), OWNER, key_id=None)).outcome == "token_invalid"
    assert client.send(x_sign(Request(), OWNER)).outcome == 200
    assert gateway.metric(DEFERRED, rank="failing") == 1


def test_the_turns_of_a_client_that_has_left_are_not_taken(serve):
    gateway = serve(listen=[PLAIN])
    with HTTP2(gateway.port) as forger:
        assert forger.send(forged()).outcome == "signature_invalid"
        with stopped(gateway):
            begin(forger, *(forged() for _ in range(60)))
            forger.socket.shutdown(socket.SHUT_WR)
        outcomes = Counter(line["outcome"] for line in gateway.access_log(61))
    # The round that read them may start 17.
    assert outcomes["abandoned"] >= 60 - 17


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP], ids=["drain", "reload"])
def test_what_waits_is_answered_through_a_signal(serve, cleanup, how):
    gateway = serve()
    client = cleanup(gateway.connect())
    assert client.send(forged()).outcome == "signature_invalid"
    others = [cleanup(gateway.connect()) for _ in range(30)]
    for other in others:
        assert other.send(forged()).outcome == "signature_invalid"
    with stopped(gateway):
        floods = [begin(other, forged()) for other in others]
        answer = begin(client, honest())
        gateway.process.send_signal(how)
    assert [flood() for flood in floods] + [answer()] == [["signature_invalid"]] * 30 + [[200]]
