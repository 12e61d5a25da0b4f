import pytest
from harness.pki import private_pem

from .support import SIGNER, files, public_pem, write_certificate


@pytest.fixture
def pinned(launch):
    """Starts a gateway that serves `key`. Its clock stands just after the start of a signing period."""

    def pinned(key, pins, days=90, start=True, now=None, **settings):
        settings = {"listen": [{"address": "127.0.0.1:0"} | files()], "pins": pins} | settings
        gateway = launch({"signature": "off"}, start=False, fake_clock=True, **settings)
        gateway.set_clock(now or gateway.now() // 600 * 600 + 10)
        (gateway.folder / "pins.key").write_bytes(private_pem(SIGNER))
        (gateway.folder / "pins.pub").write_bytes(public_pem(SIGNER))
        write_certificate(gateway, key, days)
        return gateway.start() if start else gateway

    return pinned
