"""WebSocket, with Python's websockets at both ends."""

import socket
import threading

import pytest
from harness import HOST, Request, eventually
from harness.waiting import PATIENCE
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from .support import MIB, OPEN

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


@pytest.fixture
def echo():
    def handle(connection):
        server.visitors.append(connection)
        for message in connection:
            connection.send(message)

    with serve(handle, "127.0.0.1", 0, max_size=None, compression=None, subprotocols=["chat"]) as server:
        server.visitors, server.url = [], f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


def dial(gateway, request):
    return connect(
        f"wss://{HOST}{request.target}",
        sock=socket.create_connection(("127.0.0.1", gateway.port)),
        ssl=gateway.authority.client_context(),
        additional_headers=request.headers,
        subprotocols=["chat"],
        max_size=None,
    )


def test_a_signed_upgrade_is_tunnelled_through_a_reload(launch, echo, key):
    gateway = launch(upstreams={"api": echo.url})
    with dial(gateway, gateway.sign(Request("GET", "/chat?room=1"), key)) as client:
        for message in ("héllo", bytes(8 * MIB)):
            client.send(message)
            assert client.recv(PATIENCE) == message
            gateway.reload()
        assert client.subprotocol == "chat"
        client.close(4000)
    eventually(lambda: echo.visitors[0].close_code == 4000, "the close code")
    assert echo.visitors[0].request.headers["Sealwick-Key"] == key.id


def test_an_unsigned_upgrade_is_refused(launch, echo):
    with pytest.raises(InvalidStatus) as refused, dial(launch(upstreams={"api": echo.url}), Request()):
        pass
    assert refused.value.response.headers["Sealwick-Refusal"] == "signature_missing"
    assert echo.visitors == []


def test_a_silent_tunnel_is_closed(launch, echo):
    gateway = launch(OPEN, upstreams={"api": echo.url}, limits={"tunnel_timeout": "200ms"})
    with dial(gateway, Request()) as client, pytest.raises(ConnectionClosed):
        client.recv(PATIENCE)


def test_a_declined_upgrade_opens_no_tunnel(launch, upstream, key):
    gateway = launch()
    with gateway.connect() as client:
        client.write(bytes(gateway.sign(Request(headers=UPGRADE), key)) + bytes(Request("GET", "/unsigned")))
        first = client.read()
        assert first.outcome == 200
        assert first.header("connection") == "close" or client.read().outcome == "signature_missing"
    assert [request.target for request in upstream.requests] == ["/"]


def test_an_upgrade_to_h2c_is_not_passed_on(launch, upstream):
    """A tunnel that speaks HTTP/2 would carry unchecked requests to every route."""
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert launch(OPEN).send(Request(headers=headers)).outcome == 200
    assert upstream.last.header("upgrade") is None
