"""The command line as a newcomer meets it: help, init, check, request and demo."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

PROJECT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SEALWICK_BIN", PROJECT / ".build/release/sealwick")).resolve()


def sealwick(*arguments, cwd=None, stdin=""):
    return subprocess.run(
        [BINARY, *map(str, arguments)], cwd=cwd, env={}, input=stdin, capture_output=True, text=True, timeout=60
    )


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def starter(tmp_path):
    assert sealwick("init", cwd=tmp_path).returncode == 0
    return tmp_path


def edit(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def enable_app_attest(folder):
    edit(folder / "sealwick.yaml", ("# app_attest:\n", "app_attest:\n"), ("\n#   ", "\n  "))


def test_version():
    assert sealwick("--version").stdout == "sealwick 0.1.0\n"


def test_every_command_has_help():
    listing = sealwick("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines() if line[2] != " "]
    assert {"init", "check"} <= set(names)
    for name in names:
        result = sealwick(name, "--help")
        assert (result.returncode, result.stderr) == (0, "")
        assert f"Usage: sealwick {name}" in result.stdout
        assert sealwick("help", name).stdout == result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage:"),
        (["chekc"], "did you mean `check`?"),
        (["check", "--confg", "x"], "did you mean --config?"),
        (["check", "other.yaml"], "--config"),
    ],
)
def test_wrong_usage_exits_2(arguments, words):
    result = sealwick(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_init_writes_private_files_that_check_accepts(tmp_path):
    folder = tmp_path / "my gateway" / "it's new"
    result = sealwick("init", folder)
    assert {path.stat().st_mode & 0o777 for path in files_in(folder)} == {0o600}
    certificate = x509.load_pem_x509_certificate((folder / "tls/certificate.pem").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["localhost"]
    assert load_pem_private_key((folder / "tls/key.pem").read_bytes(), None).public_key() == certificate.public_key()

    run = next(shlex.split(line) for line in result.stdout.splitlines() if "sealwick run" in line)
    checked = sealwick("check", *run[2:])
    assert (checked.returncode, checked.stderr) == (0, "")
    assert "2 routes" in checked.stdout


def test_init_overwrites_nothing(starter):
    (starter / "sealwick.yaml").unlink()
    before = files_in(starter)
    result = sealwick("init", starter)
    assert result.returncode == 1
    assert "certificate.pem already exists" in result.stderr
    assert files_in(starter) == before


def test_a_failed_init_leaves_no_files(tmp_path):
    (tmp_path / "keys").write_text("not a folder")
    assert sealwick("init", tmp_path).returncode == 1
    assert list(files_in(tmp_path)) == [tmp_path / "keys"]


def test_check_names_the_line_and_the_fix(starter):
    path = starter / "sealwick.yaml"
    line = path.read_text().splitlines().index("    signature: off") + 1
    edit(path, ("signature: off", "signatur: off"))
    result = sealwick("check", cwd=starter)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"sealwick.yaml:{line}: ")
    assert "did you mean `signature`?" in result.stderr


def test_check_without_a_file_points_to_init(tmp_path):
    result = sealwick("check", cwd=tmp_path)
    assert result.returncode == 1
    assert "sealwick init" in result.stderr


def test_check_warns_of_a_test_root(starter):
    enable_app_attest(starter)
    result = sealwick("check", cwd=starter)
    assert result.returncode == 0
    assert "test_root" in result.stderr


def test_the_example_works_as_its_comment_says(tmp_path):
    (tmp_path / "config").mkdir()
    shutil.copy(PROJECT / "config/sealwick.yaml", tmp_path / "config")
    assert sealwick("init", "config/dev", cwd=tmp_path).returncode == 0
    result = sealwick("check", "--config", "config/sealwick.yaml", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
