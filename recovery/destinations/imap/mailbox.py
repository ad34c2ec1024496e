"""One folder, opened read-only, under one timeout and one cap on size."""

import imaplib
import re
import socket
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from recovery.destinations.base import Access, Account, is_loopback
from recovery.destinations.errors import Unreadable
from recovery.destinations.imap import sasl_response
from recovery.destinations.limits import DEFAULT_MAX_BYTES, Limits, tls
from recovery.domain.lookups import Check, Fault
from recovery.domain.values import JsonObject

PORTS = {"imap": 143, "imaps": 993}
UIDS_PER_FETCH = 200

_T = TypeVar("_T")
_FOLDER = re.compile(rb'\(([^)]*)\) (?:"(?:\\.|[^"])*"|NIL) (.+)')
_THROTTLED = re.compile(r"\[(LIMIT|THROTTLED|INUSE)\]|too many|maximum number|throttl", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    uid: int
    filed: datetime
    headers: bytes


class _Line(imaplib.IMAP4):
    """imaplib verifies no certificate by default, and reads whatever size a server announces."""

    def __init__(self, host: str, port: int, seconds: float, limits: Limits, context: ssl.SSLContext | None) -> None:
        self._limits, self._context = limits, context
        super().__init__(host, port, seconds)

    def _create_socket(self, timeout: float) -> socket.socket:
        line = socket.create_connection((self.host, self.port), timeout)
        self._limits.watch(line)
        return self._context.wrap_socket(line, server_hostname=self.host) if self._context else line

    def read(self, size: int) -> bytes:
        self._limits.count(size)
        return super().read(size)

    def readline(self) -> bytes:
        self._limits.count(len(line := super().readline()))
        return line


class Mailbox:
    def __init__(self, line: _Line, limits: Limits, settings: JsonObject, secret: str) -> None:
        self._line, self._limits = line, limits
        self._sign_in(settings, secret)
        # EXAMINE, so that reading marks nothing as seen.
        folder = _quoted(_modified_utf7(settings["folder"])) if "folder" in settings else self._sent_folder()
        self.folder: str = settings.get("folder") or folder.strip('"')
        self._command(lambda: line.select(folder, readonly=True), f"the folder {self.folder}", "credential")
        self.uid_validity = int(line.response("UIDVALIDITY")[1][-1])
        name = f"{settings['user']}, folder {self.folder}"
        self.account = Account(name, Check("checked", f"signed in as {name}"))

    def renew(self, factor: int = 1) -> None:
        self._limits.renew(factor)

    def search(self, criteria: str) -> list[int]:
        found = self._command(lambda: self._line.uid("SEARCH", "UNDRAFT", criteria), "the search")
        return sorted(int(uid) for part in found for uid in (part or b"").split())

    def headers(self, uids: Sequence[int], names: Sequence[str]) -> Iterator[Message]:
        wanted = f"(INTERNALDATE BODY.PEEK[HEADER.FIELDS ({' '.join(names)})])"
        for start in range(0, len(uids), UIDS_PER_FETCH):
            yield from self._fetch(",".join(map(str, uids[start : start + UIDS_PER_FETCH])), wanted)

    def _fetch(self, uids: str, wanted: str) -> Iterator[Message]:
        parts = self._command(lambda: self._line.uid("FETCH", uids, wanted), "the fetch")
        for part, after in zip(parts, [*parts[1:], b""], strict=True):
            if isinstance(part, tuple):
                # A server may put the UID and the date on either side of the headers.
                around = (part[0] + (after if isinstance(after, bytes) else b"")).decode(errors="replace")
                uid, date = re.search(r"UID (\d+)", around), re.search(r'INTERNALDATE "([^"]+)"', around)
                if not (uid and date):
                    raise Unreadable("a message came without its UID or its date")
                yield Message(int(uid[1]), parsedate_to_datetime(date[1].replace("-0000", "+0000")), part[1])

    def _sign_in(self, settings: JsonObject, secret: str) -> None:
        mechanism = "XOAUTH2" if settings["auth"] == "xoauth2" else "PLAIN"
        # A server explains a refusal in a second challenge, which must get an empty answer.
        answers = iter([sasl_response(settings, secret)])

        def sign_in() -> tuple[str, Any]:
            if mechanism == "PLAIN" and "AUTH=PLAIN" not in self._line.capabilities:
                return self._line.login(_quoted(settings["user"]), secret)
            return self._line.authenticate(mechanism, lambda _: next(answers, b""))

        self._command(sign_in, "signing in", "credential")

    def _sent_folder(self) -> str:
        """Its name varies with the server and the language."""
        for entry in self._command(self._line.list, "the list of folders"):
            found = _FOLDER.match(entry[0] if isinstance(entry, tuple) else entry or b"")
            if found and rb"\sent" in found[1].lower().split():
                name = _quoted(entry[1].decode("latin-1")) if isinstance(entry, tuple) else found[2].decode("latin-1")
                if name.isascii() and name.isprintable():
                    return name
        raise Unreadable(r"no folder is marked \Sent; name one with `folder`", fault="credential")

    def _command(self, send: Callable[[], tuple[str, Any]], what: str, fault: Fault = "") -> list[Any]:
        status, data = _exchange(self._limits, lambda _: send(), what, fault)
        if status != "OK":  # imaplib does not raise for NO.
            raise _refused(what, b" ".join(filter(None, data)).decode(errors="replace"), fault)
        return list(data)


@contextmanager
def connect(settings: JsonObject, access: Access, timeout_seconds: float) -> Iterator[Mailbox]:
    url, context = settings["url"], tls(settings)
    implicit = url.scheme == "imaps"
    port = url.port or PORTS[url.scheme]
    with closing(Limits(timeout_seconds, settings.get("max_bytes", DEFAULT_MAX_BYTES), access.pace)) as limits:
        line = _exchange(
            limits,
            lambda seconds: _Line(url.hostname, port, seconds, limits, context if implicit else None),
            "the connection",
        )
        try:
            if not implicit and ("ca_file" in settings or not is_loopback(url.hostname)):
                _exchange(limits, lambda _: line.starttls(context), "STARTTLS")
            yield Mailbox(line, limits, settings, access.secret or "")
        finally:
            with suppress(OSError):
                line.shutdown()


def _exchange(limits: Limits, send: Callable[[float], _T], what: str, fault: Fault = "unreachable") -> _T:
    with limits.request() as seconds:
        try:
            return send(seconds)
        except OSError as error:
            raise Unreadable(f"no connection ({error})", fault="unreachable") from None
        except imaplib.IMAP4.abort as error:
            raise _refused(what, str(error), "unreachable", "broke off") from None
        except imaplib.IMAP4.error as error:
            raise _refused(what, str(error), fault) from None


def _refused(what: str, said: str, fault: Fault, how: str = "was refused") -> Unreadable:
    if _THROTTLED.search(said):
        fault = "rate_limit"
    elif "[UNAVAILABLE]" in said:
        fault = "unreachable"
    # Only the code: a server may echo what it was sent.
    code = re.search(r"\[[A-Z-]{1,30}\]", said)
    return Unreadable(f"{what} {how}{f' {code[0]}' if code else ''}", fault=fault)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _modified_utf7(name: str) -> str:
    """How IMAP spells a folder's name (RFC 3501, section 5.1.3)."""

    def encoded(found: re.Match[str]) -> str:
        return "&" + b64encode(found[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return re.sub(r"[^ -~]+", encoded, name.replace("&", "&-"))
