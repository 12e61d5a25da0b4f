"""Import, export and list hold little in memory, whatever the size. BULK_DEVICES=200000 and -s print the figures."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import BINARY, Key, b64
from harness.signing import sha256
from harness.tools import IS_SANITIZED

DEVICES = int(os.environ.get("BULK_DEVICES", "4000"))
# The default count is small, so its bound is lower, and its receipts have their real size.
MOST_MIB = 60 if "BULK_DEVICES" in os.environ else 30
RECEIPT = b64(bytes(16_000_000 // DEVICES))


def write_backup(path):
    with path.open("w") as file:
        print(json.dumps({"format": "sealwick-store", "version": 1}), file=file)
        for _ in range(DEVICES):
            key = Key("ed25519")
            device = {"id": key.id, "key_id": key.id, "key_thumbprint": b64(sha256(key.public)), "flags": []}
            stored = {"id": key.id, "kind": "device", "alg": key.alg, "material": b64(key.public), "created_at": 1}
            print(json.dumps({"device": device | {"enrolled_at": 1, "updated_at": 1}}), file=file)
            print(json.dumps({"key": stored | {"device_id": key.id}}), file=file)
            print(json.dumps({"attest_key": {"id": key.id, "device_id": key.id, "receipt": RECEIPT}}), file=file)
        print(json.dumps({"end": {"records": 3 * DEVICES}}), file=file)


def mib(process, name):
    return int(re.search(name + r":\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("store", ["embedded", "redis"] if "BULK_DEVICES" in os.environ else ["redis"])
def test_a_large_store_streams_through_a_serving_gateway(start_server, join, tmp_path, store):
    gateway = join(start_server().store(timeout="3s") if store == "redis" else None).wait_until_ready()
    write_backup(tmp_path / "backup")
    start = mib(gateway.process, "VmRSS")
    for command, lines in [
        ("store import backup", 1),
        ("store export", 3 * DEVICES + 2),
        ("devices list", DEVICES + 1),
    ]:
        began = time.monotonic()
        with (tmp_path / "output").open("w+") as output:
            arguments = [BINARY, *command.split(), "--config", gateway.config_file]
            subprocess.run(arguments, stdout=output, cwd=tmp_path, check=True, timeout=300 + DEVICES / 100)
            output.seek(0)
            assert sum(1 for _ in output) == lines
        growth = mib(gateway.process, "VmHWM") - start
        print(f"\n{store}, {command}: at most {growth:.0f} MiB more, {time.monotonic() - began:.0f} s")
        assert growth < MOST_MIB or IS_SANITIZED
    assert not list(gateway.state_dir.glob("*scratch*"))
