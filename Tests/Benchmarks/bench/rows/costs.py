"""CPU for requests that are signed with HMAC."""

from ..devices import Devices
from ..gateway import Gateway
from ..lab import say
from ..peers import Redis
from ..processes import Failure
from ..results import Line

PER_REQUEST = "µs of CPU per request"


def proxies(lab, **haproxy_options):
    return {"Sealwick": lab.gateway(), "nginx": lab.nginx(), "HAProxy": lab.haproxy(**haproxy_options)}


def race(lab, servers, **options):
    return lab.compare({name: lab.flat_out(lab.warmed(server, **options)) for name, server in servers.items()})


def race_after_warming(lab, servers, **options):
    """For work that is too slow to do once for every key: small requests warm the keys."""
    contestants = {}
    for name, server in servers.items():
        lab.warmed(server).close()
        load = lab.connect(server, **options)
        load.run(requests=200)
        contestants[name] = lab.flat_out(load)
    return lab.compare(contestants)


def beside_peers(lab, work, **options):
    servers = proxies(lab)
    rounds = race(lab, servers, **options)
    if not servers["Sealwick"].metric("sealwick_nonces"):
        raise Failure("the gateway claimed no nonces")
    return [Line.of(work, PER_REQUEST, rounds, must=1.0, aim=0.8)]


def token(lab, work, **options):
    tokens, section = lab.devices().issue_tokens(lab.folder())
    gateway = lab.gateway(tokens=section, route={"token": "enforce"})
    loads = {"with": lab.warmed(gateway, tokens=tokens, **options), "without": lab.warmed(lab.gateway(), **options)}
    if gateway.metric("sealwick_bound_tokens") != lab.options.devices:
        raise Failure("the gateway did not bind every token")
    rounds = lab.compare({name: lab.flat_out(load) for name, load in loads.items()})
    return [Line.of(work, PER_REQUEST, rounds, must=1.15, aim=1.05)]


def handshake(lab):
    rounds = race_after_warming(lab, proxies(lab), connections=16, reconnect=True)
    work = "Hybrid handshake and one request"
    return [Line.of(work, "µs of CPU per connection", rounds, against=["nginx"], must=1.0, aim=0.9)]


def large_answers(lab):
    rounds = race_after_warming(lab, proxies(lab, large_buffers=True), connections=8, path="/large")
    return [Line.of("1 MiB answers", "ms of CPU per GiB", rounds, scale=1.024, against=["nginx"], must=1.0, aim=0.8)]


def access_log(lab):
    logging = lab.gateway(log={"access": "access.log"})
    rounds = race(lab, {"on": logging, "off": lab.gateway()})
    if dropped := logging.metric("sealwick_log_lines_dropped_total"):
        raise Failure(f"the gateway dropped {dropped:.0f} log lines, so their cost is missing")
    return [Line.of("Access log", PER_REQUEST, rounds, must=1.15, aim=1.05)]


def redis(lab):
    say("  importing devices into Redis")
    server = lab.start(Redis(lab.folder(), lab.load_cores))
    devices = Devices(lab.folder(), lab.options.devices)
    devices.generate()
    gateway = Gateway(lab.folder(), lab.proxy_cores, lab.identity, lab.upstream.port, store=server.url)
    gateway.restore(devices.backup)
    loads = {"Redis": lab.warmed(lab.start(gateway), devices.hmac_keys), "embedded": lab.warmed(lab.gateway())}
    rounds = lab.compare({name: lab.flat_out(load) for name, load in loads.items()})
    return [Line.of("HTTP/1.1 with the Redis store", PER_REQUEST, rounds, must=1.4)]
