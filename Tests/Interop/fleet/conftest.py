import itertools
import secrets

import pytest
from harness import b64

from .servers import PASSWORD, Server


@pytest.fixture
def start_server(cleanup, tmp_path):
    """Starts Redis; see Server for the arguments."""
    numbers = itertools.count()
    return lambda *lines, **options: cleanup(Server(tmp_path / f"redis{next(numbers)}", *lines, **options))


@pytest.fixture
def redis(start_server):
    return start_server()


@pytest.fixture
def join(launch):
    """Starts a gateway of the fleet: `join(store, route, ..., **settings)`. None may ever show the password."""
    secret, gateways = b64(secrets.token_bytes(32)), []

    def join(store, *routes, **settings):
        limits = {"device_rate": "10000/s", "endpoint_rate": "10000/s"}
        common = {"store": store, "secret": secret, "enrolment": {"unattested": "open"}, "limits": limits}
        gateways.append(launch(*routes, **common | settings))
        return gateways[-1]

    yield join
    for gateway in gateways:
        assert not gateway.stderr.exists() or PASSWORD not in gateway.stderr.read_text()
