"""A JSON service whose answers, faults and delays a test controls, and which notes every request."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Shop(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}  # By path, without the query.
        self.refusal = None  # A status, and any headers.
        self.token = None
        self.on_request = lambda: None  # Called once the answer is decided, and before it is sent.
        self.requests, self.times = [], []

    def toml(self, name="shop", more=""):
        return f'\n[destinations.{name}]\nkind = "http"\nurl = "{self.url}"\n{more}\n'

    def answer(self, path, headers):
        if self.token and headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {}, {}
        if self.refusal:
            return *self.refusal, {}
        page = self.pages.get(path.partition("?")[0])
        return (404, {}, {}) if page is None else (200, {}, page)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.times.append(time.time())
        status, headers, body = self.server.answer(self.path, self.headers)
        content = json.dumps(body).encode()
        self.server.on_request()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(kind=Shop):
    with kind() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
