"""Sealwick under measurement."""

import json
import re
import subprocess
import time

from harness import APP_ID, BINARY, HTTP1, Request, b64
from harness.tools import faketime_library

from .processes import Failure, Server

# Public, like every key here: these stores hold only simulated devices.
MASTER_SECRET = b"the master secret of a benchmark"
# For libfaketime. The last keeps it from making shared memory of its own.
YESTERDAY = {"FAKETIME": "-1d", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_SHARED": "/absent /absent"}


class Gateway(Server):
    """One worker and no access log, unless `settings` says otherwise. `route` adds to the only route."""

    def __init__(self, folder, cores, identity, upstream_port, route=None, binary=BINARY, **settings):
        certificate, key = identity
        defaults = {
            "listen": [{"address": "127.0.0.1:0", "certificate": certificate, "key": key}],
            "admin": "127.0.0.1:0",
            "workers": 1,
            "secret": b64(MASTER_SECRET),
            "log": {"access": "off"},
            "limits": {"idle_timeout": "1h"},
            "app_attest": {"app_ids": [APP_ID]},
            "upstreams": {"api": {"servers": [f"http://127.0.0.1:{upstream_port}"], "timeouts": {"idle": "1h"}}},
            "routes": [{"path": "/", "upstream": "api"} | (route or {})],
        }
        self.binary = binary
        self.config, self.state = folder / "sealwick.yaml", folder / "state"
        self.config.write_text(json.dumps(defaults | settings, default=str, indent=1))
        super().__init__(folder, cores, [binary, "run", "--config", self.config])

    def is_ready(self):
        events = [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]
        if not any(event.get("event") == "ready" for event in events):
            return False
        listening = [event for event in events if event.get("event") == "listening"]
        ports = {event["role"]: int(event["address"].rpartition(":")[2]) for event in listening}
        self.port, self.admin_port = ports["proxy"], ports["admin"]
        return self.admin("/readyz").status == 200

    def admin(self, target):
        with HTTP1(self.admin_port) as client:
            return client.send(Request("GET", target, host="127.0.0.1"))

    def metric(self, name):
        """The sum over all its labels."""
        samples = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.admin("/metrics").body.decode(), re.MULTILINE)
        if not samples:
            raise Failure(f"the gateway has no metric {name}")
        return sum(map(float, samples))

    def restore(self, backup, backdated=False):
        """Signatures from before an import are in doubt. `backdated` imports as of yesterday, so that old ones pass."""
        clock = YESTERDAY | {"LD_PRELOAD": faketime_library()} if backdated else {}
        command = [self.binary, "store", "import", "--config", self.config, backup]
        result = subprocess.run(command, capture_output=True, text=True, env=clock, timeout=3600, check=False)
        if result.returncode:
            raise Failure(f"store import failed: {result.stderr[-1500:]}")
        time.sleep(0 if backdated else 2)

    def restart(self, **limits):
        """After `kill -9`, with any new `limits`. Returns the seconds until the new process is ready."""
        self.close()
        settings = json.loads(self.config.read_text())
        self.config.write_text(json.dumps(settings | {"limits": settings["limits"] | limits}, indent=1))
        return self.start()
