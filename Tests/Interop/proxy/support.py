"""Scripted upstreams, and what the kernel knows of the gateway."""

import contextlib
import os
import re
import signal
import socket
import threading
from pathlib import Path

from harness import HOST, Recorder, Request, Response, eventually, tool
from harness.messages import read_fields
from harness.waiting import PATIENCE

MIB = 1 << 20
DROPPED = "sealwick_connections_dropped_total"
OPEN = {"signature": "off"}
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class Script(Recorder):
    """Calls `respond(request)` as soon as a head has arrived, sends the bytes that it returns, if any, and closes."""

    def serve(self, connection):
        with contextlib.suppress(OSError, EOFError), connection, connection.makefile("rb") as reader:
            if line := reader.readline():
                request = Request(*line.decode().split(" ")[:2], headers=read_fields(reader))
                request.socket, request.reader = connection, reader
                self.requests.append(request)
                connection.sendall(self.respond(request) or b"")


class Gate:
    """A `respond` that holds requests for /held until `close` or the end of a test's patience."""

    def __init__(self):
        self.held = []
        self.released = threading.Event()

    def __call__(self, request):
        if request.target.startswith("/held"):
            self.held.append(request)
            self.released.wait(2 * PATIENCE)
        return Response(body=b"ok")

    def wait_for(self, count=1):
        eventually(lambda: len(self.held) >= count, f"{count} requests to reach the upstream")

    def close(self):
        self.released.set()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def outcome(gateway, request=None, **options):
    """The outcome of a request on a new connection, or "closed"."""
    try:
        return gateway.send(request or Request(), **options).outcome
    except TimeoutError:
        raise
    except (OSError, EOFError):
        return "closed"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def curl_command(gateway, target, *options):
    """For tests that stream through curl's pipes."""
    command = [tool("curl"), "-q", "-sS", "--noproxy", "*", "--cacert", gateway.ca_file, "--max-time", "100"]
    command += ["--http2" if gateway.version.alpn == "h2" else "--http1.1", *options]
    return [*command, "--connect-to", f"::127.0.0.1:{gateway.port}", f"https://{HOST}{target}"]


@contextlib.contextmanager
def frozen(gateway):
    """Stops the process, so that it learns of all that happens meanwhile in one turn, in order."""
    gateway.process.send_signal(signal.SIGSTOP)
    os.waitpid(gateway.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        gateway.process.send_signal(signal.SIGCONT)


def peak_memory(gateway):
    return int(re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{gateway.process.pid}/status").read_text())[1]) << 10


def open_files(gateway):
    """Maps each descriptor's link to what it points at."""
    files = {}
    for link in Path(f"/proc/{gateway.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files[link] = os.readlink(link)
    return files


def spooled_files(gateway):
    return [link for link, name in open_files(gateway).items() if name.startswith(f"{gateway.state_dir}/spool/")]
