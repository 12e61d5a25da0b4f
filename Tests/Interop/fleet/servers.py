"""Redis and Valkey on loopback: alone, under Sentinel, or as a cluster."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from harness import eventually, free_port, tool
from harness.tools import ROOT

PASSWORD = "p@ss/w0rd-never-shown"
# The same rules as in docs/recipes/fleet.md.
COMMANDS = "+@read +@write -@dangerous +evalsha +script|load +info +time +ping +select +wait +asking +cluster|nodes"
USER = f"user gateway on >{PASSWORD} ~shop:* {COMMANDS}"


def program(flavour):
    """SEALWICK_TEST_SERVER=redis or valkey runs every test on that one."""
    flavour = os.environ.get("SEALWICK_TEST_SERVER", flavour)
    return tool("redis-server") if flavour == "redis" else str(ROOT / ".deps/valkey/bin/valkey-server")


class Server:
    """`lines` are its configuration. With `authority` it speaks only TLS, and asks for a client certificate."""

    def __init__(self, folder, *lines, flavour="redis", authority=None, sentinel=False, clock=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.clock = clock
        self.folder, self.port, self.tls = folder, free_port(), []
        self.address = f"127.0.0.1:{self.port}"
        self.command = [program(flavour), folder / "server.conf", *(["--sentinel"] if sentinel else [])]
        settings = ["bind 127.0.0.1", f"dir {folder}", "logfile server.log", f"port {0 if authority else self.port}"]
        if not sentinel:
            settings += ['save ""', "repl-diskless-sync-delay 0", USER]
        if authority:
            certificate, key = authority.issue(folder)
            (folder / "ca.pem").write_bytes(authority.pem)
            self.tls = ["--tls", "--cacert", folder / "ca.pem", "--cert", certificate, "--key", key]
            settings += [f"tls-port {self.port}", f"tls-cert-file {certificate}", f"tls-key-file {key}"]
            settings += [f"tls-ca-cert-file {folder}/ca.pem", "tls-replication yes", "tls-cluster yes"]
        (folder / "server.conf").write_text("\n".join([*settings, *lines, ""]))
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, env=self.clock and self.clock.environment)
        eventually(lambda: self.call("PING", check=False) == "PONG", "Redis to start")

    def call(self, *words, check=True):
        command = [tool("redis-cli"), "-e", "-p", str(self.port), *self.tls, *map(str, words)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30, check=False)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def drop_expired_keys(self):
        """SCAN deletes the expired keys that it meets. KEYS only leaves them out."""
        self.call("--scan")

    def leads(self):
        """Sentinel cuts every connection to a server that it promotes, so the question itself may fail."""
        return "role:master" in self.call("INFO", "replication", check=False)

    def follows(self):
        return "master_link_status:up" in self.call("INFO", "replication")

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.process.kill()
        self.process.wait()
        if self.clock:
            # libfaketime removes these only at a clean exit.
            for name in ("faketime_shm", "sem.faketime_sem"):
                Path(f"/dev/shm/{name}_{self.process.pid}").unlink(missing_ok=True)

    def store(self, scheme="redis", path="", addresses=None, **options):
        """The gateway's `store` section."""
        url = f"{scheme}://{','.join(addresses or [self.address])}{path}"
        if self.tls:
            options = {"ca": self.tls[2], "client_certificate": self.tls[4], "client_key": self.tls[6]} | options
        return {"url": url, "user": "gateway", "password": PASSWORD, "prefix": "shop:"} | options


class Sentinels:
    """A primary, a replica and three Sentinels."""

    def __init__(self, start, **options):
        self.primary = start(**options)
        self.replica = start(f"replicaof 127.0.0.1 {self.primary.port}", **options)
        eventually(self.replica.follows, "the replica")
        watch = [f"sentinel monitor main 127.0.0.1 {self.primary.port} 2", "sentinel down-after-milliseconds main 2500"]
        watch += ["sentinel failover-timeout main 2000", f"user watcher on >{PASSWORD} +ping +sentinel"]
        self.sentinels = [start(*watch, sentinel=True, **options) for _ in range(3)]
        for sentinel in self.sentinels:
            eventually(lambda s=sentinel: s.call("SENTINEL", "SENTINELS", "main").count("runid") == 2, "the Sentinels")
            eventually(lambda s=sentinel: "link-status\nok" in s.call("SENTINEL", "REPLICAS", "main"), "the replica")

    def store(self, addresses=None, **options):
        scheme = "rediss+sentinel" if self.primary.tls else "redis+sentinel"
        login = {"sentinel_user": "watcher", "sentinel_password": PASSWORD}
        addresses = addresses or [sentinel.address for sentinel in self.sentinels]
        return self.primary.store(scheme, "/main/2", addresses, **login | options)


class Cluster:
    """Three primaries, and a replica of the first."""

    def __init__(self, start, *more, **options):
        buses = [free_port() for _ in range(4)]
        lines = ["cluster-enabled yes", "cluster-node-timeout 2500", "cluster-replica-validity-factor 0", *more]
        self.nodes = [start(*lines, f"cluster-port {bus}", "repl-ping-replica-period 1", **options) for bus in buses]
        self.ids = [node.call("CLUSTER", "MYID") for node in self.nodes]
        for index, node in enumerate(self.nodes[:3]):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.call("CLUSTER", "ADDSLOTSRANGE", 16384 * index // 3, 16384 * (index + 1) // 3 - 1)
        for node in self.nodes[1:]:
            node.call("CLUSTER", "MEET", "127.0.0.1", self.nodes[0].port, buses[0])
        for node in self.nodes:
            eventually(lambda n=node: "cluster_state:ok" in n.call("CLUSTER", "INFO"), "the cluster")
        self.nodes[3].call("CLUSTER", "REPLICATE", self.ids[0])
        eventually(self.nodes[3].follows, "the replica")

    def store(self, **options):
        return self.nodes[0].store("rediss+cluster" if self.nodes[0].tls else "redis+cluster", **options)

    def busiest_slot(self, index):
        script = "local n, best = 0, 0 for s = 0, 16383 do local c = redis.call('CLUSTER', 'COUNTKEYSINSLOT', s) "
        return int(self.nodes[index].call("EVAL", script + "if c > n then n, best = c, s end end return best", 0))

    def move(self, slot, source, target, midway):
        """Moves a slot as resharding does, and calls `midway` when its keys have gone but it is still migrating."""
        giver, taker = self.nodes[source], self.nodes[target]
        taker.call("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[source])
        giver.call("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[target])
        # The keys are binary, so they go back to redis-cli in the quoting that it prints.
        while listed := [
            line.split(") ", 1)[1]
            for line in giver.call("--no-raw", "CLUSTER", "GETKEYSINSLOT", slot, 500).splitlines()
            if ') "' in line
        ]:
            giver.call("--quoted-input", "MIGRATE", "127.0.0.1", taker.port, '""', 0, 5000, "KEYS", *listed)
        midway()
        for node in (taker, giver):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", self.ids[target])


class Cable:
    """Relays connections to `server` until it is closed. Changing `server` moves only new connections.

    Like a firewall, it silently forgets a flow that has been idle for `idle` seconds. `edit` changes what clients send.
    """

    def __init__(self, server, idle=float("inf"), edit=None):
        self.server, self.idle, self.edit = server, idle, edit
        self.listener, self.sockets, self.forgotten = socket.create_server(("127.0.0.1", 0)), [], 0
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = [self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.server.port))]
                self.sockets += ends
                last_use = [time.monotonic()]
                for end in ends:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for way in ([*ends, last_use, self.edit], [*ends[::-1], last_use, None]):
                    threading.Thread(target=self.relay, args=way, daemon=True).start()

    def relay(self, source, target, last_use, edit):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if time.monotonic() - last_use[0] > self.idle:
                    self.forgotten += 1
                    continue
                last_use[0] = time.monotonic()
                target.sendall(edit(data) if edit else data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def close(self):
        for each in [self.listener, *self.sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


class StableAddress:
    """A primary and its replica behind one address, as a managed service or a virtual IP gives."""

    def __init__(self, start, cleanup):
        self.primary = start()
        self.replica = start(f"replicaof 127.0.0.1 {self.primary.port}")
        self.cable = cleanup(Cable(self.primary))
        eventually(self.replica.follows, "the replica")

    def store(self, **options):
        return self.primary.store(addresses=[self.cable.address], **options)

    def switch_over(self):
        """Connections that are open stay with the demoted server."""
        eventually(lambda: "state=online" in self.primary.call("INFO", "replication"), "the replica")
        self.primary.call("FAILOVER")
        eventually(self.replica.leads, "the promotion")
        self.primary, self.replica = self.replica, self.primary
        self.cable.server = self.primary
