"""A grant: the console's single-use, expiring leave for one worker to take up a run."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from recovery.domain.facts import RunFacts
from recovery.domain.records import Own, Record
from recovery.domain.times import parse_time


class GrantKind(StrEnum):
    RESUME = "resume"
    REFRESH = "refresh"
    NEW_RUN = "new_run"


class GrantStatus(StrEnum):
    WAITING = "waiting"
    CLAIMED = "claimed"
    HANDED_OFF = "handed_off"  # A person claimed it, and nothing has been seen of the run since.
    TAKEN_BACK = "taken_back"  # Stopped after the hand-off, so the decision file may or may not have been applied.
    FAILED = "failed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Grant:
    issued: Record
    status: GrantStatus
    claim: Record | None = None
    failure: Record | None = None

    @property
    def id(self) -> str:
        return str(self.issued["grant"])

    @property
    def kind(self) -> GrantKind:
        return GrantKind(self.issued["kind"])

    @property
    def expires_at(self) -> datetime:
        return parse_time(self.issued["expires_at"])

    @property
    def outstanding(self) -> bool:
        return self.status in (GrantStatus.WAITING, GrantStatus.HANDED_OFF)


def grants_of(facts: RunFacts, now: datetime) -> list[Grant]:
    """Oldest first. Only the last can be outstanding."""
    return [
        _grant(facts, issued, facts.own[index + 1 :], now)
        for index, issued in enumerate(facts.own)
        if issued.type == Own.GRANT_ISSUED
    ]


def _grant(facts: RunFacts, issued: Record, later: list[Record], now: datetime) -> Grant:
    answer = next((record for record in later if record.get("grant") == issued["grant"]), None)
    fenced = any(record.type in (Own.FENCED, Own.ABANDONED, Own.GRANT_ISSUED) for record in later)
    newest = facts.newest_snapshot
    moved = facts.highest_epoch > issued["epoch"] or (newest and newest.digest) != issued.get("snapshot")
    if answer and answer.type == Own.GRANT_FAILED:
        return Grant(issued, GrantStatus.FAILED, failure=answer)
    if answer and (moved or not answer.get("handed_off")):
        return Grant(issued, GrantStatus.CLAIMED, answer)
    if answer:
        return Grant(issued, GrantStatus.TAKEN_BACK if fenced else GrantStatus.HANDED_OFF, answer)
    if fenced or moved:
        return Grant(issued, GrantStatus.CANCELLED)
    return Grant(issued, GrantStatus.EXPIRED if now >= parse_time(issued["expires_at"]) else GrantStatus.WAITING)
