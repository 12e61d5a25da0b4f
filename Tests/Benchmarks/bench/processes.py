"""Child processes that are pinned to cores and cannot outlive the driver."""

import ctypes
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

LIBC = ctypes.CDLL(None)
PR_SET_PDEATHSIG = 1


class Failure(Exception):
    """A measurement that cannot be trusted or cannot be made."""


def spawn(command, cores=None, **options):
    def prepare():
        LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        if cores:
            os.sched_setaffinity(0, cores)

    return subprocess.Popen([str(word) for word in command], preexec_fn=prepare, **options)


def cpu_seconds(process):
    """The scheduler's own sum, in nanoseconds, over all threads including those that have ended."""
    clock = ctypes.c_int()
    if LIBC.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise Failure(f"{process.args[0]} has ended")
    return time.clock_gettime(clock.value)


class Server:
    """One process, in a folder of its own. Subclasses say when it is ready."""

    def __init__(self, folder, cores, command, environment=None):
        self.folder, self.cores, self.command, self.environment = folder, cores, command, environment or {}
        self.log = folder / "output.log"
        self.process = None

    def is_ready(self):
        raise NotImplementedError

    def start(self):
        """Returns the seconds that it took to get ready."""
        began = time.monotonic()
        with self.log.open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = spawn(self.command, self.cores, cwd=self.folder, env=self.environment, **streams)
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > began + 120:
                raise Failure(f"{self.command[0]} did not start:\n{self.last_words()}")
            time.sleep(0.001)
        return time.monotonic() - began

    def last_words(self):
        return self.log.read_text(errors="replace")[-1500:]

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def cpu_seconds(self):
        if self.process.poll() is not None:
            raise Failure(f"{self.command[0]} has ended:\n{self.last_words()}")
        return cpu_seconds(self.process)

    def wait_until_idle(self):
        """Until it has used less than a fiftieth of a core for half a second."""
        for _ in range(240):
            before = self.cpu_seconds()
            time.sleep(0.5)
            if self.cpu_seconds() - before < 0.01:
                return
        raise Failure(f"{self.command[0]} stays busy without any load")

    def memory(self, kind="Anonymous"):
        """Resident bytes. `Anonymous` leaves out mapped files, which the kernel can drop; `Rss` has them too."""
        summary = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return 1024 * int(re.search(rf"^{kind}: +(\d+) kB", summary, re.MULTILINE)[1])
