"""What a row works with: cores, servers, devices, and rounds in which its contestants run together or take turns."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import Authority
from harness.signing import P256

from .build import OUTPUT
from .devices import Devices
from .gateway import Gateway
from .load import Generator, Load, Target
from .peers import HAProxy, NginxProxy, Upstream
from .processes import Failure, Server

LIFETIME = 7200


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

    def devices(self, count=None, alg=P256, backdated=False, step_up=False):
        """Made and imported once, then kept for later runs."""
        count = count or self.options.devices
        traits = ["backdated"] * backdated + ["step-up"] * step_up
        kept = OUTPUT / "-".join(["devices", alg, str(count), *traits])
        if not kept.exists():
            say(f"  making {count:,} devices, to keep in {kept}")
            draft = Devices(self.folder(), count, alg, step_up)
            draft.generate()
            importer = Gateway(draft.folder, None, self.identity, self.upstream.port)
            importer.restore(draft.backup, backdated)
            draft.backup.unlink()
            draft.folder.rename(kept)
        return Devices(kept, count, alg, step_up)

    def gateway(self, devices=None, cores=None, **settings):
        """Starts Sealwick on its own copy of the store of `devices`, which may also be a gateway that has stopped."""
        gateway = Gateway(self.folder(), cores or self.proxy_cores, self.identity, self.upstream.port, **settings)
        source = (devices or self.devices()).state
        shutil.copytree(source, gateway.state, ignore=shutil.ignore_patterns("*.sock"), copy_function=copy_to_disk)
        return self.start(gateway)

    def nginx(self):
        return self.start(NginxProxy(self.folder(), self.proxy_cores, self.identity, self.upstream))

    def haproxy(self, **options):
        return self.start(HAProxy(self.folder(), self.proxy_cores, self.identity, self.upstream, **options))

    def connect(self, server, keys=None, **options):
        load = Load(server, self.load_cores, keys or self.devices().hmac_keys, lifetime=LIFETIME, **options)
        self.callback(load.close)
        return load

    def target(self, server, keys=None, **options):
        return Target(server, keys or self.devices().hmac_keys, lifetime=LIFETIME, **options)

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

    def race(self, targets, warm=None, signed_ahead=0, bystanders=None):
        """Runs two targets at the same time under one generator, so that the machine's drift hits both alike.

        Returns each one's figures for each round. Each first gets `warm` requests, by default one for every key. With
        `signed_ahead`, a round lasts for so many public-key signatures, which are made before it. `bystanders` do work
        of their own during each round. --hold takes the first target, alone.
        """
        first, bystanders = next(iter(targets.values())), bystanders or {}
        generator = Generator(self.load_cores, [first] if self.options.hold else list(targets.values()))
        with contextlib.closing(generator):
            generator.ask("warm", warm or self.options.devices)

            def one_round(bystanders):
                if signed_ahead:
                    generator.ask("sign", signed_ahead)
                for bystander in bystanders.values():
                    bystander.begin()
                results = generator.run() if signed_ahead else generator.run(self.options.seconds)
                beside = {name: results[0] | {"requests": each.end()} for name, each in bystanders.items()}
                return dict(zip(targets, results, strict=False)) | beside

            self.hold_if_asked(first.server, lambda: one_round({}))
            # Not counted: it absorbs what warming has left to do.
            one_round(bystanders)
            clocks = {name: target.server for name, target in targets.items()} | bystanders
            rounds = self.record(lambda _: one_round(bystanders), clocks, self.options.rounds)
        busy = median(sum(figures["busy"] for figures in together) for together in zip(*rounds.values(), strict=True))
        say(f"  the contestants used {busy:.0%} of their core")
        return rounds

    def take_turns(self, contestants, most_rounds=None):
        """For what cannot share a core. Returns each one's figures for each round. --hold takes the first."""
        names = list(contestants)
        if first := contestants[names[0]].server:
            self.hold_if_asked(first, contestants[names[0]].turn)

        def one_round(number):
            # Each round starts with another contestant, so that none always follows the same one.
            order = names[number % len(names) :] + names[: number % len(names)]
            return dict.fromkeys(names) | {name: contestants[name].turn() for name in order}

        clocks = {name: contestant.server for name, contestant in contestants.items() if contestant.server}
        return self.record(one_round, clocks, min(self.options.rounds, most_rounds or self.options.rounds))

    def record(self, one_round, clocks, count):
        """The clocks are read only between rounds, so work that a process puts off counts too."""
        rounds, before = {}, {name: clock.cpu_seconds() for name, clock in clocks.items()}
        for number in range(count):
            results = one_round(number)
            after = {name: clock.cpu_seconds() for name, clock in clocks.items()}
            for name, figures in results.items():
                rounds.setdefault(name, []).append(figures)
                if name in clocks:
                    figures["cpu"] = (after[name] - before[name]) / figures["requests"] * 1e6
                    figures["busy"] = (after[name] - before[name]) / figures["seconds"]
                    figures["per_second"] = figures["requests"] / figures["seconds"]
            before = after
        self.samples.append(rounds)
        return rounds


def copy_to_disk(source, target):
    """Flushed now, or the gateway's first commit would pay for the whole copy."""
    shutil.copy2(source, target)
    with open(target, "rb") as file:
        os.fsync(file.fileno())
