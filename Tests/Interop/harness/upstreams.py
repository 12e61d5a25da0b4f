"""Servers for the gateway to forward to."""

import contextlib
import os
import socket
import subprocess
import threading
from pathlib import Path

from .messages import Request, Response, field_lines, read_body, read_fields
from .tools import free_port, tool
from .waiting import PATIENCE, eventually


class Recorder:
    """An HTTP/1.1 server that keeps every request in `requests`, from the moment that its first line arrives.

    `respond(request)` makes the answer. It returns a Response, raw bytes, or None to close the connection, and may
    use `request.socket` and `request.reader` itself.
    """

    def __init__(self, respond=None, port=0, context=None):
        self.respond = respond or (lambda request: Response(body=b"ok"))
        self.context = context
        self.requests = []
        self.connections = []
        self.listener = socket.create_server(("127.0.0.1", port), backlog=512)
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.accept, daemon=True).start()

    @property
    def last(self):
        return self.requests[-1]

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.context:
                    connection = self.context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
                self.connections.append(connection)
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with contextlib.suppress(OSError, EOFError), connection, connection.makefile("rb") as reader:
            while line := reader.readline():
                request = Request(*line.decode("latin-1").split(" ")[:2])
                request.socket, request.reader = connection, reader
                self.requests.append(request)
                request.headers = read_fields(reader)
                request.host = request.header("host")
                read_body(reader, request)
                if (answer := self.respond(request)) is None:
                    return
                connection.sendall(answer if isinstance(answer, bytes) else written(answer, request.method))

    def close_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.close_connections()


def written(response, method):
    length = [] if response.status in (204, 304) else [("Content-Length", len(response.body))]
    head = b"HTTP/1.1 %d Answer\r\n" % response.status + field_lines(response.headers + length)
    return head if method == "HEAD" else head + response.body


class Nginx:
    """Real nginx in one process, serving `folder`/www. `server` is the inside of its server block."""

    def __init__(self, folder, server="", listen=""):
        self.folder = Path(folder)
        self.root = self.folder / "www"
        self.root.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"{'https' if 'ssl' in listen else 'http'}://127.0.0.1:{self.port}"
        temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        # As root, nginx otherwise looks for a group `nobody`, which Debian lacks.
        user = "user root;" if os.geteuid() == 0 else ""
        (self.folder / "nginx.conf").write_text(
            f"{user} daemon off; master_process off; pid nginx.pid; events {{}}\n"
            f"http {{ {temporary} access_log access.log; client_max_body_size 0;\n"
            f"server {{ listen 127.0.0.1:{self.port} {listen}; root www; {server} }} }}\n"
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen([tool("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"])
        eventually(self.is_listening, "nginx to listen")

    def is_listening(self):
        assert self.process.poll() is None, (self.folder / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def access_log(self):
        return (self.folder / "access.log").read_text().splitlines()

    def close(self):
        self.process.kill()
        self.process.wait(PATIENCE)
