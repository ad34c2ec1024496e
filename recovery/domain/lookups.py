"""Look-ups: what a destination is asked, what it showed, and the one rule for what that proves."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Literal

import msgspec
from msgspec.structs import replace

from recovery.domain.times import CLOCK_SKEW
from recovery.domain.values import MASK, Json, as_text, canonical, same

MISSING: Json = object()
LONGEST_SHOWN = 200
MOST_NAMED = 3

# A problem of the whole destination, which asking about another action would meet too.
Fault = Literal["", "credential", "rate_limit", "unreachable"]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class Finding(StrEnum):
    FOUND = "found"
    FAILED = "failed"
    ABSENT = "absent"
    PENDING = "pending"
    CONFLICT = "conflict"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Question:
    tool: str
    arguments: Json  # As stored, so a secret one reads MASK.
    stamp: str | None  # None unless every attempt asked about carried it.
    hints: Json  # The journal's `lookup` field.
    since: datetime | None  # The attempts' window, unpadded.
    until: datetime | None
    quiet_at: datetime | None  # When nothing more can land; None while the sender may still be trying.
    errors: tuple[str, ...]  # What the worker reported for those attempts.
    now: datetime  # Taken before the read begins.
    other_stamps: frozenset[str] = frozenset()  # The action's own, whose effects are asked about apart.

    @property
    def is_quiet(self) -> bool:
        return self.quiet_at is not None and self.quiet_at <= self.now

    def window(self, settle: timedelta) -> tuple[datetime, datetime] | None:
        """When, by the destination's clock, an effect of these attempts can have been made."""
        if self.since is None or self.until is None:
            return None
        return self.since - CLOCK_SKEW, self.until + settle + CLOCK_SKEW


class Check(msgspec.Struct, frozen=True):
    state: Literal["checked", "assumed", "not_met"]
    note: str


@dataclass(frozen=True)
class Hit:
    id: str
    status: Finding = Finding.FOUND  # Or PENDING, FAILED, or UNKNOWN for one that policy does not map.
    fields: Mapping[str, Json] | None = None  # By the name of the argument that each must match; maybe MISSING.
    time: datetime | None = None
    stamp: str | None = None
    result: Json = None


@dataclass(frozen=True)
class Reading:
    """What a kind saw. It may hold hits that are someone else's. Whatever a kind does not vouch for is not met."""

    hits: Sequence[Hit] = ()
    by_stamp: bool = False
    business_fields: Sequence[str] = ()  # The arguments that were searched by, if any were.
    settle: timedelta = timedelta()
    complete: bool = False
    at_rest: Check | None = None  # The destination's own reason to think that a write may yet land.
    authoritative: Check = Check("not_met", "this destination cannot prove absence")  # noqa: RUF009
    control: Check = Check("not_met", "policy gives no control read")  # noqa: RUF009
    kept: Check = Check("not_met", "policy gives no retention")  # noqa: RUF009
    retention: timedelta | None = None  # None is for ever, if `kept` is met.


class Difference(msgspec.Struct, frozen=True):
    argument: str
    expected: Json
    found: Json


class Evidence(msgspec.Struct, frozen=True):
    answer: Finding
    summary: str
    receipt: Json = None
    result: Json = None  # Given only with FOUND.
    effects: int = 0
    receipts: list[str] = []
    differences: list[Difference] = []
    conditions: dict[str, Check] = {}  # The five conditions for absence; given with every miss.
    error: bool = False
    retry_after: float | None = None
    final: bool = False  # Asking again by itself cannot change this.
    fault: Fault = ""
    by_stamp: bool = False  # Its hits were picked by their stamp, so effects with another one are not counted.


def pick(value: Json, path: str) -> Json:
    """The value at a dotted path, or MISSING."""
    if path == ".":
        return value
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def is_masked(value: Json) -> bool:
    return MASK.removesuffix("]") in as_text(value)  # Some masks carry a hash.


def agree(left: Json, right: Json) -> bool:
    """The same value, allowing for a destination that keeps a number as text or text as a number."""
    if left is MISSING or right is MISSING:
        return False
    if isinstance(left, str) != isinstance(right, str) and all(_NUMBER.fullmatch(as_text(v)) for v in (left, right)):
        return Decimal(as_text(left)) == Decimal(as_text(right))
    return same(left, right)


def agreement_key(value: Json) -> Hashable:
    """Equal for any two values that agree, so that they can be indexed."""
    return Decimal(text) if _NUMBER.fullmatch(text := as_text(value)) else canonical(value)


def judge(question: Question, reading: Reading, held: Callable[[str], bool]) -> Evidence:
    """What a reading proves. `held` tells whether another action already has that receipt."""
    if not (question.stamp and reading.by_stamp):
        return _by_business_fields(question, reading, held)
    stamped = [hit for hit in reading.hits if hit.stamp == question.stamp]
    if not stamped:
        return _miss(question, reading, held)
    return replace(_by_stamp(question, reading, stamped, held), by_stamp=True)


def _by_stamp(question: Question, reading: Reading, hits: list[Hit], held: Callable[[str], bool]) -> Evidence:
    live = [hit for hit in hits if hit.status is not Finding.FAILED]
    if len(live) > 1:
        return _several(live, sum(hit.status is Finding.FOUND for hit in live), "with this stamp")
    hit = (live or hits)[0]
    if held(hit.id):
        return _about([hit], Finding.CONFLICT, f"found {hit.id}, but another action holds that receipt")
    evidence = _single(question, hit)
    if evidence.answer is Finding.FAILED and not (question.is_quiet and reading.complete):
        return _about(hits, Finding.UNKNOWN, f"found {hit.id}, which failed, but another attempt cannot be ruled out")
    return evidence


def _by_business_fields(question: Question, reading: Reading, held: Callable[[str], bool]) -> Evidence:
    if not reading.business_fields:
        return Evidence(Finding.UNKNOWN, "not asked: there is no stamp, and no business fields", final=True)
    hits = _candidates(question, reading, held)
    by = " and ".join(reading.business_fields)
    if question.window(reading.settle) is None:
        seen = f"found {_named(hits)}" if hits else "not found"
        return replace(_about(hits, Finding.UNKNOWN, f"{seen} by {by}, but the attempt has no window"), final=True)
    if not hits:
        summary = f"not found by {by} in the attempt's window (only a search by stamp can prove absence)"
        return Evidence(Finding.UNKNOWN, summary, conditions=_conditions(question, reading))
    if untimed := [hit for hit in hits if hit.time is None]:
        return _about(hits, Finding.UNKNOWN, f"found {_named(untimed)} by {by}, but with no time that can be read")
    if len(hits) > 1:
        effects = sum(_single(question, hit).answer is Finding.FOUND for hit in hits)
        return _several(hits, effects, f"by {by} in the attempt's window")
    if not reading.complete:
        return _about(hits, Finding.UNKNOWN, f"found {hits[0].id} by {by}, but not every result could be read")
    return _single(question, hits[0])


def _candidates(question: Question, reading: Reading, held: Callable[[str], bool]) -> list[Hit]:
    """Hits that business fields cannot tell from this action's own effect."""
    window = question.window(reading.settle)
    return [
        hit
        for hit in reading.hits
        if reading.business_fields
        and hit.status is not Finding.FAILED
        and not any(each.argument in reading.business_fields for each in _differences(question, hit))
        and (window is None or hit.time is None or window[0] <= hit.time <= window[1])
        and not held(hit.id)
    ]


def _single(question: Question, hit: Hit) -> Evidence:
    seen = Evidence(Finding.UNKNOWN, "", hit.id, effects=int(hit.status is Finding.FOUND), receipts=[hit.id])
    if differences := _differences(question, hit):
        told = "; ".join(f"{d.argument} is {_shown(d.found)}, not {_shown(d.expected)}" for d in differences)
        return replace(seen, answer=Finding.CONFLICT, summary=f"found {hit.id}, but {told}", differences=differences)
    for argument, found in (hit.fields or {}).items():
        if reason := _incomparable(pick(question.arguments, argument), found):
            return replace(seen, summary=f"found {hit.id}, but {argument} cannot be compared: {reason}")
    if hit.status is Finding.FOUND:
        return replace(seen, answer=hit.status, summary=f"found {hit.id}", result=hit.result, final=question.is_quiet)
    state = {Finding.PENDING: "is not final yet", Finding.FAILED: "failed"}.get(hit.status, "has an unknown status")
    return replace(seen, answer=hit.status, summary=f"found {hit.id}, which {state}")


def _incomparable(expected: Json, found: Json) -> str | None:
    if expected is MISSING:
        return "the action has no such argument"
    if is_masked(expected):
        return "it is masked"
    return "the destination does not show it" if found is MISSING else None


def _differences(question: Question, hit: Hit) -> list[Difference]:
    pairs = ((name, pick(question.arguments, name), found) for name, found in (hit.fields or {}).items())
    return [Difference(*pair) for pair in pairs if not _incomparable(*pair[1:]) and not agree(*pair[1:])]


def _miss(question: Question, reading: Reading, held: Callable[[str], bool]) -> Evidence:
    conditions = _conditions(question, reading)
    # A proxy or an SDK can drop or replace the stamp on the way.
    unexplained = (hit for hit in _candidates(question, reading, held) if hit.stamp not in question.other_stamps)
    alike = [hit for hit in unexplained if not hit.stamp or not _differences(question, hit)]
    if alike:
        conditions["kept"] = Check("not_met", f"{_named(alike)} may be this action without its stamp")
    if unmet := [check.note for check in conditions.values() if check.state == "not_met"]:
        summary = f"not found ({conditions['kept'].note if alike else unmet[0]})"
        return replace(_about(alike, Finding.UNKNOWN, summary), conditions=conditions)
    return Evidence(Finding.ABSENT, "not there, and too late to arrive", conditions=conditions, final=True)


def _conditions(question: Question, reading: Reading) -> dict[str, Check]:
    stamped = Check("checked", "every attempt carried the stamp")
    if not (question.stamp and reading.by_stamp):
        stamped = Check("not_met", "the search was not by stamp")
    quiet = reading.at_rest or Check("checked", "the sender is done, and the settle time has passed")
    return {
        "stamped": stamped,
        "quiet": quiet if question.is_quiet else Check("not_met", "too early to be sure"),
        "authoritative": reading.authoritative if reading.complete else Check("not_met", "not every result was read"),
        "control": reading.control,
        "kept": _kept(question, reading),
    }


def _kept(question: Question, reading: Reading) -> Check:
    if reading.retention is None or reading.kept.state == "not_met":
        return reading.kept
    if question.since is None:
        return Check("not_met", "the attempt has no time, so it may be older than the destination's retention")
    if question.now - question.since + CLOCK_SKEW >= reading.retention:
        return Check("not_met", "the attempt is older than the destination's retention")
    return reading.kept


def _several(hits: list[Hit], effects: int, how: str) -> Evidence:
    return replace(_about(hits, Finding.CONFLICT, f"found {len(hits)} {how}: {_named(hits)}"), effects=effects)


def _about(hits: list[Hit], answer: Finding, summary: str) -> Evidence:
    return Evidence(answer, summary, receipts=[hit.id for hit in hits])


def _named(hits: list[Hit]) -> str:
    rest = f" and {len(hits) - MOST_NAMED} more" if len(hits) > MOST_NAMED else ""
    return ", ".join(hit.id for hit in hits[:MOST_NAMED]) + rest


def _shown(value: Json) -> str:
    # Never a part of a value: half of an echoed credential would escape scrubbing.
    text = as_text(value)
    return text if len(text) <= LONGEST_SHOWN else f"a value of {len(text)} characters"
