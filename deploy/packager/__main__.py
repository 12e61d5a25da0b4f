"""What `make install`, `make uninstall` and `make package` run."""

import argparse
import os
import sys
from pathlib import Path

from . import ROOT, Problem, archives, bundle, installation


def built_binary() -> Path:
    binary = Path(os.environ.get("SEALWICK_BIN") or ROOT / ".build/release/sealwick").resolve()
    if not binary.is_file():
        raise Problem(f"{binary} does not exist; run `make build` first")
    return binary


def main() -> None:
    parser = argparse.ArgumentParser(prog="packager")
    parser.add_argument("action", choices=["install", "uninstall", "package"])
    parser.add_argument("--prefix", default="/usr/local")
    parser.add_argument("--destdir", default="")
    parser.add_argument("--output", default=".")
    arguments = parser.parse_args()
    os.umask(0o022)

    prefix = Path(os.path.abspath(os.path.expanduser(arguments.prefix)))
    target = Path(arguments.destdir + str(prefix))
    if arguments.action == "install":
        installation.install(built_binary(), prefix, target)
        print(f"Installed {target / 'bin/sealwick'}")
    elif arguments.action == "uninstall":
        installation.uninstall(target)
        print(f"Removed Sealwick from {target}. Its configuration and state are kept.")
    else:
        binary, output = built_binary(), Path(arguments.output)
        output.mkdir(parents=True, exist_ok=True)
        make = archives.tarball if bundle.private_libraries(binary) else archives.deb
        print(make(binary, output))


try:
    main()
except (Problem, OSError) as problem:
    sys.exit(f"error: {problem}")
