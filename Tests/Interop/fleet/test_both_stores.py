"""What must hold alike in the embedded store and in Redis."""

import json
import time

import pytest
from harness import WELL_KNOWN, App, Request, bearer, eventually, sign

from .clock import Clock


@pytest.fixture
def clock(tmp_path):
    """One clock for the gateway and for Redis, as on one machine."""
    return Clock(tmp_path / "clock")


@pytest.fixture(params=["embedded", "redis"])
def redis(request, start_server, clock):
    return start_server(clock=clock) if request.param == "redis" else None


@pytest.fixture
def store(redis):
    return redis and redis.store()


def test_a_clock_that_is_ahead_for_seconds_loses_nothing(join, store, redis, clock, key, provider):
    gateway = join(store, tokens=provider.setting(bind=True), environment=clock.environment).wait_until_ready()
    app, bound, revoked = App(gateway).enrol(), provider.token(), provider.token()
    gateway.forwards(before := app.sign(bearer(bound)))
    assert gateway.send(app.sign(bearer(revoked, WELL_KNOWN + "session", "DELETE"))).status == 204

    clock.shift(3 * 3600)
    gateway.forwards(ahead := sign(Request(), key, created=clock.now()))
    if redis:
        redis.drop_expired_keys()
        # A reload looks at every guard.
        gateway.reload()
    else:
        gateway.wait_for_event("clock_jumped")
    gateway.restart()
    clock.shift(0)
    gateway.restart().wait_until_ready()

    gateway.refuses(app.sign(bearer(revoked)), "token_revoked")
    gateway.refuses(sign(bearer(bound), key), "token_bound_elsewhere")
    assert gateway.send(before).outcome in ("replayed", "replay_unknown")
    gateway.forwards(app.sign(bearer(bound)))
    assert gateway.events("replay_unknown_ahead") == []
    clock.shift(3 * 3600)
    gateway.refuses(ahead, "replayed")


def test_a_gateway_whose_clock_comes_back_after_that_of_redis_serves_at_once(join, start_server, clock, key, tmp_path):
    later = Clock(tmp_path / "later")
    gateway = join(start_server(clock=clock).store(), environment=later.environment).wait_until_ready()
    gateway.forwards(before := sign(Request(), key))
    for each, offset in [(later, 3 * 3600), (clock, 3 * 3600), (clock, 0), (later, 0)]:
        each.shift(offset)
        gateway.reload()
    eventually(lambda: gateway.send(sign(Request(), key)).outcome == 200, "service")
    assert gateway.send(before).outcome in ("replayed", "replay_unknown")


@pytest.mark.parametrize(("jump", "fails_over"), [(3 * 3600, False), (600, True), (3 * 3600, True), (2 * 86400, True)])
def test_a_gateway_that_is_always_ahead_takes_no_replay_after_a_jump_of_redis(
    join, start_server, clock, key, tmp_path, jump, fails_over
):
    fast = Clock(tmp_path / "fast")
    fast.shift(330)
    redis = start_server("enable-debug-command yes", clock=clock)
    gateway = join(redis.store(), environment=fast.environment)
    # This passes the floor of a new Redis, which like any loss follows a gateway for at most 300 s.
    clock.shift(305)
    fast.shift(305 + 330)
    gateway.reload()
    gateway.wait_until_ready()
    used = [sign(Request(), key, created=fast.now() - age) for age in ([100] if fails_over else [0, 100, 280])]
    assert [gateway.send(request).outcome for request in used] == [200] * len(used)

    clock.shift(305 + jump)
    gateway.reload()
    redis.drop_expired_keys()
    if fails_over:
        drop = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end"
        redis.call("EVAL", drop, 0, "*}n" + "?" * 16)
        redis.call("DEBUG", "CHANGE-REPL-ID")
        gateway.reload()
    clock.shift(305)
    gateway.reload()

    # After the short jump, the fast gateway's present is among the dates that are in doubt.
    fresh = "replay_unknown" if jump == 600 else 200
    eventually(lambda: gateway.send(sign(Request(), key, created=fast.now())).outcome == fresh, "the store")
    assert {gateway.send(request).outcome for request in used} <= {"replayed", "replay_unknown"}


def test_a_clock_that_was_long_ahead_is_announced_and_accepted(join, store, redis, clock, key):
    """With its table half full the embedded store follows a jump at once, so steps can stand for half an hour."""
    gateway = join(store, environment=clock.environment, limits=None if redis else {"nonces": 3}).wait_until_ready()
    start = int(time.time())
    for step in range(3):
        clock.shift(3600 + 290 * step)
        if step == 0:
            used = [sign(Request(), key, created=clock.now()) for _ in range(2)]
            assert [gateway.send(request).outcome for request in used] == [200, 200]
        gateway.reload()
    if redis:
        redis.drop_expired_keys()
    else:
        eventually(lambda: gateway.metric("sealwick_nonces") == 0, "the nonces to expire")
    clock.shift(0)
    message = gateway.wait_for_event("replay_unknown_ahead")["message"]
    hours = {time.strftime("from %Y-%m-%dT%H", time.gmtime(start + ahead)) for ahead in (3200, 3700)}
    assert any(hour in message for hour in hours) and " until " in message and "store accept-loss" in message
    eventually(lambda: gateway.send(sign(Request(), key)).outcome == 200, "service until then")

    clock.shift(start + 3600 - int(time.time()))
    gateway.refuses(used[0], "replay_unknown")
    clock.shift(0)
    assert json.loads(gateway.run("store", "accept-loss", "--json").stdout) == {"changed": True}
    assert json.loads(gateway.run("store", "accept-loss", "--json").stdout) == {"changed": False}
    eventually(lambda: "loss_accepted" in (gateway.state_dir / "audit.log").read_text(), "the audit line")
    clock.shift(start + 3600 - int(time.time()))
    gateway.forwards(sign(Request(), key, created=start + 3600))


def test_a_full_store_is_not_up(join, store, redis, key):
    gateway = join(store, limits=None if redis else {"nonces": 2}).wait_until_ready()
    for _ in range(2):
        assert gateway.metric("sealwick_store_up") == 1
        gateway.forwards(sign(Request(), key))
    if redis:
        redis.call("CONFIG", "SET", "maxmemory", 1)
    gateway.wait_for_event("store_full")
    assert gateway.metric("sealwick_store_up") == 0
    gateway.refuses(sign(Request(), key), "overloaded")
    if redis:
        redis.call("CONFIG", "SET", "maxmemory", 0)
        eventually(lambda: gateway.metric("sealwick_store_up") == 1, "room")


def test_commands_in_the_wrong_place_create_nothing(join, store, redis, key):
    gateway = join(store, start=False)
    files = sorted(gateway.folder.rglob("*"))
    commands = ["devices list", "devices show x", "devices revoke x", "devices clear-flags x", "keys revoke x"]
    commands += ["tokens revoke --user ada", "store export", "store export backup", "store accept-loss"]
    for command in commands:
        result = gateway.run(*command.split(), check=False)
        assert result.returncode == 1 and "there is no store" in result.stderr and not result.stdout, command
    gateway.run("explain", "-", stdin=bytes(sign(Request(), key)).decode())
    assert sorted(gateway.folder.rglob("*")) == files
    if not redis:
        return
    assert redis.call("DBSIZE") == "0"

    app = App(join(store).wait_until_ready()).enrol()
    for command in ["devices list", f"devices show -- {app.id}", "store export"]:
        assert app.id in gateway.run(*command.split()).stdout
    assert sorted(gateway.folder.rglob("*")) == files
    gateway.run("devices", "revoke", "--", app.id)
    assert "device_revoked" in (gateway.state_dir / "audit.log").read_text()


@pytest.mark.parametrize("redis", ["redis"], indirect=True)
def test_a_change_that_is_stored_but_not_confirmed_is_audited(join, redis):
    gateway = join(redis.store(wait=1, timeout="200ms"))
    assert "only 0 of 1 replicas" in gateway.run("tokens", "revoke", "--sid", "s", check=False).stderr
    (line,) = map(json.loads, (gateway.state_dir / "audit.log").read_text().splitlines())
    assert (line["event"], line["action"], line["sid"]) == ("change_unconfirmed", "tokens.revoke", "s")
