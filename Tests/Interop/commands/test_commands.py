"""The command line as a newcomer meets it: help, init, check, request and demo."""

import base64
import hashlib
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from harness.tools import BINARY, ROOT, free_port
from harness.waiting import eventually
from http_message_signatures import HTTPMessageVerifier, HTTPSignatureKeyResolver, algorithms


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
    assert sealwick("--version").stdout == "sealwick 0.2.0\n"


def test_every_command_has_help():
    listing = sealwick("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines() if line[2] != " "]
    assert {"init", "check", "request", "demo"} <= set(names)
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
        (["run", "other.yaml"], "--config"),
        (["check", "one.yaml", "--config", "other.yaml"], "not both"),
        (["demo", "--upstream", "localhost"], "http://"),
        (["request"], "URL is missing"),
        (["request", "localhost"], "https://"),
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
    shutil.copy(ROOT / "config/sealwick.yaml", tmp_path / "config")
    assert sealwick("init", "config/dev", cwd=tmp_path).returncode == 0
    result = sealwick("check", "--config", "config/sealwick.yaml", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


class Recorder(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", "5")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(b"hello")

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def serve(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen = []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def api():
    yield from serve()


@pytest.fixture
def tls_api(starter):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(starter / "tls/certificate.pem", starter / "tls/key.pem")
    yield from serve(context)


class OneKey(HTTPSignatureKeyResolver):
    def __init__(self, key):
        self.key = key

    def resolve_public_key(self, key_id):
        assert key_id == "mine"
        return self.key


@pytest.mark.parametrize("algorithm", [algorithms.HMAC_SHA256, algorithms.ECDSA_P256_SHA256, algorithms.ED25519])
def test_another_library_verifies_what_request_signs(starter, tls_api, algorithm):
    if algorithm is algorithms.HMAC_SHA256:
        verifying = os.urandom(64)
        (starter / "key").write_bytes(base64.encodebytes(verifying))
    else:
        is_edwards = algorithm is algorithms.ED25519
        key = ed25519.Ed25519PrivateKey.generate() if is_edwards else ec.generate_private_key(ec.SECP256R1())
        verifying = key.public_key()
        (starter / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    body = os.urandom(300_000)
    (starter / "body").write_bytes(body)
    url = tls_api.url + "/a%2Fb?c=%20"
    options = "--cacert tls/certificate.pem --key-id mine --key key -XPUT -H X-Account:7 --data-binary @body"
    result = sealwick("request", *options.split(), url, cwd=starter)
    assert (result.returncode, result.stdout, result.stderr) == (0, "hello", "")

    [seen] = tls_api.seen
    assert (seen.command, seen.path, seen.body) == ("PUT", "/a%2Fb?c=%20", body)
    assert seen.headers["Content-Digest"] == f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"
    message = requests.Request("PUT", url, headers=dict(seen.headers)).prepare()
    [verified] = HTTPMessageVerifier(signature_algorithm=algorithm, key_resolver=OneKey(verifying)).verify(message)
    assert {'"@query"', '"content-digest"', '"content-type"', '"x-account"'} <= set(verified.covered_components)


def test_request_covers_method_overrides(starter, api):
    names = ["x-http-method-override", "x-http-method", "x-method-override"]
    headers = [word for name in names for word in ("-H", f"{name}: PATCH")]
    sealwick("request", "--key-id", "dev", "--key", "keys/dev.secret", *headers, api.url, cwd=starter)
    assert all(f'"{name}"' in api.seen[0].headers["Signature-Input"] for name in names)


def test_request_verifies_the_server_unless_told_not_to(tls_api):
    refused = sealwick("request", tls_api.url)
    assert (refused.returncode, tls_api.seen) == (1, [])
    assert "certificate" in refused.stderr
    assert sealwick("request", "-k", tls_api.url).stdout == "hello"


def test_request_follows_curl(api):
    result = sealwick("request", "-iv", "-d", "@-", "-H", "Host: api.test", api.url + "?q", stdin="a=1\n&b=2\n")
    assert result.stdout.startswith("HTTP/1.1 200") and result.stdout.endswith("\n\nhello")
    assert "> POST /?q" in result.stderr
    assert (api.seen[0].body, api.seen[0].headers["Host"]) == (b"a=1&b=2", "api.test")
    assert "Signature" not in api.seen[0].headers
    assert sealwick("request", "-X", "HEAD", api.url).returncode == 0
    assert sealwick("request", api.url + "/absent").returncode == 0
    failed = sealwick("request", "--fail", api.url + "/absent")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "404" in failed.stderr


def test_request_sends_and_prints_exactly_what_there_is(upstream):
    head = "HTTP/1.1 302\r\nLocation: /next\r\nContent-Encoding: gzip\r\nA: 1\r\nA: 2\r\nContent-Length: 3\r\n\r\n"
    upstream.respond = lambda _: (
        f"HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n{head.replace('302', '302 Found')}raw".encode()
    )
    result = sealwick("request", "-i", "-X", "PUT", "-H", "X-Empty:", upstream.url + "/a/../%2f?{b}")
    assert result.stdout == head.replace("\r", "") + "raw"
    [seen] = upstream.requests
    assert (seen.method, seen.target) == ("PUT", "/a/../%2f?{b}")
    assert sorted(seen.headers) == [("Content-Length", "0"), ("Host", upstream.url[7:]), ("X-Empty", "")]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--key", "keys/dev.secret"], 2, "--key-id is required"),
        (["--key-id", "dev", "--key", "absent"], 1, "absent does not exist"),
        (["--key-id", "dev", "--key", "sealwick.yaml"], 1, "neither a PEM private key"),
        (["--key-id", "dev", "--key", "keys/dev.secret", "--device", "phone"], 2, "not both"),
        (["--unattested"], 2, "needs --device"),
        (["--device", "phone", "--test-root", "absent"], 1, "--test-root"),
        (["-H", "A: b\r\nC: d"], 2, "one line"),
        (["-H", "Host: a b"], 2, "Host"),
        (["-H", "Content-Length: 1"], 2, "follows from the body"),
        (["-X", "GET /"], 2, "method"),
    ],
)
def test_request_sends_nothing_when_its_options_are_wrong(starter, api, options, status, words):
    result = sealwick("request", *options, api.url, cwd=starter)
    assert (result.returncode, api.seen) == (status, [])
    assert words in result.stderr


def test_request_names_an_address_that_does_not_answer():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        result = sealwick("request", f"https://{address}")
    assert result.returncode == 1
    assert address in result.stderr


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([BINARY, *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=20)
            finally:
                process.kill()


@contextmanager
def gateway(folder, port):
    with running("run", cwd=folder, stdout=subprocess.DEVNULL):
        status = f"https://127.0.0.1:{port}/.well-known/sealwick/status"
        eventually(lambda: sealwick("request", "-fk", status).returncode == 0, "the gateway to start")
        yield


@pytest.fixture
def port(starter, api):
    """Moves the starter configuration to a free port, in front of `api`."""
    port = free_port()
    moves = [("127.0.0.1:8443", f"127.0.0.1:{port}"), (":9901", ":0"), ("http://127.0.0.1:8080", api.url)]
    edit(starter / "sealwick.yaml", *moves)
    return port


def test_the_starter_forwards_signed_requests_only(starter, api, port):
    base = ["request", "-f", "--cacert", "tls/certificate.pem", f"https://localhost:{port}/pay"]
    with gateway(starter, port):
        signed = sealwick(*base, "--key-id", "dev", "--key", "keys/dev.secret", "-d", "a=1", cwd=starter)
        unsigned = sealwick(*base, cwd=starter)
        device = sealwick(*base, "--device", "phone", cwd=starter)
    assert (signed.returncode, signed.stdout) == (0, "hello")
    assert unsigned.returncode == 1 and "403 signature_missing" in unsigned.stderr
    assert device.returncode == 1 and "test_root" in device.stderr
    assert [(seen.headers["Sealwick-Key"], seen.body) for seen in api.seen] == [("dev", b"a=1")]


def test_a_simulated_device_enrols_once_and_again_when_forgotten(starter, api, port):
    enable_app_attest(starter)
    edit(starter / "sealwick.yaml", ("    signature: enforce", "    app_attest: enforce"))

    def send(_=None):
        result = sealwick("request", "-fk", "--device", "phone", f"https://127.0.0.1:{port}/", cwd=starter)
        assert result.returncode == 0, result.stderr
        return "Enrolled" in result.stderr

    with gateway(starter, port), ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(send, range(6))) == 1
    shutil.rmtree(starter / "state")
    with gateway(starter, port):
        assert [send(), send()] == [True, False]
    device = (starter / "phone/device-id").read_text().strip()
    assert [seen.headers["Sealwick-Device"] for seen in api.seen] == [device] * 8
    assert all("app_attest=pass" in seen.headers["Sealwick-Verdict"] for seen in api.seen)


def test_the_demo_lets_one_request_through(api):
    result = sealwick("demo", "--exit", "--upstream", api.url)
    assert result.returncode == 0, result.stdout + result.stderr
    for words in ["X25519MLKEM768", "409 replayed", "403 signature_invalid", "403 device_unattested"]:
        assert words in result.stdout
    assert [(seen.command, seen.path) for seen in api.seen] == [("GET", "/")]


def test_the_demo_fails_when_its_upstream_is_down():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = sealwick("demo", "--exit", "--upstream", f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert result.returncode == 1
    assert re.search("FAIL +Good request.*upstream_failed", result.stdout)


def test_two_demos_serve_their_lines_to_try_and_clean_up(tmp_path):
    def line_to_try(process):
        return next(shlex.split(line) for line in process.stdout if " request --" in line)

    options = {"env": {"TMPDIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    with running("demo", **options) as first:
        lines = [line_to_try(first)]
        with running("demo", **options) as second:
            lines.append(line_to_try(second))
            assert lines[0][-1] != lines[1][-1]
            for line in lines:
                echoed = subprocess.run(line, capture_output=True, text=True, timeout=60)
                assert "app_attest=pass" in echoed.stdout
    assert (first.returncode, second.returncode) == (0, 0)
    assert list(tmp_path.iterdir()) == []
