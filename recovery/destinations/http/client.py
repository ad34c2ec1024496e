"""GET and HEAD requests to one host, under one timeout and one cap on size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

import httpx
import msgspec

from recovery.destinations.base import Pace, unpaced
from recovery.destinations.errors import Unreadable
from recovery.destinations.limits import DEFAULT_MAX_BYTES, Limits, tls
from recovery.domain.errors import BadInput
from recovery.domain.lookups import MISSING, Fault
from recovery.domain.values import Json, JsonObject, plain

LONGEST_RETRY_AFTER_SECONDS = 86_400

_HEADERS = {"Accept": "application/json", "User-Agent": "recovery-console"}
# Uncompressed, so that the cap on size also caps memory.
_FIXED_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}
_FAULTS: dict[int, Fault] = {
    401: "credential",
    429: "rate_limit",
    502: "unreachable",
    503: "unreachable",
    504: "unreachable",
}


class Forbidden(Unreadable):
    """HTTP 403, which may be about the credential or about the one thing that was asked for."""


@dataclass(frozen=True)
class Reply:
    status: int  # 200 or 404.
    body: Json  # MISSING if it is not JSON.
    next_link: str | None
    cached: bool


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    content: bytes
    next_link: str | None

    @property
    def cached(self) -> bool:
        return self.headers.get("Age", "0") != "0"


def refusal(response: Response) -> Unreadable:
    """What a status that was not hoped for means."""
    told = f"HTTP {response.status} {httpx.codes.get_reason_phrase(response.status)}".strip()
    retry_after = _retry_after(response.headers.get("Retry-After", ""))
    if response.status == 403 and retry_after is None:
        return Forbidden(told, fault="credential")
    if 300 <= response.status < 400:
        told += "; redirects are not followed"
    fault = "rate_limit" if response.status == 403 else _FAULTS.get(response.status, "")
    return Unreadable(told, fault=fault, retry_after=retry_after)


class Client:
    def __init__(
        self,
        settings: JsonObject,
        authorization: dict[str, str],
        timeout_seconds: float,
        pace: Pace = unpaced,
        refuse: Callable[[Response], Unreadable] = refusal,
    ) -> None:
        self._origin = _origin(httpx.URL(settings["url"]))
        self._refuse = refuse
        self._limits = Limits(timeout_seconds, settings.get("max_bytes", DEFAULT_MAX_BYTES), pace)
        if not all(value.isascii() for value in authorization.values()):
            raise Unreadable("the credential holds a character that a header cannot carry", fault="credential")
        headers = httpx.Headers(_HEADERS)
        for more in (settings.get("headers", {}), _FIXED_HEADERS, authorization):
            headers.update(more)
        # The environment is not trusted: a .netrc or a proxy would change who asks, or who answers.
        self._http = httpx.Client(headers=headers, verify=tls(settings), trust_env=False, follow_redirects=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()
        self._limits.close()

    def renew(self, factor: int = 1) -> None:
        """Start afresh on time and size, for the next of several scans."""
        self._limits.renew(factor)

    def get(self, address: str) -> Reply:
        response = self.fetch(address)
        if response.status not in (200, 404):
            raise self._refuse(response)
        return Reply(response.status, parsed(response.content), response.next_link, response.cached)

    def fetch(self, address: str, *, head: bool = False, sign: Callable[[], Mapping[str, str]] = dict) -> Response:
        """Whatever its status. `sign` gives more headers, after any wait for the rate limit."""
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            raise Unreadable("the address is not a URL") from None
        if _origin(url) != self._origin or url.userinfo:
            raise Unreadable("the next page is not on the configured host")
        with self._limits.request() as seconds:
            options: dict[str, Any] = {"headers": sign(), "timeout": seconds, "extensions": {"trace": self._trace}}
            try:
                with self._http.stream("HEAD" if head else "GET", url, **options) as reply:
                    content = b"" if head else self._content(reply)
            except httpx.HTTPError as error:
                raise Unreadable(_cause(error), fault="unreachable") from None
        return Response(reply.status_code, reply.headers, content, reply.links.get("next", {}).get("url"))

    def _content(self, reply: httpx.Response) -> bytes:
        if reply.headers.get("Content-Encoding", "identity") != "identity":
            if not reply.is_success:
                return b""
            raise Unreadable("the reply is compressed, though it was asked not to be")
        content = bytearray()
        for chunk in reply.iter_raw():
            self._limits.count(len(chunk))
            content += chunk
        return bytes(content)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            self._limits.watch(details["return_value"].get_extra_info("socket"))


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _retry_after(header: str) -> float | None:
    try:
        seconds = float(header) if header.isdecimal() else _seconds_until(parsedate_to_datetime(header))
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)


def _seconds_until(when: datetime) -> float:
    return (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def parsed(body: bytes) -> Json:
    try:
        return plain(msgspec.json.decode(body))
    except (msgspec.DecodeError, BadInput, UnicodeError, RecursionError):
        return MISSING


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.ConnectError):
        return f"no connection ({error})"
    # The text of a protocol error quotes what was sent or received.
    return f"the exchange broke off ({type(error).__name__})"
