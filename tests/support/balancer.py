"""One address in front of several servers, as a load balancer gives."""

import itertools
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def balancer(ports, port=0):
    """Gives its URL. Each connection goes to the next port on which something listens."""
    turns = itertools.count()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            first = next(turns) % len(ports)
            for each in (*ports[first:], *ports[:first]):
                try:
                    server = socket.create_connection(("127.0.0.1", each))
                except OSError:
                    continue
                with server, suppress(OSError):
                    _relay(self.request, server)
                return

    class Front(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True
        request_queue_size = 128

    with Front(("127.0.0.1", port), Relay) as front:
        threading.Thread(target=front.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{front.server_address[1]}"
        finally:
            front.shutdown()


def _relay(one, other):
    for end in (one, other):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for end in select.select([one, other], [], [])[0]:
            if not (data := end.recv(65536)):
                return
            (other if end is one else one).sendall(data)
