import pytest

from .support import Gate, Script


@pytest.fixture
def gate(cleanup, upstream):
    """Makes `upstream` hold requests for /held."""
    upstream.respond = cleanup(Gate())
    return upstream.respond


@pytest.fixture
def scripted(cleanup, launch):
    """Starts a gateway in front of a Script: `scripted(respond, route, ..., **settings)`."""
    return lambda respond, *routes, **settings: launch(
        *routes, upstreams={"api": cleanup(Script(respond)).url}, **settings
    )
