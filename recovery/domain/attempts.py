"""An attempt: one sending of an action, and all that workers, look-ups and people have said of it."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum

from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Record
from recovery.domain.runs import Run
from recovery.domain.times import latest, parse_time
from recovery.domain.values import Json

# Stands for the sending that a claimed step implies and no record shows.
UNRECORDED = "unrecorded"

Signature = tuple[str, str]
Order = tuple[datetime, int, int, int, str]


class Disposition(StrEnum):
    HAPPENED = "happened"
    DID_NOT_HAPPEN = "did_not_happen"
    SKIP = "skip"
    UNDONE = "undone"


@dataclass(frozen=True)
class Plan:
    """What an action is, as of some record."""

    tool: str = ""
    arguments: Json = None
    arguments_digest: str = ""
    step: str | None = None
    call_id: str | None = None
    stamp: str | None = None
    lookup: Json = None
    plain_step: bool = False

    @property
    def signature(self) -> Signature:
        """Wherever arguments are compared, so is the tool."""
        return self.tool, self.arguments_digest

    def after(self, record: Record) -> "Plan":
        given = record.body.keys() & {"tool", "arguments", "step", "call_id", "stamp", "lookup"}
        return replace(
            self,
            **{name: record[name] for name in given},
            arguments_digest=record.arguments_digest or self.arguments_digest,
            plain_step=not record.epoch and record.get("plain_step", False),
        )


@dataclass(eq=False)
class Attempt:
    id: str
    run: Run
    record: Record
    plan: Plan
    at: datetime
    order: Order
    permit: Record | None = None
    unapproved: bool = False
    reported: list[Receipt] = field(default_factory=list)
    doubts: list[Record] = field(default_factory=list)
    denials: list[Record] = field(default_factory=list)  # `action.failed` and `action.not_sent`.
    lookups: list[Record] = field(default_factory=list)  # Those that settled something.
    disposition: Record | None = None

    @property
    def epoch(self) -> int:
        return self.record.epoch

    @property
    def timed(self) -> bool:
        """False where a framework's files do not say when it was sent."""
        return bool(self.epoch or self.record.get("timed", True))

    @property
    def stamp(self) -> str | None:
        return self.permit["stamp"] if self.permit else self.plan.stamp

    @property
    def said(self) -> Disposition | None:
        return Disposition(self.disposition["disposition"]) if self.disposition else None

    @property
    def found(self) -> list[Receipt]:
        return [Receipt(Source.LOOKUP, record) for record in self.lookups if record["answer"] == "found"]

    @property
    def typed(self) -> Receipt | None:
        return (
            Receipt(Source.PERSON, self.disposition) if self.disposition and self.disposition.get("receipt") else None
        )

    @property
    def to_redo(self) -> bool:
        """It happened and was undone, and a person wants the action done afresh."""
        return self.disposition is not None and self.said == Disposition.UNDONE and self.disposition.get("again", False)

    @property
    def receipts(self) -> list[Receipt]:
        """Those that stand. A look-up never overrides a person."""
        if not (self.disposition or self.lookups):
            return self.reported
        if self.to_redo:
            return []
        if typed := self.typed:
            return [*self.reported, typed, *(found for found in self.found if found.matches(typed))]
        return [*self.reported, *(self.found if self.said in (None, Disposition.UNDONE) else [])]

    @property
    def refused(self) -> bool:
        return self._worker_said("action.failed")

    @property
    def not_applied(self) -> bool:
        absent = self.said in (None, Disposition.SKIP) and any(record["answer"] == "absent" for record in self.lookups)
        return absent or self.to_redo or self.said == Disposition.DID_NOT_HAPPEN or self._worker_said("action.not_sent")

    @property
    def presumed_absent(self) -> bool:
        """Not applied by a look-up or a person's word, neither of which stops a frozen sender."""
        return self.not_applied and not (self.receipts or self.to_redo or self._worker_said("action.not_sent"))

    @property
    def ruled_out(self) -> bool:
        """Whether the worker or a look-up shows that it had no effect, whatever a person has said."""
        absent = any(record["answer"] == "absent" for record in self.lookups)
        return (absent or self.refused or self._worker_said("action.not_sent")) and not (self.reported or self.found)

    @property
    def overdue_doubts(self) -> list[Record]:
        """Those reported after its time was up. Its sender may have frozen, and sent it only then."""
        return [doubt for doubt in self.doubts if doubt.at > self.at + self.run.policy.action_timeout]

    def outdates(self, lookup: Record) -> bool:
        """`absent` took the sender to be done, which a later report of a doubt disproves."""
        return lookup["answer"] == "absent" and any(doubt.at > lookup.at for doubt in self.doubts)

    def _worker_said(self, type: str) -> bool:
        # After a timeout, a refusal may be that of a library's own retry, and says nothing of the first request.
        return not self.doubts and any(record.type == type for record in self.denials)

    @property
    def open(self) -> bool:
        return not (self.receipts or self.refused or self.not_applied or self.said == Disposition.UNDONE)

    @property
    def state(self) -> str:
        table = (
            ("undone", self.said == Disposition.UNDONE),
            ("has_receipt", self.receipts),
            ("not_applied", self.not_applied),
            ("refused", self.refused),
        )
        return next((state for state, holds in table if holds), "open")

    @property
    def may_have_acted(self) -> bool:
        return self.open or bool(self.receipts)

    @property
    def sender_trying(self) -> bool:
        return self.run.alive and self.epoch == self.run.facts.highest_epoch and not self.doubts

    @property
    def in_flight_until(self) -> datetime | None:
        deadline = self.at + self.run.policy.action_timeout
        return deadline if self.sender_trying and self.run.now < deadline else None

    def quiet_at(self, settle: timedelta, sent_by: datetime | None = None) -> datetime | None:
        """When it can no longer land. None while its sender may still be trying.

        `sent_by` is a person's word on when it was sent at the latest, where the files give no time.
        """
        if self.sender_trying:
            return None
        start = sent_by if sent_by and not self.timed else self.at
        send_by = parse_time(self.permit["send_by"]) if self.permit else None
        epoch = self.run.facts.epochs.get(self.epoch)
        last_try = self.doubts[-1].at if self.doubts else (epoch.last_sign if epoch and self.open else None)
        return max(start, latest(send_by, last_try) or start) + self.run.policy.action_timeout + settle

    def follows(self, other: "Attempt") -> bool:
        if self.run is other.run and self.epoch == other.epoch:
            return self.record.position > other.record.position
        if self.run is not other.run and (other.run in self.run.ancestry) != (self.run in other.run.ancestry):
            return other.run in self.run.ancestry
        return self.order > other.order
