"""gRPC, with grpcio at both ends. Messages are plain bytes."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness import HOST, Request
from harness.waiting import PATIENCE

from .support import MIB, OPEN


class Bank:
    def __init__(self):
        self.cancelled = threading.Event()
        handlers = {
            "Pay": grpc.unary_unary_rpc_method_handler(self.pay),
            "Chat": grpc.stream_stream_rpc_method_handler(self.chat),
        }
        self.server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("Bank", handlers)])
        self.url = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def pay(self, message, context):
        if not message:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "no funds")
        context.set_trailing_metadata([("payer", dict(context.invocation_metadata()).get("sealwick-key", "nobody"))])
        return message

    def chat(self, messages, context):
        context.add_callback(self.cancelled.set)
        yield from messages

    def close(self):
        self.server.stop(0).wait()


@pytest.fixture
def bank(cleanup):
    return cleanup(Bank())


@pytest.fixture
def dial(launch, bank, cleanup, authority):
    def dial(route):
        gateway = launch(route, upstreams={"api": {"servers": [bank.url], "protocol": "http2"}})
        options = [
            ("grpc.default_authority", HOST),
            ("grpc.ssl_target_name_override", HOST),
            ("grpc.enable_http_proxy", 0),
        ]
        credentials = grpc.ssl_channel_credentials(authority.pem)
        return gateway, cleanup(grpc.secure_channel(f"ipv4:127.0.0.1:{gateway.port}", credentials, options))

    return dial


def test_a_signed_call_passes_with_its_trailers_and_its_replay_does_not(dial, key):
    gateway, channel = dial({})
    request = Request("POST", "/Bank/Pay", headers={"Content-Type": "application/grpc"}, body=b"\0\0\0\0\x02hi")
    metadata = [(name.lower(), value) for name, value in gateway.sign(request, key).headers[1:]]
    pay = channel.unary_unary("/Bank/Pay")
    answer, call = pay.with_call(b"hi", PATIENCE, metadata)
    assert (answer, dict(call.trailing_metadata())["payer"]) == (b"hi", key.id)
    with pytest.raises(grpc.RpcError, match="409"):
        pay(b"hi", PATIENCE, metadata)


def test_an_error_keeps_its_status(dial):
    with pytest.raises(grpc.RpcError) as failure:
        dial(OPEN)[1].unary_unary("/Bank/Pay")(b"", PATIENCE)
    assert (failure.value.code(), failure.value.details()) == (grpc.StatusCode.FAILED_PRECONDITION, "no funds")


def test_large_calls_share_a_connection(dial):
    pay = dial(OPEN)[1].unary_unary("/Bank/Pay")
    messages = [bytes([number]) * MIB for number in range(16)]
    calls = [pay.future(message, PATIENCE) for message in messages]
    assert [call.result() == message for call, message in zip(calls, messages, strict=True)] == [True] * 16


@pytest.mark.parametrize("ending", ["finish", "cancel"])
def test_a_stream_flows_both_ways_through_a_reload(dial, bank, ending):
    gateway, channel = dial(OPEN)
    outgoing = queue.Queue()
    call = channel.stream_stream("/Bank/Chat")(iter(outgoing.get, None), 4 * PATIENCE)
    for message in (b"one", b"two"):
        outgoing.put(message)
        assert next(call) == message
        gateway.reload()
    if ending == "cancel":
        call.cancel()
        assert bank.cancelled.wait(PATIENCE)
    outgoing.put(None)
    assert ending == "cancel" or (list(call), call.code()) == ([], grpc.StatusCode.OK)
