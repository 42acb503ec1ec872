"""A real HTTP server on a loopback port, which records requests and answers as a test tells it."""

import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: str | bytes = ""
    headers: dict = field(default_factory=dict)


class HttpServer:
    """`respond(received)` gives a `Reply`, or a function that is handed the raw output stream.

    With such a function the connection closes afterwards, so one that writes nothing hangs up.
    """

    def __init__(self, respond=lambda received: Reply(), port=0):
        self.respond = respond
        self.requests = []
        self._arrived = threading.Condition()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.owner = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reply_with(self, *replies):
        """Answer with each in turn, and with the last from then on."""
        left = list(replies)
        self.respond = lambda received: left.pop(0) if len(left) > 1 else left[0]

    def wait_for(self, count, timeout=30):
        """The request with this number, counting from 1, once it has come."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"only {len(self.requests)} of {count} requests came")
            return self.requests[count - 1]

    def record(self, received):
        with self._arrived:
            self.requests.append(received)
            self._arrived.notify_all()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        received = Received(self.command, self.path, self.headers, body)
        self.server.owner.record(received)
        reply = self.server.owner.respond(received)
        if callable(reply):
            self.close_connection = True
            reply(self.wfile)
            return
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass
