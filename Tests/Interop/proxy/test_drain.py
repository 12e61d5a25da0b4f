"""Stopping without dropping a request, and telling a supervisor."""

import signal
import socket

import pytest
from harness import Request, eventually
from harness.waiting import PATIENCE
from hyperframe.frame import GoAwayFrame

from .frames import LAST_STREAM, NO_ERROR, Frames
from .load import Load
from .support import OPEN, is_listening, outcome


def test_a_drain_under_load_loses_nothing(launch, key, upstream, cleanup):
    gateway = launch()
    load = cleanup(Load(gateway, key, clients=8))
    assert gateway.stop() == 0
    assert load.finish().keys() == {200}
    assert sorted(request.target for request in upstream.requests) == sorted(load.outcomes)
    assert len(gateway.access_log()) == len(load.outcomes)


def test_readiness_fails_while_the_delay_still_accepts(launch):
    gateway = launch(OPEN, drain={"delay": "1h"})
    assert gateway.admin("/readyz").status == 200
    gateway.process.terminate()
    eventually(lambda: gateway.admin("/readyz").status == 503, "readiness to fail")
    assert gateway.admin("/healthz").status == 200
    assert outcome(gateway) == 200


def test_http1_finishes_its_request_and_says_close(launch, gate):
    gateway = launch(OPEN)
    with gateway.connect() as client:
        client.write(Request("GET", "/held"))
        gate.wait_for()
        gateway.process.terminate()
        eventually(lambda: not is_listening(gateway.port), "the port to close")
        gate.close()
        response = client.read()
        assert (response.body, response.header("connection")) == (b"ok", "close")
    assert gateway.wait() == 0


def test_http2_gets_two_goaways_and_a_request_that_crossed_the_first_is_served(launch, gate):
    gateway = launch(OPEN)
    with gateway.connect(Frames) as client:
        client.write(client.head(Request("GET", "/held")))
        gate.wait_for()
        gateway.process.terminate()
        first = client.receive_next(GoAwayFrame)
        assert client.send(Request()).outcome == 200
        second = client.goaways[1] if client.goaways[1:] else client.receive_next(GoAwayFrame)
        assert [(each.last_stream_id, each.error_code) for each in (first, second)] == [
            (LAST_STREAM, NO_ERROR),
            (3, NO_ERROR),
        ]
        gate.close()
        assert client.read(1).body == b"ok"
        assert client.read_until_closed() == NO_ERROR
    assert gateway.wait() == 0


def test_an_upload_that_has_begun_is_finished(launch, key, upstream):
    gateway = launch()
    request = gateway.sign(Request("PUT", headers={"Expect": "100-continue"}, body=bytes(1 << 20)), key)
    with gateway.connect() as client:
        client.write(request.head_bytes())
        assert client.read_head().status == 100
        gateway.process.terminate()
        eventually(lambda: not is_listening(gateway.port), "the port to close")
        assert client.send(request.body).outcome == 200
    assert gateway.wait() == 0
    assert upstream.last.body == request.body


def test_idle_connections_do_not_hold_up_the_exit(launch, version):
    gateway = launch(OPEN, drain={"timeout": "1h"})
    with gateway.connect() as client:
        assert client.send(Request()).outcome == 200
        gateway.process.terminate()
        while client.socket.recv(4096):
            pass
    assert gateway.wait() == 0


def test_the_deadline_ends_a_request_that_never_finishes(launch, gate):
    gateway = launch(OPEN, drain={"timeout": "200ms"})
    with gateway.connect() as client:
        client.write(Request("GET", "/held"))
        gate.wait_for()
        assert gateway.stop() == 0


@pytest.mark.parametrize("is_abstract", [False, True], ids=["path", "abstract"])
def test_systemd_hears_of_each_change(launch, cleanup, tmp_path, is_abstract):
    systemd = cleanup(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.settimeout(PATIENCE)
    path = str(tmp_path / "notify")
    systemd.bind("\0" + path if is_abstract else path)
    gateway = launch(environment={"NOTIFY_SOCKET": "@" + path if is_abstract else path})

    def message():
        return dict(line.split("=", 1) for line in systemd.recv(4096).decode().splitlines())

    assert message()["READY"] == "1"
    # Type=notify-reload waits for READY=1 after a failed reload too.
    for result, changes in [("reloaded", {}), ("reload_failed", {"wrokers": 2})]:
        gateway.reload(result, **changes)
        assert message().keys() >= {"RELOADING", "MONOTONIC_USEC"}
        assert message()["READY"] == "1"
    assert gateway.stop(signal.SIGINT) == 0
    assert message()["STOPPING"] == "1"
