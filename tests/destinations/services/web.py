"""What the test services share: a loopback server that can be told to misbehave, and the client's stamp."""

import json
import threading
from contextlib import contextmanager

from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from recovery_client import context
from recovery_client.link import Permit


@contextmanager
def stamped(stamp):
    """As inside a protected tool."""
    token = context.ATTEMPT.set(context.Attempt(None, Permit("go", stamp=stamp)))
    try:
        yield
    finally:
        context.ATTEMPT.reset(token)


def reply(body, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(body if isinstance(body, str) else json.dumps(body), status, headers, "application/json")


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Service:
    def __init__(self):
        self.reads = []  # Each GET and HEAD.
        self.trouble = lambda request: None  # May give a reply in place of the service's own.
        self._server = make_server("127.0.0.1", 0, self._application, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self):
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._thread.join()

    def _application(self, environ, start):
        request = Request(environ)
        if request.method in ("GET", "HEAD"):
            self.reads.append(request)
        return (self.trouble(request) or self.answer(request))(environ, start)
