"""A crowd that takes all it can leaves memory, descriptors and room for others."""

import contextlib
import re
import resource
import socket

import pytest
import yaml
from harness import HTTP1, HTTP2, WELL_KNOWN, App, Request, assert_refused, eventually
from harness.tools import IS_SANITIZED, ROOT
from hyperframe import frame

from .frames import Frames
from .support import CHUNKED, DROPPED, MIB, OPEN, chunk, open_files, outcome, peak_memory

PLAIN = {"address": "127.0.0.1:0", "plain": True}
UNITS = {"KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "Gi": 1 << 30, "bytes": 1}


@pytest.fixture(autouse=True)
def descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture
def crowded(launch):
    """Starts a gateway with a second, plain listener, which a crowd can reach cheaply."""

    def start(*routes, **settings):
        gateway = launch(*routes, start=False, enrolment={"unattested": "open"}, **settings)
        gateway.configure(listen=[gateway.listener(), PLAIN])
        return gateway.start()

    return start


@pytest.fixture
def deaf(cleanup):
    """An upstream that neither reads nor answers."""
    listener = cleanup(socket.create_server(("127.0.0.1", 0), backlog=4096))
    return {"api": f"http://127.0.0.1:{listener.getsockname()[1]}"}


def size(text):
    number, unit = re.fullmatch(r"(\d+) ?(\w+)", text).groups()
    return int(number) * UNITS[unit]


def worst_case(**counts):
    """Works out the formula that docs/limits.md prints."""
    (formula,) = re.findall(r"```text\n(.*?)```", (ROOT / "docs/limits.md").read_text(), re.DOTALL)
    total = 0
    for line in formula.splitlines():
        product = 1
        for factor in line.lstrip("+ ").split("  ")[0].split(" × "):
            product *= counts[factor] if factor in counts else int(factor) if factor.isdigit() else size(factor)
        total += product
    return total


def test_the_kubernetes_sample_obeys_the_formula():
    deployment = next(yaml.safe_load_all((ROOT / "deploy/kubernetes/deployment.yaml").read_text()))
    granted = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    settings = yaml.safe_load((ROOT / "deploy/kubernetes/sealwick.yaml").read_text())
    limits, workers = settings["limits"], int(granted["cpu"])
    assert "redis" in settings["store"]
    needed = worst_case(
        workers=workers,
        connections=limits["connections"],
        body_memory_total=size(limits["body_memory_total"]),
        cached_keys=limits["cached_keys"],
        max_idle=512 * len(settings["upstreams"]),
        nonces=0,
    )
    assert size(granted["memory"]) / 2 < needed <= size(granted["memory"])


def test_large_unsigned_heads_stay_under_100_mib(crowded, cleanup, deaf):
    gateway = crowded(OPEN, upstreams=deaf)
    request = Request("POST", headers=[(f"x-{number}", "x" * 3000) for number in range(20)], announce_length=False)
    for _ in range(20):
        client = cleanup(Frames(gateway.ports[1]))
        client.encoder.header_table_size = 0
        block = client.head(request).data
        for stream in range(1, 256, 2):
            pieces = [block[start : start + 16384] for start in range(0, len(block), 16384)]
            frames = [frame.HeadersFrame(stream, pieces[0])] + [frame.ContinuationFrame(stream, x) for x in pieces[1:]]
            frames[-1].flags.add("END_HEADERS")
            client.write(*frames)
        client.write(frame.PingFrame(0, bytes(8)))
        client.receive_next(frame.PingFrame)
    print(peak_memory(gateway) // MIB, "MiB")
    assert peak_memory(gateway) < 100 * MIB or IS_SANITIZED
    assert gateway.metric("sealwick_requests_total", outcome="overloaded") > 2000
    assert outcome(gateway, Request("GET", WELL_KNOWN + "status", headers=request.headers), version=HTTP2) == 200


@pytest.mark.parametrize("held", ["heads", "input", "output"])
def test_those_who_hold_most_are_closed_when_the_buffers_are_full(crowded, cleanup, nginx, held):
    origin = nginx()
    (origin.root / "large").write_bytes(bytes(MIB))
    origin.close()
    configuration = origin.folder / "nginx.conf"
    configuration.write_text(configuration.read_text().replace("events {}", "events { worker_connections 8000; }"))
    origin.start()
    # A TLS handshake that is never answered leaves each request's body unread.
    silent = cleanup(socket.create_server(("127.0.0.1", 0), backlog=4096))
    mute = {"servers": [f"https://127.0.0.1:{silent.getsockname()[1]}"], "timeouts": {"connect": "1m"}}
    limits = {"connections": 3000, "head_timeout": "1m"}
    routes = [OPEN, OPEN | {"path": "/mute", "upstream": "mute"}]
    gateway = crowded(*routes, upstreams={"api": origin.url, "mute": mute}, limits=limits)
    bystander = cleanup(gateway.connect())
    for _ in range(2500 if held == "heads" else 30):
        with contextlib.suppress(ConnectionError):
            if held == "heads":
                cleanup(HTTP1(gateway.ports[1], preamble=b"GET / HTTP/1.1\r\nX: " + b"x" * 60_000))
                continue
            client = cleanup(Frames(gateway.ports[1]))
            client.write(frame.SettingsFrame(settings={frame.SettingsFrame.INITIAL_WINDOW_SIZE: 0}))
            for _ in range(128):
                if held == "output":
                    client.write(client.head(Request("GET", "/large")))
                else:
                    head = client.head(Request("POST", "/mute", announce_length=False), ["END_HEADERS"])
                    client.write(head, *[frame.DataFrame(client.stream, bytes(16_000))] * 4)
    gateway.wait_for_event("buffers_exhausted")
    assert bystander.send(Request("GET", WELL_KNOWN + "status")).outcome == 200
    assert gateway.metric(DROPPED, reason="buffer_memory") > 0
    print(peak_memory(gateway) // MIB, "MiB")
    assert peak_memory(gateway) < 200 * MIB or IS_SANITIZED


def test_ended_requests_give_their_memory_back(scripted):
    gateway = scripted(lambda request: CHUNKED + chunk(bytes(60_000)) + chunk(b""), OPEN, limits={"connections": 100})
    request = Request(headers={"X": "x" * 60_000})
    with gateway.connect() as client:
        for _ in range(450):
            assert client.send(request).outcome == 200
    assert gateway.events("buffers_exhausted") == []


def test_slow_uploads_and_reports_leave_room_for_enrolment(crowded, cleanup, key):
    gateway = crowded(limits={"body_memory_total": "1MiB", "endpoint_rate": "off"})
    upload = gateway.sign(Request("POST", body=bytes(64_000)), key)
    report = Request("POST", WELL_KNOWN + "reports", body=bytes(64_000))
    for number in range(700):
        request = gateway.sign(Request("POST", body=upload.body), key) if number % 2 else report
        cleanup(HTTP1(gateway.ports[1], preamble=bytes(request)[: -1 if number < 100 else -63_900]))
    eventually(lambda: outcome(gateway, report.changed(body=bytes(2000))) == "overloaded", "the memory to fill")
    app = App(gateway)
    body = app.enrolment_body()
    padded = Request.of_json("POST", WELL_KNOWN + "devices", body)
    assert outcome(gateway, gateway.sign(padded.changed(body=padded.body + b" " * 8000), app.key)) == 201
    assert app.obtain_key()


def test_slow_enrolments_have_a_share_and_a_deadline(crowded, cleanup):
    gateway = crowded()
    app = App(gateway)
    slow = [gateway.sign(Request("POST", WELL_KNOWN + "devices", body=bytes(60_000)), app.key) for _ in range(6)]
    clients = [cleanup(HTTP1(gateway.ports[1], preamble=bytes(request)[:-1])) for request in slow[:5]]
    gateway.expect_metric("sealwick_requests_total", 1, outcome="overloaded")
    elsewhere = cleanup(HTTP1(gateway.ports[1], source="127.0.0.2", preamble=bytes(slow[5])[:-1]))
    app.enrol()
    assert sorted(client.read().outcome for client in clients) == ["overloaded"] + ["timeout"] * 4
    assert_refused(elsewhere.read(), "timeout")


def test_http2_enrolments_that_never_end_have_a_share_too(launch):
    gateway = launch(enrolment={"unattested": "open"})
    key = App(gateway).key
    with gateway.connect(HTTP2) as client:
        for _ in range(6):
            request = gateway.sign(Request("POST", WELL_KNOWN + "devices", body=bytes(60_000)), key)
            client.send_body(client.send_head(request), request.body, end=False)
        client.flush()
        eventually(lambda: gateway.metric("sealwick_requests_total", outcome="overloaded") > 0, "the share to run out")


def test_operators_get_through_when_clients_take_every_descriptor(crowded, cleanup):
    gateway = crowded(OPEN)
    app = App(gateway).enrol()
    limit = len(open_files(gateway)) + 100
    resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    for _ in range(2 * limit):
        cleanup(HTTP1(gateway.ports[1], preamble=b"GET"))
    assert "descriptors" in gateway.wait_for_event("descriptors_exhausted")["message"]
    assert gateway.admin("/healthz").status == 200
    assert gateway.metric(DROPPED, reason="descriptors") > 0
    gateway.run("devices", "revoke", "--", app.id)
    gateway.reload()
    assert len(gateway.events("descriptors_exhausted")) < 5


@pytest.mark.parametrize(("connections", "warnings"), [(400, 0), (500, 1)])
def test_a_start_warns_when_the_connections_cannot_fit(launch, connections, warnings):
    gateway = launch(limits={"connections": connections}, start=False)
    gateway.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert len(gateway.events("descriptors_low")) == warnings
