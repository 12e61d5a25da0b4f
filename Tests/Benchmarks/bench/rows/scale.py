"""What changes with more connections, nonces, workers and devices."""

import itertools

from ..lab import Contestant, say
from ..processes import Failure
from ..results import Line
from .costs import PER_REQUEST, race
from .latency import NONCE_SECONDS, across_a_sweep, percentiles

# Memory and start-up time vary little, and are slow to measure.
FEW_ROUNDS = 3
LONG_WINDOW = 7200
DEFAULT_CACHED_KEYS = 2_000_000


def idle_connections(lab, protocol, **options):
    """Each connection has carried one request. Every turn has a new process, since freed memory would be reused."""
    count = lab.options.idle_connections

    def turn(start):
        server = start()
        lab.warmed(server).close()
        before = server.memory()
        load = lab.connect(server, connections=count, **options)
        load.ask("wait", 1)
        lab.hold_if_asked(server, lambda: load.ask("wait", 1))
        grown = server.memory() - before
        load.ask("wait", 0.05)
        server.close()
        load.close()
        return {"bytes": grown / count}

    contestants = {"Sealwick": Contestant(lambda: turn(lab.gateway)), "nginx": Contestant(lambda: turn(lab.nginx))}
    rounds = lab.take_turns(contestants, FEW_ROUNDS)
    work = f"Idle {protocol} connections, at {count:,}"
    return [Line.of(work, "KiB each", rounds, "bytes", scale=1 / 1024, must=1.05, aim=0.9)]


def start_up(lab, work, gateways, **targets):
    def restart(gateway):
        return Contestant(lambda: {"seconds": gateway.restart()})

    rounds = lab.take_turns({name: restart(gateway) for name, gateway in gateways.items()}, FEW_ROUNDS)
    return Line.of(f"Start after `kill -9`, {work}", "ms", rounds, "seconds", scale=1000, **targets)


def nonce_settings(count):
    route = {"upstream": "api", "signature": {"window": LONG_WINDOW}}
    return {
        "routes": [route | {"path": "/"}, route | {"path": "/fill", "app_attest": "enforce"}],
        "limits": {"idle_timeout": "1h", "nonces": count + 100_000_000, "device_rate": {"rate": "100000/s"}},
    }


def holding_nonces(lab, devices, count):
    """Starts a gateway and fills it. Returns it, and the bytes of each kind of memory that a nonce took.

    The quickest real way to claim a nonce is a request that is then refused for its missing assertion.
    """
    say(f"  claiming {count:,} nonces")
    gateway = lab.gateway(devices, **nonce_settings(count))
    filler = lab.warmed(gateway, devices.hmac_keys, path="/fill", status=403, connections=8, http2=64)
    before = {kind: gateway.memory(kind) for kind in ("Anonymous", "Rss")}
    already = gateway.metric("sealwick_nonces")
    filler.run(3600, requests=count)
    filler.ask("wait", 1.5)
    if (claimed := gateway.metric("sealwick_nonces") - already) < count:
        raise Failure(f"only {claimed:.0f} of {count} nonces are live")
    each = {kind: (gateway.memory(kind) - size) / claimed for kind, size in before.items()}
    filler.close()
    return gateway, each


def live_nonces(lab):
    most, devices = lab.options.nonces, lab.devices(backdated=True)
    (full, each), (tenth, _) = holding_nonces(lab, devices, most), holding_nonces(lab, devices, max(1, most // 10))
    gateways = {f"{most:,}:": full, f"{most // 10:,}:": tenth}
    costs = race(lab, gateways, keys=devices.hmac_keys)
    # Signatures at the very end of their window make every sweep go through the whole table.
    expiring = lab.warmed(full, devices.hmac_keys, age=LONG_WINDOW - NONCE_SECONDS)
    waits = lab.take_turns({"Sealwick": across_a_sweep(lab, expiring)}, 1)
    lines = [
        Line(f"Memory per live nonce, at {most:,}", "bytes", {"Sealwick": [each["Anonymous"]]}, must=40, aim=24),
        Line("The same with the journal's mapped pages", "bytes", {"Sealwick": [each["Rss"]]}),
        Line.of("HTTP/1.1, by live nonces", PER_REQUEST, costs),
        *percentiles(
            f"Latency at {lab.options.rate:,}/s while some of {most:,} nonces expire", waits, ("p99.9", "max")
        ),
        start_up(lab, "by live nonces", gateways),
    ]
    restarted = {"Sealwick": full}
    if lab.options.baseline:
        # Both read the same journal.
        full.close()
        restarted["baseline"] = lab.gateway(full, binary=lab.options.baseline.resolve(), **nonce_settings(most))
        lines.append(start_up(lab, f"with {most:,} live nonces", restarted, must=0.33, aim=0.1))
    if any(gateway.metric("sealwick_nonces") < most for gateway in restarted.values()):
        raise Failure("the restart lost nonces")
    return lines


def workers(lab):
    cores = lab.cores[-2:]
    gateways = {"two": lab.gateway(cores=cores, workers=2), "one": lab.gateway()}
    rounds = lab.take_turns({name: lab.flat_out(lab.warmed(gateway)) for name, gateway in gateways.items()})
    work = "Workers" + (", the second sharing the load's core" if set(cores) & set(lab.load_cores) else "")
    return [Line.of(work, PER_REQUEST, rounds), Line.of(work, "requests per second", rounds, "per_second")]


def many_devices(lab):
    """One gateway does it all in turn, since each copy of the large store takes gigabytes."""
    few, many = lab.devices(), lab.devices(lab.options.many_devices)
    active = lab.folder() / "active.keys"
    with many.hmac_keys.open() as keys:
        active.write_text("".join(itertools.islice(keys, few.count)))
    large, small = lab.gateway(many), lab.gateway(few)
    large_name, small_name = f"{many.count:,}:", f"{few.count:,}:"

    def use_keys(count):
        """Returns the bytes by which the gateway grew."""
        load = lab.connect(large, many.hmac_keys)
        before = large.memory()
        load.ask("warm", count)
        load.close()
        return large.memory() - before

    def beside_few(work, keys=many.hmac_keys, **targets):
        rounds = lab.race({large_name: lab.target(large, keys), small_name: lab.target(small)})
        return Line.of(f"HTTP/1.1, by devices, {work}", PER_REQUEST, rounds, **targets)

    starts = start_up(lab, "by devices", {large_name: large, small_name: small})
    # Before anything else, so that no freed memory is reused. It includes the nonce of each key's request.
    each = use_keys(many.count) / min(many.count, DEFAULT_CACHED_KEYS)
    all_cached = beside_few("all active, default `cached_keys`", must=1.25, aim=1.05)
    few_active = beside_few(f"{few.count:,} of them active", active)
    tenth = max(1, many.count // 10)
    large.restart(cached_keys=tenth)
    use_keys(tenth + tenth // 5)
    return [
        all_cached,
        beside_few("all active, `cached_keys` a tenth of their number", must=2.5, aim=1.5),
        few_active,
        Line("Memory per cached key of an attested device", "bytes", {"Sealwick": [each]}, must=400, aim=200),
        starts,
    ]
