"""A webhook receiver and a mail server, on loopback."""

import email
import email.policy
import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(Call(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        self.server.before_answering()
        self.send_response(self.server.answers.pop(0) if self.server.answers else 200)
        self.send_header("Location", "/moved")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            code = {b"DATA": 354, b"QUIT": 221}.get(line[:4].upper(), 250)
            if code == 354:
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                code = self.server.answers.pop(0) if self.server.answers else 250
                if code == 250:
                    self.server.received.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"%d noted\r\n" % code)


@contextmanager
def _serving(server, scheme):
    """`received` fills up. `answers` are the statuses to give before going back to success."""
    server.received, server.answers, server.before_answering = [], [], lambda: None
    server.daemon_threads, server.port = True, server.server_address[1]
    server.url = f"{scheme}://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def webhook_receiver():
    return _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Hook), "http")


def mail_server():
    return _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Mail), "smtp")
