"""Drives the C load generator, whose commands are listed in load/main.c."""

import contextlib
import json
import subprocess

from .build import load_generator
from .peers import BODY_SIZES
from .processes import Failure, spawn

NO_LIMIT = 1 << 60


class Load:
    """Connections to one server. `options` are the generator's own, such as `http2=16` or `forge=True`."""

    def __init__(self, server, cores, keys, **options):
        self.server, self.options = server, options
        command = [load_generator(), "--port", server.port, "--keys", keys]
        for name, value in options.items():
            command += ["--" + name.replace("_", "-"), *([] if value is True else [value])]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = spawn(command, cores, text=True, bufsize=1, **pipes)
        self.result()

    def begin(self, *words):
        # If the generator has ended, `result` says why.
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(" ".join(map(str, words)) + "\n")

    def result(self):
        line = self.process.stdout.readline()
        if not line:
            complaint = self.process.stderr.read() or f"the load generator ended with status {self.process.wait()}\n"
            raise Failure(f"{complaint}The server said:\n{self.server.last_words()}")
        result = json.loads(line)
        if "requests" in result and self.options.get("status", 200) == 200:
            expected = result["requests"] * BODY_SIZES[self.options.get("path", "/small")]
            if result["body_bytes"] != expected:
                raise Failure(f"the answers held {result['body_bytes']} bytes, not {expected}")
        return result

    def ask(self, *words):
        self.begin(*words)
        return self.result()

    def run(self, seconds=1800, requests=NO_LIMIT, rate=0):
        return self.ask("run", seconds, requests, rate)

    def close(self):
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()
