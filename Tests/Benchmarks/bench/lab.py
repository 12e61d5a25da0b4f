"""What a row works with: cores, servers, devices, and rounds in which its contestants take turns."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Authority
from harness.signing import P256

from .build import OUTPUT
from .devices import Devices
from .gateway import Gateway
from .load import Load
from .peers import HAProxy, NginxProxy, Upstream
from .processes import Failure, Server


class Held(Exception):
    """Ends a row once --hold has run for its time."""


@dataclass
class Contestant:
    """`turn` does one round's work and returns its figures. With a `server`, they gain `cpu`: µs per request."""

    turn: Callable[[], dict]
    server: Server | None = None


def say(text):
    print(text, file=sys.stderr, flush=True)


class Lab(contextlib.ExitStack):
    """Whatever it starts or writes, other than cached devices, goes when it is closed."""

    def __init__(self, options):
        super().__init__()
        self.options, self.samples = options, []
        self.cores = sorted(os.sched_getaffinity(0))
        if len(self.cores) < 2:
            raise Failure("the proxy needs a core to itself, so the benchmark needs two")
        self.load_cores, self.proxy_cores = self.cores[:1], self.cores[-1:]

    def __enter__(self):
        OUTPUT.mkdir(parents=True, exist_ok=True)
        self.root = self.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=OUTPUT))
        self.identity = Authority().issue(self.folder())
        self.upstream = self.start(Upstream(self.folder(), self.load_cores))
        return self

    def folder(self):
        return Path(tempfile.mkdtemp(prefix="", dir=self.root))

    def start(self, server):
        self.callback(server.close)
        server.start()
        return server

    def devices(self, count=None, alg=P256, backdated=False):
        """Made and imported once, then kept for later runs."""
        count = count or self.options.devices
        kept = OUTPUT / f"devices-{alg}-{count}{'-backdated' if backdated else ''}"
        if not kept.exists():
            say(f"  making {count:,} devices, to keep in {kept}")
            draft = Devices(self.folder(), count, alg)
            draft.generate()
            Gateway(draft.folder, None, self.identity, self.upstream.port).restore(draft.backup, backdated)
            draft.backup.unlink()
            draft.folder.rename(kept)
        return Devices(kept, count, alg)

    def gateway(self, devices=None, cores=None, **settings):
        """Starts Sealwick on its own copy of the devices' store."""
        gateway = Gateway(self.folder(), cores or self.proxy_cores, self.identity, self.upstream.port, **settings)
        shutil.copytree((devices or self.devices()).state, gateway.state, copy_function=copy_to_disk)
        return self.start(gateway)

    def nginx(self):
        return self.start(NginxProxy(self.folder(), self.proxy_cores, self.identity, self.upstream))

    def haproxy(self, **options):
        return self.start(HAProxy(self.folder(), self.proxy_cores, self.identity, self.upstream, **options))

    def connect(self, server, keys=None, **options):
        load = Load(server, self.load_cores, keys or self.devices().hmac_keys, lifetime=7200, **options)
        self.callback(load.close)
        return load

    def warmed(self, server, keys=None, **options):
        """Connects and uses every key once, so that keys and tokens are cached and the pools are full."""
        load = self.connect(server, keys, **options)
        load.ask("warm", self.options.devices)
        return load

    def flat_out(self, load):
        return Contestant(lambda: load.run(self.options.seconds), load.server)

    def hold_if_asked(self, server, turn):
        if not self.options.hold:
            return
        print(server.process.pid, flush=True)
        say(f"  that process stays under load for {self.options.hold_seconds:g} s")
        end = time.monotonic() + self.options.hold_seconds
        while time.monotonic() < end:
            turn()
        raise Held

    def compare(self, contestants, most_rounds=None):
        """Returns each contestant's figures for each round. --hold takes the first contestant.

        A turn is charged with all the CPU that its server uses until its next one, so work that is put off counts.
        """
        names = list(contestants)
        if first := contestants[names[0]].server:
            self.hold_if_asked(first, contestants[names[0]].turn)
        rounds = {name: [] for name in names}
        clocks = {name: [] for name in names if contestants[name].server}
        for number in range(min(self.options.rounds, most_rounds or self.options.rounds)):
            # Each round starts with another contestant, so that none always follows the same one.
            for name in names[number % len(names) :] + names[: number % len(names)]:
                if name in clocks:
                    clocks[name].append(contestants[name].server.cpu_seconds())
                rounds[name].append(contestants[name].turn())
        for name, readings in clocks.items():
            readings.append(contestants[name].server.cpu_seconds())
            for figures, before, after in zip(rounds[name], readings, readings[1:], strict=False):
                figures["cpu"] = (after - before) / figures["requests"] * 1e6
                figures["busy"] = (after - before) / figures["seconds"]
                figures["per_second"] = figures["requests"] / figures["seconds"]
        self.samples.append(rounds)
        return rounds


def copy_to_disk(source, target):
    """Flushed now, or the gateway's first commit would pay for the whole copy."""
    shutil.copy2(source, target)
    with open(target, "rb") as file:
        os.fsync(file.fileno())
