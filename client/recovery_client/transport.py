"""Requests to the console. Every one is idempotent, so one that gets no answer is sent again unchanged."""

import logging
import os
import random
import time

import httpx

from recovery_client.errors import ConsoleError, Unreachable, UsageError
from recovery_client.values import Json, JsonObject, describe, encode
from recovery_client.waiting import Check, carry_on, pause

log = logging.getLogger("recovery_client")

REQUEST_SECONDS = 30.0
CONNECT_SECONDS = 5.0
FIRST_RETRY_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 2.0


class Transport:
    def __init__(self, url: str, token: str, patience: float) -> None:
        if not _is_address(url):
            raise UsageError("the console's address (RECOVERY_URL) must look like https://recovery.example.com")
        if httpx.URL(url).userinfo:  # It would replace the token, and be written to the spool.
            raise UsageError("the console's address (RECOVERY_URL) may not hold a user name or password")
        if not (token and token.isascii() and token.isprintable()):
            raise UsageError("set RECOVERY_TOKEN to what `recovery-console token add NAME --kind worker` prints")
        self.url = url.rstrip("/")
        self.patience = patience
        self._token = token
        self._connect()

    def _connect(self) -> None:
        self._pid = os.getpid()
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(REQUEST_SECONDS, connect=CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=8),
        )

    def request(
        self,
        path: str,
        body: Json = None,
        *,
        process: str = "",
        query: JsonObject | None = None,
        patience: float | None = None,
        check: Check = carry_on,
    ) -> JsonObject:
        """A POST of `body`, or a GET without one."""
        if self._pid != os.getpid():  # On its parent's connections, a forked child could read another's permit.
            self._connect()
        patience = self.patience if patience is None else patience
        deadline, delay = time.monotonic() + patience, FIRST_RETRY_SECONDS
        method, content = ("GET", None) if body is None else ("POST", encode(body))
        headers = {"Recovery-Process": process} if process else {}
        while True:
            try:
                reply = self._http.request(method, path, content=content, params=query, headers=headers)
                if reply.status_code < 500 and reply.status_code not in (408, 429):
                    return _answer(reply)
                cause, asked = f"HTTP {reply.status_code}", _retry_after(reply)
            except httpx.RequestError as error:
                cause, asked = describe(error), 0
            if (left := deadline - time.monotonic()) <= 0:
                raise Unreachable("unreachable", f"the console gave no answer in {patience:g} s: {cause}")
            if delay == FIRST_RETRY_SECONDS:
                log.warning("The console gave no answer (%s). Trying again for %g s.", cause, patience)
            pause(min(left, asked + delay * random.uniform(0.5, 1)), check)
            delay = min(delay * 2, LONGEST_RETRY_SECONDS)

    def close(self) -> None:
        self._http.close()


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    return parsed.scheme in ("http", "https") and bool(parsed.host)


def _retry_after(reply: httpx.Response) -> int:
    seconds = reply.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def _answer(reply: httpx.Response) -> JsonObject:
    try:
        body = reply.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise ConsoleError(reply.status_code, "unexpected", "that is not its API's answer; check RECOVERY_URL")
    if not reply.is_success:
        raise ConsoleError(reply.status_code, str(body.get("code", "unexpected")), str(body.get("detail", "")))
    return body
