"""Installs into a prefix that other programs share, and removes exactly what was installed."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import Problem, layout

MANIFEST = Path("share/sealwick/installed-files")


def stage(binary: Path, tree: Path, prefix: Path) -> None:
    layout.stage(binary, tree, prefix)
    (tree / MANIFEST).write_text("".join(f"{file}\n" for file in [*layout.files_in(tree), MANIFEST]))


def install(binary: Path, prefix: Path, target: Path) -> None:
    previous = listed_in(target)
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        stage(binary, tree, prefix)
        files = listed_in(tree)
        for file in files:
            # A gateway that is running keeps the files that it has mapped.
            draft = layout.room_for(target / file).with_name(f".{file.name}.new")
            shutil.copy(tree / file, draft)
            draft.replace(target / file)
    remove(set(previous) - set(files), target)


def uninstall(target: Path) -> None:
    files = listed_in(target)
    if not files:
        raise Problem(f"Sealwick is not installed in {target}; give the PREFIX and DESTDIR that it was installed with")
    remove(files, target)


def listed_in(tree: Path) -> list[Path]:
    manifest = tree / MANIFEST
    return [Path(line) for line in manifest.read_text().splitlines()] if manifest.exists() else []


def remove(files: Iterable[Path], target: Path) -> None:
    for file in files:
        (target / file).unlink(missing_ok=True)
        for folder in (target / parent for parent in file.parents if "sealwick" in parent.parts):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
