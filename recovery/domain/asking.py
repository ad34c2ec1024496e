"""Which actions are worth asking a destination about, what to ask, and when to ask again."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from recovery.domain.actions import Action, Outcome
from recovery.domain.attempts import UNRECORDED, Attempt, Disposition
from recovery.domain.dispositions import attempts_in_question, quiet_at, window_of
from recovery.domain.lookups import Evidence, Finding, Question, is_masked
from recovery.domain.pacing import LONGEST_PAUSE, back_off
from recovery.domain.receipts import mentions
from recovery.domain.records import Own
from recovery.domain.times import latest
from recovery.domain.values import ERASED, JsonObject, digest

LONGEST_DELAY = timedelta(hours=6)


class Purpose(StrEnum):
    SETTLE = "settle"
    CONFIRM = "confirm"  # Check a person's word.
    RECOUNT = "recount"  # After a retry, catch a first attempt that landed late.


@dataclass(frozen=True)
class Inquiry:
    action: Action
    purpose: Purpose
    attempts: list[Attempt]  # Empty for a claimed step that shows no attempt.
    is_part: bool = False  # Of an inquiry whose other attempts carried another stamp.

    @property
    def attempt_ids(self) -> list[str]:
        return [attempt.id for attempt in self.attempts] or [UNRECORDED]

    @property
    def parts(self) -> list["Inquiry"]:
        """One for each stamp to search for. A refusal or an undo changes it between attempts."""
        parts = [replace(self, attempts=each, is_part=True) for each in _by_stamp(self.attempts).values()]
        searchable = sum(len(part.attempts) for part in parts if part.stamp)
        return parts if len(parts) > 1 and searchable == len(self.attempts) else [self]

    @property
    def among_others(self) -> bool:
        """Whether the action has effects to expect that are not these attempts'."""
        return self.is_part or self.purpose == Purpose.RECOUNT

    @property
    def awaited(self) -> list[Attempt]:
        """Those whose time the search must cover. A late sender may have acted as late as the retry did."""
        retries = self.action.attempts[-1:] if self.among_others else []
        return [*self.attempts, *(each for each in retries if each not in self.attempts)]

    @property
    def basis(self) -> str:
        """A look-up is void if this has changed by the time that it is answered."""
        action = self.action
        said = [r.digest for r in action.rulings if r.type in (Own.DISPOSED, Own.WINDOW)]
        senders = [attempt.sender_trying for attempt in self.awaited]
        overdue = [doubt.digest for attempt in self.attempts for doubt in attempt.overdue_doubts]
        return digest([self.purpose.value, self.attempt_ids, len(action.attempts), said, senders, *overdue])[:32]

    @property
    def stamp(self) -> str | None:
        stamps = {None if attempt.id == UNRECORDED else attempt.stamp for attempt in self.attempts}
        stamp = stamps.pop() if len(stamps) == 1 else None
        return None if stamp is None or is_masked(stamp) else stamp

    @property
    def needs_window(self) -> bool:
        return not all(attempt.timed for attempt in self.attempts)

    @property
    def _sharing_the_stamp(self) -> list[Attempt]:
        """A destination may answer a retry with what an earlier attempt made, so the search reaches back to those."""
        stamp = self.stamp
        return [a for a in self.action.attempts if stamp and a.stamp == stamp and a.timed and not a.to_redo]

    def question(self, settle: timedelta) -> Question:
        action, plan = self.action, self.attempts[-1].plan if self.attempts else self.action.plan
        sent = (attempt.at for attempt in (*self.attempts, *self._sharing_the_stamp) if attempt.id != UNRECORDED)
        since: datetime | None = min(sent, default=action.planned.at)
        until: datetime | None = quiet_at(action, self.awaited, timedelta()) or action.run.now
        if window := window_of(action):
            since, until = window
        elif self.needs_window:
            since = until = None
        errors = tuple(doubt.get("error", "") for attempt in self.attempts for doubt in attempt.doubts)
        quiet = quiet_at(action, self.awaited, settle)
        stamp, now = self.stamp, action.run.now
        others = frozenset(a.stamp for a in action.attempts if a.stamp and self.among_others) - {stamp}
        return Question(plan.tool, plan.arguments, stamp, plan.lookup, since, until, quiet, errors, now, others)

    def holds_elsewhere(self, receipt: str) -> bool:
        """The effect of another of its attempts says nothing of these, if it was undone or there is no stamp."""
        stamp = self.stamp
        others = [a for a in self.action.attempts if a not in self.attempts and (a.to_redo or not stamp)]
        known = (each for a in others for each in (*a.reported, *a.found, a.typed) if each)
        return any(mentions(each.value, receipt) for each in known)


def inquiry_for(action: Action) -> Inquiry | None:
    if action.read_only or not action.leads or any(attempt.in_flight_until for attempt in action.open_attempts):
        return None
    asked = attempts_in_question(action)
    if (asked[-1].plan if asked else action.plan).arguments == ERASED:
        return None  # Whatever was found would differ from them.
    if action.outcome == Outcome.UNKNOWN or (action.open_attempts and not any(a.lookups for a in asked)):
        return Inquiry(action, Purpose.SETTLE, asked)
    if asked and all(_unconfirmed(action, attempt) for attempt in asked):
        return Inquiry(action, Purpose.CONFIRM, asked)
    return _recount(action) if action.receipts else None


def _recount(action: Action) -> Inquiry | None:
    groups = _by_stamp(action.attempts)
    newest = groups.pop(action.attempts[-1].stamp, [])
    earlier = [attempt for each in groups.values() if any(a.presumed_absent for a in each) for attempt in each]
    attempts = [*earlier, *(newest if len(newest) > 1 else [])]
    return Inquiry(action, Purpose.RECOUNT, attempts) if attempts else None


def _by_stamp(attempts: list[Attempt]) -> dict[str | None, list[Attempt]]:
    groups: dict[str | None, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.stamp:
            groups[attempt.stamp].append(attempt)
    return groups


def _unconfirmed(action: Action, attempt: Attempt) -> bool:
    if not attempt.disposition or attempt.lookups or attempt.reported or attempt.said == Disposition.UNDONE:
        return False
    if attempt.said == Disposition.HAPPENED:
        return True
    # Once a retry is under way, its effect would be taken for the earlier attempt's.
    claims = (claim for run in action.run.ancestry for claim in run.facts.own_of(Own.GRANT_CLAIMED))
    return not any(claim.moment > attempt.disposition.moment for claim in claims) and not action.run.alive


def lookup_body(inquiry: Inquiry, question: Question, evidence: Evidence, *, void: bool) -> JsonObject:
    """What the record of this answer says. Only `found` and `absent` settle anything."""
    action = inquiry.action
    # One hit does not speak for several attempts until the last of them can no longer land.
    alone = sum(attempt.may_have_acted for attempt in action.attempts) <= 1
    conclusive = evidence.answer == Finding.ABSENT or (
        evidence.answer == Finding.FOUND and (alone or question.is_quiet)
    )
    settles = conclusive and not void and inquiry.purpose != Purpose.RECOUNT
    earlier = [record for record in action.rulings_of(Own.LOOKED_UP) if not (record.get("error") or record.get("void"))]
    if inquiry.among_others:
        earlier = [record for record in earlier if not set(record["attempts"]).isdisjoint(inquiry.attempt_ids)]
        evidence = msgspec.structs.replace(evidence, summary=f"{evidence.summary} ({_subject(inquiry)})")
    before = [earlier[-1]["answer"], earlier[-1]["receipts"]] if earlier else [Finding.UNKNOWN, []]
    body: JsonObject = msgspec.to_builtins(evidence)
    return body | {
        "action": action.key,
        "attempts": inquiry.attempt_ids,
        "purpose": inquiry.purpose.value,
        "effects": 0 if void else evidence.effects,
        "settles": settles,
        "void": void,
        "news": settles or not (void or evidence.error or before == [evidence.answer, evidence.receipts]),
    }


def _subject(inquiry: Inquiry) -> str:
    *rest, last = (str(n) for n, each in enumerate(inquiry.action.attempts, 1) if each in inquiry.attempts)
    named = f"attempts {', '.join(rest)} and {last}" if rest else f"attempt {last}"
    return f"checking for a late effect of {named}" if inquiry.purpose == Purpose.RECOUNT else named


def first_time(inquiry: Inquiry, settle: timedelta) -> datetime:
    now = inquiry.action.run.now
    wait_for = quiet_at(inquiry.action, inquiry.awaited, settle) if inquiry.purpose == Purpose.RECOUNT else None
    return latest(now, wait_for) or now


def next_time(purpose: Purpose, question: Question, evidence: Evidence, tries: int, jitter: float) -> datetime | None:
    """When to ask again after `tries` answers, or None if that cannot help. `jitter` is from 0 to 1."""
    checked = purpose != Purpose.SETTLE and question.is_quiet and evidence.answer != Finding.PENDING
    if not evidence.error and (evidence.final or checked):
        return None
    time = question.now + back_off(tries, LONGEST_PAUSE if evidence.fault else LONGEST_DELAY, jitter)
    if question.quiet_at and question.now < question.quiet_at < time and not evidence.error:
        time = question.quiet_at
    return max(time, question.now + min(timedelta(seconds=evidence.retry_after or 0), LONGEST_DELAY))
