"""The interface that every kind of destination implements. A kind only reads; `domain.lookups.judge` decides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from ipaddress import ip_address
from typing import ClassVar
from urllib.parse import SplitResult, urlsplit

from recovery.destinations.credentials import CREDENTIAL, Credential
from recovery.destinations.errors import Unreadable
from recovery.destinations.plans import Plan
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Check, Question, Reading
from recovery.domain.policy import Destination
from recovery.domain.times import parse_duration
from recovery.domain.values import Json, JsonObject

DEFAULT_TIMEOUT = timedelta(seconds=10)
LONGEST_TIMEOUT = timedelta(seconds=60)
FOREVER = "forever"

Pace = Callable[[], None]  # Called before each request; it returns when the rate limit allows one.

_SERVER_ERROR = re.compile(
    r"(?<!\d)5(\d\d|xx)(?![0-9a-z])|server.?error|bad.?gateway|service.?unavailable|gateway.?time",
    re.IGNORECASE,
)


def unpaced() -> None:
    pass


@dataclass(frozen=True)
class Access:
    secret: str | None = None
    pace: Pace = unpaced

    def __repr__(self) -> str:
        return "Access(...)"


@dataclass(frozen=True)
class Account:
    """What a control read showed."""

    name: str
    control: Check
    cached: bool = False

    @classmethod
    def wrong(cls, name: str, reason: str) -> "Account":
        return cls(name, Check("not_met", f"{reason}, so this may be another account"))

    def confirmed(self) -> Check:
        """Nothing that was read from the wrong account counts, not even a hit."""
        if self.control.state == "not_met":
            raise Unreadable(self.control.note, fault="credential")
        return self.control


def _timeout(value: Json) -> timedelta:
    timeout = parse_duration(value)
    if not timedelta() < timeout <= LONGEST_TIMEOUT:
        raise BadInput(f"must be more than 0s and at most {LONGEST_TIMEOUT.seconds}s")
    return timeout


_COMMON: f.Shape = CREDENTIAL | {
    "settle?": parse_duration,  # Parsed with the policy; listed so that a misspelling gets its hint.
    "timeout?": _timeout,
    "retention?": lambda value: value if value == FOREVER else parse_duration(value),
}


class Kind(ABC):
    """One configured destination. Making one checks its settings, and must not import its driver or do any I/O."""

    SETTINGS: ClassVar[f.Shape]
    DEFAULTS: ClassVar[JsonObject] = {}
    NEEDS_CREDENTIAL: ClassVar[bool] = False

    def __init__(self, destination: Destination) -> None:
        self.settings = self.DEFAULTS | f.shaped(_COMMON | self.SETTINGS, closed=True)(destination.options)
        self.settle = destination.settle
        self.timeout_seconds: float = self.settings.get("timeout", DEFAULT_TIMEOUT).total_seconds()
        self.credential = Credential.named_in(self.settings)
        if self.NEEDS_CREDENTIAL and not (self.credential.variable or self.credential.file):
            raise BadInput("name its credential with `secret_env` or `secret_file`")

    @abstractmethod
    def plan(self, lookup: JsonObject) -> Plan:
        """A tool's `lookup` table, checked."""

    @abstractmethod
    def read(self, plan: Plan, question: Question, access: Access) -> Reading:
        """Search without changing anything. Raises Unreadable or Unaskable."""

    @abstractmethod
    def account(self, access: Access) -> Account:
        """The control read alone. Raises Unreadable."""

    def shares_scans(self, plan: Plan) -> bool:
        return False

    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        """For each question, its reading or why it has none."""
        readings: list[Reading | Exception] = []
        for question in questions:
            try:
                readings.append(self.read(plan, question, access))
            except Exception as error:
                if isinstance(error, Unreadable) and error.fault:
                    return readings + [error] * (len(questions) - len(readings))
                readings.append(error)
        return readings

    def forms_of(self, secret: str) -> list[str]:
        """Each spelling of the credential that this kind sends, and so might see echoed."""
        return [secret]

    def blank_reading(self) -> Reading:
        """A reading that holds only what policy says."""
        reading = Reading(settle=self.settle)
        if (retention := self.settings.get("retention")) is None:
            return reading
        kept = Check("assumed", "policy says that nothing is deleted or loses its stamp within the retention")
        return replace(reading, kept=kept, retention=None if retention == FOREVER else retention)


class ScanningKind(Kind):
    """A kind that answers many questions from one list."""

    @abstractmethod
    def read_many(self, plan: Plan, questions: Sequence[Question], access: Access) -> list[Reading | Exception]:
        """Raises Unreadable for a fault of the whole destination."""

    def read(self, plan: Plan, question: Question, access: Access) -> Reading:
        if isinstance(reading := self.read_many(plan, [question], access)[0], Exception):
            raise reading
        return reading

    def shares_scans(self, plan: Plan) -> bool:
        return True


def met_server_error(question: Question) -> Check | None:
    if any(_SERVER_ERROR.search(error) for error in question.errors):
        return Check("not_met", "the request met a server error, so the service may still complete it")
    return None


def split_url(value: Json) -> SplitResult:
    """A URL from policy. No error repeats it, since it may hold a password."""
    try:
        url = urlsplit(f.name(value))
        _ = url.port
    except ValueError:
        raise BadInput("is not a URL") from None
    if url.password is not None:
        raise BadInput("must not hold a password; name one with `secret_env` or `secret_file`")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def matching(pattern: str, problem: str) -> f.Field:
    def check(value: Json) -> str:
        if not re.fullmatch(pattern, text := f.name(value), re.ASCII):
            raise BadInput(problem)
        return text

    return check


def expectation(value: Json) -> JsonObject:
    """Fields and the values that they must have."""
    if not f.table(value):
        raise BadInput("must name at least one field")
    for name, expected in value.items():
        if not isinstance(expected, str | int | bool):
            raise BadInput(f"`{name}`: must be text, a whole number, true or false (put a dotted name in quotes)")
    return dict(value)
