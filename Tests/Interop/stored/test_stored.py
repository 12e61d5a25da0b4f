"""A configuration, a state folder and an export from each earlier version must still open whole.

The archives come from write.py. Every key in them was made for the test and protects nothing.
"""

import ssl
import tarfile
from pathlib import Path

import pytest
import yaml
from harness import HTTP1

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def old(request, launch, upstream):
    """A gateway on the archive's files, not yet started, and what the archive says about itself."""
    gateway = launch(start=False, fake_clock=True, environment={"UPSTREAM": upstream.url})
    with tarfile.open(request.param) as archive:
        archive.extractall(gateway.folder, filter="data")
    facts = yaml.safe_load((gateway.folder / "facts.yaml").read_text())
    gateway.set_clock(facts["time"])
    return gateway, facts


def outcome(gateway, head):
    # The archive's certificate has expired by the real clock.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with HTTP1(gateway.port, context) as client:
        client.write(head.encode())
        return client.read().outcome


def assert_remembers(gateway, facts):
    cases = facts["requests"]
    found = {name: outcome(gateway, case["head"]) for name, case in cases.items()}
    assert found == {name: case["outcome"] for name, case in cases.items()}


def test_there_is_a_fixture():
    assert ARCHIVES


def test_the_configuration_and_the_state_folder_open(old):
    gateway, facts = old
    gateway.start()
    assert gateway.events("floor_raised", "store_created") == []
    assert outcome(gateway, facts["used"]) == "replayed"
    assert gateway.metric("sealwick_pin_list_serial") >= facts["serial"] > 0
    assert not (gateway.state_dir / "pins.history.unread").exists()
    assert_remembers(gateway, facts)


def test_the_export_imports_into_a_new_store(old):
    gateway, facts = old
    gateway.state_dir.rename(gateway.folder / "old-state")
    gateway.set_clock(facts["time"] - 30)
    gateway.run("store", "import", "--secret-file", "old-state/master.key", "export.jsonl")
    gateway.set_clock(facts["time"])
    gateway.start()
    assert outcome(gateway, facts["used"]) == "replay_unknown"
    assert_remembers(gateway, facts)
