"""What clients wait, at a fixed rate."""

import os

from ..lab import Contestant
from ..load import NO_LIMIT
from ..results import Line

# The gateway sweeps every 16 seconds, so a turn always meets a sweep that has nonces to forget.
NONCE_SECONDS, TURN_SECONDS = 3, 20


def percentiles(work, rounds, names=("p50", "p99", "p99.9", "max")):
    return [Line.of(f"{work}, {name}", "µs", rounds, name) for name in names]


def across_a_sweep(lab, load):
    return Contestant(lambda: load.run(TURN_SECONDS, rate=lab.options.rate), load.server)


def fixed_rate(lab):
    """With so short a window, the nonce table grows and expires during the measurement."""
    servers = {"Sealwick": lab.gateway(route={"signature": {"window": NONCE_SECONDS}}), "nginx": lab.nginx()}
    rounds = lab.take_turns({name: across_a_sweep(lab, lab.warmed(server)) for name, server in servers.items()}, 2)
    return percentiles(f"Latency at {lab.options.rate:,}/s while nonces expire", rounds)


def flood(lab):
    """Forgeries name real keys and come flat out from the honest clients' address, while those keep to their rate."""
    gateway, devices = lab.gateway(), lab.devices()
    # A shorter turn would have too few requests for its p99.
    rate, seconds = max(1, lab.options.rate // 5), max(1, lab.options.seconds)
    honest = {"HMAC": lab.warmed(gateway), "P-256": lab.warmed(gateway, devices.device_keys, algorithm="p256")}
    forged = {"forge": True, "status": 403}

    def forging_p256(**options):
        return lab.connect(gateway, devices.device_keys, algorithm="p256", **forged, **options)

    forgers = {
        "forged HMAC": lab.warmed(gateway, **forged),
        "forged P-256": forging_p256(),
        "forged P-256 over HTTP/2": forging_p256(connections=16, http2=100),
        "forged P-256, reconnecting": forging_p256(reconnect=True),
    }
    # They share a core with the honest clients and the upstream, which must not wait for the forgers' own handshakes.
    for forger in forgers.values():
        os.sched_setscheduler(forger.process.pid, os.SCHED_IDLE, os.sched_param(0))

    def turn(clients, forger):
        forger.begin("run", seconds, NO_LIMIT, 0)
        figures = clients.run(seconds, rate=rate)
        refused = forger.result()
        return figures | {"refused": refused["requests"] / refused["seconds"]}

    def measure(algorithm, names):
        clients = honest[algorithm]
        floods = {name: Contestant(lambda name=name: turn(clients, forgers[name])) for name in names}
        rounds = lab.take_turns(floods | {"no flood": Contestant(lambda: clients.run(seconds, rate=rate))})
        work = f"Honest {algorithm} clients at {rate:,}/s in a flood, all answered"
        refusals = {name: rounds[name] for name in names}
        yield Line.of(f"Forgeries refused beside {algorithm} clients", "per second", refusals, "refused", against=[])
        for name in names:
            targets = {"must": 5, "aim": 2} if "P-256" in name else {}
            yield Line.of(f"{work}, p50", "µs", {name: rounds[name], "no flood": rounds["no flood"]}, "p50", **targets)
        yield Line.of(f"{work}, p99", "µs", rounds, "p99", against=[])

    lab.hold_if_asked(gateway, lambda: turn(honest["HMAC"], forgers["forged P-256"]))
    return [*measure("HMAC", list(forgers)), *measure("P-256", ["forged P-256"])]
