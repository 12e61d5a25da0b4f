"""Public-key signatures, against the cost of an HMAC request plus the bare verifications."""

import subprocess

from harness import APP_ID, tool

from ..devices import ML_DSA
from ..lab import Contestant
from ..processes import Failure, spawn
from ..results import Line
from .costs import PER_REQUEST


def p256(lab):
    return beside_floor(lab, "P-256", lab.devices(), "ecdsap256", per_second=10000, algorithm="p256")


def assertion(lab):
    options = {"route": {"app_attest": "enforce"}, "verifications": 2, "algorithm": "p256", "app_id": APP_ID}
    return beside_floor(lab, "P-256 with an assertion", lab.devices(), "ecdsap256", per_second=5000, **options)


def ml_dsa(lab):
    return beside_floor(lab, "ML-DSA-65", lab.devices(alg=ML_DSA), "ML-DSA-65", per_second=2000, algorithm=ML_DSA)


def beside_floor(lab, work, devices, speed_name, per_second, route=None, verifications=1, **options):
    """A round is a fixed number of requests, signed beforehand so that the proxy never waits for the signer."""
    load = lab.warmed(lab.gateway(devices, route=route), devices.device_keys, **options)
    requests = max(1, int(per_second * lab.options.seconds))

    def turn():
        load.ask("sign", requests)
        return load.run(requests=requests)

    rounds = lab.compare(
        {
            "Sealwick": Contestant(turn, load.server),
            "HMAC": lab.flat_out(lab.warmed(lab.gateway())),
            "openssl speed": Contestant(lambda: {"cpu": verification_microseconds(lab, speed_name)}),
        }
    )
    line = Line.of(work, PER_REQUEST, {"Sealwick": rounds["Sealwick"]}, must=1.15, aim=1.05)
    floor = f"HMAC and {verifications} × `openssl speed`"
    pairs = zip(rounds["HMAC"], rounds["openssl speed"], strict=True)
    line.series[floor] = [hmac["cpu"] + verifications * speed["cpu"] for hmac, speed in pairs]
    line.against = (floor,)
    return [line]


def verification_microseconds(lab, name):
    """`openssl speed` divides by CPU time, and its summary line ends with verifications per second."""
    command = [tool("openssl"), "speed", "-mr", "-seconds", 1, name]
    output, _ = spawn(
        command, lab.proxy_cores, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ).communicate()
    summaries = [line for line in output.splitlines() if line.startswith("+F")]
    if not summaries:
        raise Failure(f"openssl speed said:\n{output}")
    return 1e6 / float(summaries[-1].rpartition(":")[2])
