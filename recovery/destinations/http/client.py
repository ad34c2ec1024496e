"""GET requests to one host, under one deadline and one cap on size."""

import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Self

import httpx
import msgspec

from recovery.destinations.errors import Unreadable
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING
from recovery.domain.values import Json, JsonObject, plain

DEFAULT_MAX_BYTES = 4 * 2**20
LONGEST_RETRY_AFTER_SECONDS = 86_400

_HEADERS = {"Accept": "application/json", "User-Agent": "recovery-console"}
# Uncompressed, so that the cap on size also caps memory.
_FIXED_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}


@dataclass(frozen=True)
class Reply:
    status: int  # 200 or 404.
    body: Json  # MISSING if it is not JSON.
    next_link: str | None
    cached: bool


class Client:
    def __init__(self, settings: JsonObject, authorization: dict[str, str], timeout_seconds: float) -> None:
        self._origin = _origin(httpx.URL(settings["url"]))
        self._max_bytes = self._bytes_left = settings.get("max_bytes", DEFAULT_MAX_BYTES)
        self._too_slow = Unreadable(f"no full answer within {timeout_seconds:g}s")
        headers = httpx.Headers(_HEADERS)
        for more in (settings.get("headers", {}), _FIXED_HEADERS, authorization):
            headers.update(more)
        # The environment is not trusted: a .netrc or a proxy would change who asks, or who answers.
        self._http = httpx.Client(headers=headers, verify=_tls(settings), trust_env=False, follow_redirects=False)
        self._deadline = time.monotonic() + timeout_seconds
        self._sockets: list[socket.socket] = []
        # httpx times each read alone, so a reply that drips would never time out.
        self._watchdog = threading.Timer(timeout_seconds, self._hang_up)

    def __enter__(self) -> Self:
        self._watchdog.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._watchdog.cancel()
        self._watchdog.join()
        self._http.close()
        for each in self._sockets:
            each.close()

    def get(self, address: str) -> Reply:
        try:
            url = httpx.URL(address)
            if _origin(url) != self._origin or url.userinfo:
                raise Unreadable("the next page is not on the configured host")
            with self._http.stream("GET", url, timeout=self._time_left(), extensions={"trace": self._trace}) as reply:
                _refuse_errors(reply)
                body = self._body(reply)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._time_left()
            raise Unreadable(_cause(error)) from None
        self._time_left()  # Hanging up can make a cut-off reply look whole.
        cached = reply.headers.get("Age", "0") != "0"
        return Reply(reply.status_code, _parsed(body), reply.links.get("next", {}).get("url"), cached)

    def _body(self, reply: httpx.Response) -> bytearray:
        if reply.headers.get("Content-Encoding", "identity") != "identity":
            raise Unreadable("the reply is compressed, though it was asked not to be")
        body = bytearray()
        for chunk in reply.iter_raw():
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise Unreadable(f"the replies are larger than the limit of {self._max_bytes} bytes")
            body += chunk
        return body

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self._too_slow from None
        return left

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # A duplicate, because TLS takes over the original.
            self._sockets.append(details["return_value"].get_extra_info("socket").dup())
            if len(self._sockets) > 1:
                self._sockets.pop(0).close()
            if time.monotonic() >= self._deadline:
                self._hang_up()

    def _hang_up(self) -> None:
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


@cache
def _public_authorities() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _tls(settings: JsonObject) -> ssl.SSLContext:
    if "ca_file" not in settings:
        return _public_authorities()
    try:
        return ssl.create_default_context(cafile=settings["ca_file"])
    except OSError:
        raise Unreadable("`ca_file` is not a readable file of certificates") from None


def _refuse_errors(reply: httpx.Response) -> None:
    if reply.status_code not in (200, 404):
        told = f"HTTP {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}".strip()
        redirect = "; redirects are not followed" if reply.is_redirect else ""
        raise Unreadable(told + redirect, retry_after=_retry_after(reply.headers.get("Retry-After", "")))


def _retry_after(header: str) -> float | None:
    try:
        seconds = float(header) if header.isdecimal() else _seconds_until(parsedate_to_datetime(header))
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)


def _seconds_until(when: datetime) -> float:
    return (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _parsed(body: bytearray) -> Json:
    try:
        return plain(msgspec.json.decode(body))
    except (msgspec.DecodeError, BadInput, UnicodeError, RecursionError):
        return MISSING


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.ConnectError):
        return f"no connection ({error})"
    # The text of a protocol error quotes what was sent or received.
    return f"the exchange broke off ({type(error).__name__})"
