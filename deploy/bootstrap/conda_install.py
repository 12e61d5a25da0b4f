"""Makes a prefix from conda-forge where micromamba is absent: conda_install.py CACHE PREFIX SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def make_prefix(cache: Path, prefix: str, specs: list[str]) -> None:
    gateway = Gateway(cache_dir=cache / "index")
    records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(make_prefix(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    # With the prefix complete, py-rattler can still crash the interpreter as it shuts down.
    os._exit(0)
