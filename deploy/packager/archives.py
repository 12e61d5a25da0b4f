"""The relocatable tarball and the Debian package."""

import gzip
import hashlib
import platform
import re
import tarfile
import tempfile
from pathlib import Path

from . import ROOT, installation, layout, output_of

DEBIAN = ROOT / "deploy/packager/debian"


def version_of(binary: Path) -> str:
    return output_of(binary, "--version").split()[-1]


def tarball(binary: Path, output: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        return member

    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / f"sealwick-{version_of(binary)}"
        installation.stage(binary, tree, Path("/usr/local"))
        archive = output / f"{tree.name}-linux-{platform.machine()}-glibc{oldest_glibc(tree)}.tar.gz"
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(tree, tree.name, filter=owned_by_root)
    return archive


def oldest_glibc(tree: Path) -> str:
    needs = output_of("readelf", "--version-info", tree / "bin/sealwick", *tree.glob("lib/sealwick/*"))
    return "2." + max(re.findall(r"Name: GLIBC_2\.(\d+)", needs), key=int)


def deb(binary: Path, output: Path) -> Path:
    version, architecture = version_of(binary), output_of("dpkg", "--print-architecture").strip()
    archive = output / f"sealwick_{version}_{architecture}.deb"
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder) / "debian/sealwick"
        layout.stage(binary, tree / "usr", Path("/usr"))
        follow_debian_policy(tree)
        files = {file: (tree / file).read_bytes() for file in layout.files_in(tree)}
        for script in ("postinst", "prerm", "postrm"):
            layout.copy(DEBIAN / script, tree / "DEBIAN" / script)
            (tree / "DEBIAN" / script).chmod(0o755)
        (tree / "DEBIAN/conffiles").write_text("/etc/sealwick/sealwick.yaml\n")
        sums = [f"{hashlib.md5(data).hexdigest()}  {file}\n" for file, data in files.items() if file.parts[0] == "usr"]
        (tree / "DEBIAN/md5sums").write_text("".join(sums))
        # dpkg-shlibdeps insists on a source package around it.
        (tree.parent / "control").write_text("Source: sealwick\n\nPackage: sealwick\nArchitecture: any\n")
        libraries = output_of("dpkg-shlibdeps", "-O", tree / "usr/bin/sealwick", cwd=Path(folder))
        control = (DEBIAN / "control").read_text()
        (tree / "DEBIAN/control").write_text(
            control.format(
                version=version,
                architecture=architecture,
                size=sum(map(len, files.values())) // 1024,
                libraries=libraries.strip().removeprefix("shlibs:Depends="),
            )
        )
        output_of("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, archive)
    return archive


def follow_debian_policy(tree: Path) -> None:
    share = tree / "usr/share"
    layout.copy(share / "sealwick/sealwick.yaml", tree / "etc/sealwick/sealwick.yaml")
    layout.copy(DEBIAN / "copyright", share / "doc/sealwick/copyright")
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    page = tree / "usr" / layout.PRINTED["man"]
    page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
    page.unlink()
