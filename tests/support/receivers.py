"""Servers on loopback that keep what the console sends them."""

import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from tests.support.processes import free_port


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append((dict(self.headers), body))
        status, headers = self.server.replies.pop(0) if self.server.replies else (204, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def http_receiver():
    """`received` holds each request's headers and body. It answers with `replies`, and then with 204."""
    with HTTPServer(("127.0.0.1", 0), _Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.received, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        try:
            yield server
        finally:
            server.shutdown()


class _Mailbox:
    def __init__(self):
        self.port, self.received, self.replies = free_port(), [], []

    async def handle_DATA(self, server, session, envelope):
        if self.replies:
            return self.replies.pop(0)
        self.received.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"


@contextmanager
def smtp_receiver():
    """`received` holds each mail's recipients and message. It refuses with `replies` while there are any."""
    mailbox = _Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost")
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
