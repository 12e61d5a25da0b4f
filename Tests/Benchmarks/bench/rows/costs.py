"""CPU for requests that are signed with HMAC."""

from ..devices import Devices
from ..gateway import Gateway
from ..lab import say
from ..peers import ACCOUNT, Redis
from ..processes import Failure
from ..results import Line

PER_REQUEST = "µs of CPU per request"


def race(lab, servers, **options):
    return lab.race({name: lab.target(server, **options) for name, server in servers.items()})


def same_binary(lab):
    """Whatever this row is from 1 is the method's own error."""
    line = Line.of("The same binary twice", PER_REQUEST, race(lab, {"first": lab.gateway(), "second": lab.gateway()}))
    line.least, line.must = 0.97, 1.03
    return [line]


def beside_peers(lab, work, unit=PER_REQUEST, scale=1, must=0.9, aim=0.75, slow=False, large_buffers=False, **options):
    """A line for each peer. The better one, to which Sealwick's ratio is higher, carries the targets.

    `slow` work takes too long to do once for every key, so small requests warm the keys.
    """
    lines = []
    for name, start in {"nginx": lab.nginx, "HAProxy": lambda: lab.haproxy(large_buffers=large_buffers)}.items():
        servers = {"Sealwick": lab.gateway(), name: start()}
        for server in servers.values() if slow else []:
            lab.warmed(server).close()
        targets = {label: lab.target(server, **options) for label, server in servers.items()}
        lines.append(Line.of(work, unit, lab.race(targets, warm=200 if slow else None), scale=scale))
        if not servers["Sealwick"].metric("sealwick_nonces"):
            raise Failure("the gateway claimed no nonces")
        for server in servers.values():
            server.close()
    better = max(lines, key=lambda line: line.ratio)
    better.must, better.aim = must, aim
    return lines


def handshake(lab):
    work, unit = "Hybrid handshake and one request", "µs of CPU per connection"
    return beside_peers(lab, work, unit, must=1.0, aim=0.9, slow=True, connections=16, reconnect=True)


def large_answers(lab):
    options = {"slow": True, "large_buffers": True, "connections": 8, "path": "/large"}
    return beside_peers(lab, "1 MiB answers", "ms of CPU per GiB", scale=1.024, must=1.0, aim=0.8, **options)


def require_bound_tokens(lab, gateway):
    if gateway.metric("sealwick_bound_tokens") != lab.options.devices:
        raise Failure("the gateway did not bind every token")


def require_whole_log(gateway):
    if dropped := gateway.metric("sealwick_log_lines_dropped_total"):
        raise Failure(f"the gateway dropped {dropped:.0f} log lines, so their cost is missing")


def token(lab, work, **options):
    tokens, section = lab.devices().issue_tokens(lab.folder())
    gateway = lab.gateway(tokens=section, route={"token": "enforce"})
    rounds = lab.race(
        {"with": lab.target(gateway, tokens=tokens, **options), "without": lab.target(lab.gateway(), **options)}
    )
    require_bound_tokens(lab, gateway)
    return [Line.of(work, PER_REQUEST, rounds, must=1.1, aim=1.03)]


def bank_route(lab):
    """A pattern, an HMAC key of an attested device, a bound token, `users` and the access log."""
    tokens, section = lab.devices().issue_tokens(lab.folder())
    route = {"path": "/accounts/{id}", "attestation": {"level": "device"}, "token": "enforce"}
    bank = lab.gateway(tokens=section, route=route, users="on", log={"access": "access.log", "audit": "audit.log"})
    # A device's first request writes its link, and its first in each hour its activity. Each write reloads its keys.
    for _ in range(2):
        lab.warmed(bank, tokens=tokens, path=ACCOUNT).close()
        bank.wait_until_idle()
    rounds = lab.race(
        {"bank": lab.target(bank, tokens=tokens, path=ACCOUNT), "HMAC alone": lab.target(lab.gateway(), path=ACCOUNT)}
    )
    require_bound_tokens(lab, bank)
    require_whole_log(bank)
    if bank.metric("sealwick_attested_requests_total") < sum(figures["requests"] for figures in rounds["bank"]):
        raise Failure("the gateway did not check every request's attestation")
    if (bank.folder / "audit.log").read_text().count('"device_linked"') != lab.options.devices:
        raise Failure("the gateway did not link every device to its user")
    return [Line.of("A bank's route", PER_REQUEST, rounds, must=1.3, aim=1.15)]


def access_log(lab):
    logging = lab.gateway(log={"access": "access.log"})
    rounds = race(lab, {"on": logging, "off": lab.gateway()})
    require_whole_log(logging)
    return [Line.of("Access log", PER_REQUEST, rounds, must=1.15, aim=1.05)]


def redis(lab):
    say("  importing devices into Redis")
    server = lab.start(Redis(lab.folder(), lab.load_cores))
    devices = Devices(lab.folder(), lab.options.devices)
    devices.generate()
    gateway = Gateway(lab.folder(), lab.proxy_cores, lab.identity, lab.upstream.port, store=server.url)
    gateway.restore(devices.backup)
    rounds = lab.race(
        {"Redis": lab.target(lab.start(gateway), devices.hmac_keys), "embedded": lab.target(lab.gateway())}
    )
    return [Line.of("HTTP/1.1 with the Redis store", PER_REQUEST, rounds, must=1.4)]
