"""Installs and packages a built gateway. It needs only Python's standard library."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Problem(Exception):
    """Printed without a traceback."""


def output_of(*command: object, cwd: Path | None = None) -> str:
    result = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise Problem(f"{command[0]} failed: {(result.stderr or result.stdout).strip()}")
    return result.stdout
