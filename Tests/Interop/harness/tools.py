"""The binary under test, and outside programs. Unlike Python's ssl, these have the hybrid group."""

import contextlib
import io
import itertools
import os
import shutil
import socket
import subprocess
from pathlib import Path

from .messages import HOST, Response, read_fields
from .waiting import PATIENCE

ROOT = Path(__file__).resolve().parents[3]
BINARY = str(Path(os.environ.get("SEALWICK_BIN", ROOT / ".build/release/sealwick")).resolve())
# The binaries of `make sanitize` pad every allocation and keep freed memory, which exceeds some bounds on memory.
IS_SANITIZED = any(Path(BINARY).is_relative_to((ROOT / ".build" / name).resolve()) for name in ("address", "thread"))


def own_ports(lock):
    """A thousand ports below those that the kernel picks itself. While `lock` is open, no other test process has them,
    so nothing takes one between `free_port` and its use."""
    for first in range(12_000, 32_000, 1000):
        with contextlib.suppress(OSError):
            lock.bind(f"\0sealwick-test-ports-{first}")
            return range(first, first + 1000)
    raise OSError("too many test processes are running")


PORTS_LOCK = socket.socket(socket.AF_UNIX)
PORTS = itertools.cycle(own_ports(PORTS_LOCK))


def tool(name):
    path = shutil.which(name, path=ROOT / ".deps/tools/bin") or shutil.which(name)
    assert path, f"{name} is not installed; run `make test-tools`"
    return path


def faketime_library():
    paths = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    assert paths, "libfaketime is not installed; run `make test-tools`"
    return str(paths[0])


def clear_faketime_leftovers():
    """libfaketime removes its shared memory only at a clean exit, and ends a later process that gets the same ID."""
    for path in Path("/dev/shm").glob("*faketime_*_[0-9]*"):
        if not Path("/proc", path.name.rpartition("_")[2]).exists():
            with contextlib.suppress(OSError):
                path.unlink()


def free_port():
    for port in itertools.islice(PORTS, 1000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no free port")


def curl(gateway, request, *options):
    """Sends `request` with curl. The response's `version` is what curl spoke, such as "HTTP/2"."""
    arguments = [tool("curl"), "-q", "-sSi", "--noproxy", "*", "--path-as-is", "--cacert", gateway.ca_file]
    arguments += ["--connect-to", f"::127.0.0.1:{gateway.port}", "-X", request.method, *options]
    for name, value in request.headers:
        arguments += ["-H", f"{name}: {value}"]
    if request.body:
        arguments += ["--data-binary", "@-"] + ([] if request.values("content-type") else ["-H", "Content-Type:"])
    arguments.append(f"https://{request.host}{request.target}")
    result = subprocess.run(arguments, input=request.body, capture_output=True, timeout=PATIENCE, check=False)
    assert result.returncode == 0, result.stderr
    output = io.BytesIO(result.stdout)
    while True:
        version, status = output.readline().decode().split()[:2]
        headers = read_fields(output)
        if int(status) >= 200:
            response = Response(int(status), headers=headers, body=output.read())
            response.version = version
            return response


def s_client(gateway, *options, request=None, port=None):
    """Runs `openssl s_client` and returns all that it printed. With a request, it waits for the answer."""
    arguments = [tool("openssl"), "s_client", "-connect", f"127.0.0.1:{port or gateway.port}", "-servername", HOST]
    arguments += ["-CAfile", gateway.ca_file, "-verify_return_error", *options, *(["-ign_eof"] if request else [])]
    data = bytes(request.with_header("Connection", "close")) if request else b""
    result = subprocess.run(arguments, input=data, capture_output=True, timeout=PATIENCE, check=False)
    return (result.stdout + result.stderr).decode("latin-1")
