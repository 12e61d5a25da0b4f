"""An HTTP/2 client at the level of frames. Unlike h2, it breaks rules on request and reads on after a GOAWAY."""

import contextlib
import ssl

import hpack
from harness import Response
from harness.clients import Client, encoded
from harness.messages import read_exactly
from hyperframe import frame

LAST_STREAM = 2**31 - 1
NO_ERROR, PROTOCOL_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 0, 1, 7, 8, 11


class Frames(Client):
    """It ignores the gateway's flow-control windows, so request bodies must be small."""

    alpn = "h2"

    def opened(self):
        self.reader = self.socket.makefile("rb")
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder()
        self.stream = -1
        self.goaways = []
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.write(frame.SettingsFrame(), frame.WindowUpdateFrame(0, window_increment=1 << 30))

    def close(self):
        self.reader.close()
        super().close()

    def write(self, *frames):
        """A close by the gateway is left for the next read to find."""
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            self.socket.sendall(b"".join(each.serialize() for each in frames))

    def head(self, request, flags=("END_HEADERS", "END_STREAM")):
        """The HEADERS frame of the next stream."""
        self.stream += 2
        pseudo = {":method": request.method, ":scheme": "https", ":authority": request.host, ":path": request.target}
        block = self.encoder.encode(encoded([*pseudo.items(), *request.framed_headers()]), huffman=False)
        return frame.HeadersFrame(self.stream, block, flags=flags)

    def send(self, request):
        head = self.head(request, ["END_HEADERS"])
        self.write(head, frame.DataFrame(self.stream, request.body, flags=["END_STREAM"]))
        return self.read(self.stream)

    def receive(self):
        """The next frame. SETTINGS and PING are answered."""
        received, length = frame.Frame.parse_frame_header(memoryview(read_exactly(self.reader, 9)))
        received.parse_body(memoryview(read_exactly(self.reader, length)))
        match received:
            case frame.SettingsFrame() if "ACK" not in received.flags:
                self.write(frame.SettingsFrame(flags=["ACK"]))
            case frame.PingFrame() if "ACK" not in received.flags:
                self.write(frame.PingFrame(0, received.opaque_data, flags=["ACK"]))
            case frame.HeadersFrame():
                received.fields = self.decoder.decode(received.data)
            case frame.GoAwayFrame():
                self.goaways.append(received)
        return received

    def receive_next(self, *kinds):
        while not isinstance(received := self.receive(), kinds):
            pass
        return received

    def read(self, stream):
        response = Response()
        while True:
            received = self.receive()
            if received.stream_id != stream:
                continue
            match received:
                case frame.RstStreamFrame():
                    raise EOFError(f"reset with code {received.error_code}")
                case frame.HeadersFrame():
                    response.status, response.headers = int(received.fields[0][1]), received.fields[1:]
                case frame.DataFrame():
                    response.body += received.data
            if "END_STREAM" in received.flags:
                return response

    def read_until_closed(self):
        """Returns the code of the last GOAWAY, if one came."""
        with contextlib.suppress(EOFError, ConnectionError, ssl.SSLError):
            while True:
                self.receive()
        return self.goaways[-1].error_code if self.goaways else None
