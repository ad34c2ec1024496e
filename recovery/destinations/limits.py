"""The time and the bytes that one look-up may use, and the certificates that it trusts."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from recovery.destinations.base import Pace
from recovery.destinations.errors import Unreadable
from recovery.domain.values import JsonObject

DEFAULT_MAX_BYTES = 4 * 2**20


class Limits:
    """Time runs only during a request, so waiting for the rate limit costs none of it."""

    def __init__(self, timeout_seconds: float, max_bytes: int, pace: Pace) -> None:
        self._timeout_seconds = timeout_seconds
        self._max_bytes = max_bytes
        self._pace = pace
        self._line: socket.socket | None = None
        self._expired = False
        self.renew()

    def renew(self, factor: int = 1) -> None:
        self._seconds_left = factor * self._timeout_seconds
        self._bytes_allowed = self._bytes_left = factor * self._max_bytes

    @contextmanager
    def request(self) -> Iterator[float]:
        """Gives the seconds left. Sockets time each read alone, so a watchdog ends a reply that drips."""
        if self._seconds_left <= 0:
            raise self._too_slow()
        self._pace()
        started, seconds = time.monotonic(), min(self._seconds_left, self._timeout_seconds)
        watchdog = threading.Timer(seconds, self._hang_up)
        watchdog.start()
        try:
            yield seconds
        finally:
            watchdog.cancel()
            watchdog.join()
            self._seconds_left -= time.monotonic() - started
            # Hanging up can make a cut-off reply look whole, or like any other error.
            if self._expired or self._seconds_left <= 0:
                raise self._too_slow() from None

    def count(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise Unreadable(f"the replies are larger than the limit of {self._bytes_allowed} bytes")

    def watch(self, line: socket.socket) -> None:
        """Keeps a duplicate, because TLS takes over the original."""
        earlier, self._line = self._line, line.dup()
        if earlier:
            earlier.close()
        if self._expired:
            self._hang_up()

    def close(self) -> None:
        if self._line:
            self._line.close()

    def _hang_up(self) -> None:
        self._expired = True
        if self._line:
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_RDWR)

    def _too_slow(self) -> Unreadable:
        return Unreadable(f"no full answer within {self._timeout_seconds:g}s", fault="unreachable")


def tls(settings: JsonObject) -> ssl.SSLContext:
    if "ca_file" not in settings:
        return _public_authorities()
    try:
        return ssl.create_default_context(cafile=settings["ca_file"])
    except OSError:
        raise Unreadable("`ca_file` is not a readable file of certificates", fault="unreachable") from None


@cache
def _public_authorities() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()
