"""What a reader needs to know to compare two runs."""

import os
import platform
import re
import subprocess
from pathlib import Path

from harness import BINARY, tool

from .build import is_debug_build
from .peers import haproxy_path


def first_line(*command):
    output = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout
    return output.partition("\n")[0]


def describe():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "processor": f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        "kernel": f"Linux {platform.release()}",
        "sealwick": first_line(BINARY, "--version") + (", DEBUG BUILD" if is_debug_build(BINARY) else ""),
        "nginx": first_line(tool("nginx"), "-v").replace("nginx version: ", ""),
        "haproxy": " ".join(first_line(haproxy_path(), "-v").split()[:3]),
        "load": f"load average {os.getloadavg()[0]:.1f} at the start",
    }
