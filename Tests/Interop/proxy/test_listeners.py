"""Certificates by name, TLS versions, tickets, IPv6, plain listeners and the PROXY protocol."""

import re
import socket
import struct

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from harness import HOST, HTTP2, Gateway, Request, eventually, s_client

from .support import OPEN, outcome

PROXY_V1 = b"PROXY TCP4 192.0.2.7 192.0.2.1 50000 443\r\n"
PROXY_V2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x21" + struct.pack(
    "!H16s16sHHBH", 39, socket.inet_pton(socket.AF_INET6, "2001:db8::7"), bytes(16), 50000, 443, 4, 0
)


def with_certificates(*pairs):
    return [{"address": "127.0.0.1:0", "certificates": [{"certificate": chain, "key": key} for chain, key in pairs]}]


def test_the_server_name_chooses_the_certificate(launch, authority, tmp_path):
    names = ["127.0.0.1", "*.shop.test", "pay.shop.test"]
    pairs = [authority.issue(tmp_path, str(number), [name]) for number, name in enumerate(names)]
    gateway = launch(OPEN, listen=with_certificates(*pairs))
    for asked, served in zip(["127.0.0.1", "cart.shop.test", "PAY.shop.test"], names, strict=True):
        with gateway.connect(server_name=asked) as client:
            assert client.socket.getpeercert()["subjectAltName"][0][1] == served


def test_one_name_can_have_an_ecdsa_and_an_rsa_certificate(launch, authority, tmp_path):
    pairs = authority.issue(tmp_path, "ec"), authority.issue(tmp_path, "rsa", key=rsa.generate_private_key(65537, 2048))
    gateway = launch(OPEN, listen=with_certificates(*pairs))
    for algorithm in ("ecdsa_secp256r1_sha256", "rsa_pss_rsae_sha256"):
        output = s_client(gateway, "-sigalgs", algorithm, request=Request())
        assert f"Peer signature type: {algorithm}" in output and "HTTP/1.1 200" in output


def test_tls_1_2_is_opt_in_and_only_with_ecdhe_and_aead(launch):
    gateway = launch(OPEN, listen=[Gateway.listener(), Gateway.listener(min_version="1.2")])
    strict, lenient = gateway.ports
    assert "alert protocol version" in s_client(gateway, "-tls1_2", port=strict)
    assert "HTTP/1.1 200" in s_client(gateway, "-tls1_2", port=lenient, request=Request())
    assert "handshake failure" in s_client(gateway, "-tls1_2", "-cipher", "ALL:!AESGCM:!CHACHA20", port=lenient)
    assert "X25519MLKEM768" in s_client(gateway, port=lenient)


@pytest.mark.parametrize("protocol", ["-tls1_3", "-tls1_2"])
def test_a_ticket_resumes_on_any_worker_and_after_a_reload(launch, tmp_path, protocol):
    gateway = launch(OPEN, listen=[Gateway.listener(min_version="1.2")])
    s_client(gateway, protocol, "-sess_out", tmp_path / "session", request=Request())
    gateway.reload()
    for _ in range(6):
        output = s_client(gateway, protocol, "-sess_in", tmp_path / "session", request=Request())
        assert "Reused, TLS" in output and "HTTP/1.1 200" in output


def test_the_ticket_key_rotates(launch):
    gateway = launch(OPEN, listen=[Gateway.listener(ticket_rotation="1s")])

    def key_name():
        return re.search(r"TLS session ticket:\s+0000 - (.{47})", s_client(gateway, request=Request()))[1]

    first = key_name()
    eventually(lambda: key_name() != first, "a new ticket key")


def test_ipv6_on_both_sides(launch, nginx):
    origin = nginx("return 200 $http_x_forwarded_for;")
    origin.close()
    configuration = origin.folder / "nginx.conf"
    configuration.write_text(configuration.read_text().replace("root www;", f"listen [::1]:{origin.port};"))
    origin.start()
    gateway = launch(
        OPEN, listen=[Gateway.listener(address="[::1]:0")], upstreams={"api": f"http://[::1]:{origin.port}"}
    )
    assert gateway.send(Request(), address="::1").body == b"::1"


def test_a_plain_listener_checks_signatures_behind_nginx(launch, nginx, authority, tmp_path, key, upstream):
    gateway = launch(listen=[{"address": "127.0.0.1:0", "plain": True}], trusted_proxies=["127.0.0.1"])
    chain, private_key = authority.issue(tmp_path)
    front = nginx(
        f"""ssl_certificate {chain}; ssl_certificate_key {private_key}; http2 on;
        location / {{ proxy_pass http://127.0.0.1:{gateway.port}; proxy_set_header Host $host;
          proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto https; }}""",
        listen="ssl",
    )
    request = gateway.sign(Request("POST", "/pay?to=7", body=b"{}"), key)
    outcomes = [outcome(gateway, request, version=HTTP2, port=front.port, source="127.0.0.9") for _ in range(2)]
    assert outcomes == [200, "replayed"]
    assert upstream.last.header("x-forwarded-for").startswith("127.0.0.9")
    assert (upstream.last.header("x-forwarded-proto"), upstream.last.host) == ("https", HOST)


def test_a_plain_listener_takes_both_versions_after_a_proxy_header(launch, upstream, version):
    listen = [{"address": "127.0.0.1:0", "plain": True, "proxy_protocol": True}]
    gateway = launch(OPEN, listen=listen, trusted_proxies=["127.0.0.1"])
    with version(gateway.port, preamble=PROXY_V1) as client:
        assert client.send(Request()).outcome == 200
    assert upstream.last.header("x-forwarded-for") == "192.0.2.7"


@pytest.fixture
def balanced(launch):
    limit = {"rate_limit": {"per": "address", "rate": "1/h"}}
    return launch(OPEN | limit, listen=[Gateway.listener(proxy_protocol=True)], trusted_proxies=["127.0.0.1"])


def test_the_proxy_protocol_gives_the_clients_address(balanced, upstream, version):
    spoofed = Request(headers={"X-Forwarded-For": "198.51.100.1"})
    outcomes = [outcome(balanced, spoofed, preamble=header) for header in (PROXY_V1, PROXY_V2, PROXY_V1)]
    assert outcomes == [200, 200, "rate_limited"]
    assert [request.header("x-forwarded-for") for request in upstream.requests] == ["192.0.2.7", "2001:db8::7"]


def test_a_balancers_own_health_check_is_served(balanced):
    assert outcome(balanced, preamble=b"PROXY UNKNOWN\r\n") == 200


@pytest.mark.parametrize(
    "options",
    [{"preamble": PROXY_V1, "source": "127.0.0.2"}, {}, {"preamble": b"PROXY TCP4 nobody\r\n"}],
    ids=["untrusted", "absent", "malformed"],
)
def test_a_wrong_proxy_header_closes_the_connection(balanced, upstream, options):
    assert outcome(balanced, **options) == "closed"
    assert upstream.requests == []
