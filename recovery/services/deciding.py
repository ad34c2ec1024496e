"""The frame of every decision on a run: lock, permission, version, change, audit row."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from recovery import models
from recovery.domain.actions import Action
from recovery.domain.assessment import Assessment
from recovery.domain.errors import Refused
from recovery.domain.journal_format import parse_record
from recovery.domain.records import Origin, Record
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject
from recovery.models import Actor, Role
from recovery.readers.redaction import mask_record
from recovery.services import audit
from recovery.services.reasons import kept_text, require_reason
from recovery.services.store import Store

CONFIRMATION = "I accept"


@dataclass
class Decision:
    actor: Actor
    store: Store
    name: str  # Of the run.
    assessment: Assessment
    detail: JsonObject  # For the audit row.
    records: list[Record] = field(default_factory=list)

    def action(self, key: str) -> Action:
        if key not in self.assessment.actions:
            raise Refused("not_found", "The run has no such action.")
        self.detail |= {"action": key, "tool": self.assessment.actions[key].plan.tool}
        return self.assessment.actions[key]

    def reason(self, text: str, *, required: bool = True) -> str:
        """The reason as it is stored."""
        if required:
            require_reason(text)
        self.detail["reason"] = reason = self.text(text, "reason")
        return reason

    def text(self, text: str, what: str) -> str:
        return kept_text(text, what, self.store.rules)

    def confirm_alone(self, confirmation: str) -> None:
        """Where policy lets one person do both, they confirm by typing, and the log says so."""
        require_confirmation(confirmation)
        self.detail["self_approved"] = True

    def write(self, type: str, body: JsonObject, *, run: str | None = None) -> None:
        self.records.append(self.store.own(run or self.name, type, {"by": self.actor.name, **body}))

    def reported(self, fields: JsonObject) -> Record:
        """A journal record that the console makes on the actor's word, masked as any other is."""
        envelope = {"workflow": self.store.workflow, "run": self.name, "at": format_time(self.store.now)}
        return replace(mask_record(parse_record({**envelope, **fields}), self.store.rules), origin=Origin.CONSOLE)

    def save(self) -> None:
        self.store.take(self.records)
        self.detail["records"] = [*self.detail.get("records", []), *(record.digest for record in self.records)]
        self.assessment = self.store.save()[self.name]
        self.records = []


def require_confirmation(typed: str) -> None:
    if typed.strip().casefold() != CONFIRMATION.casefold():
        raise Refused("unconfirmed", f'No second person checks this. To go on, type "{CONFIRMATION}".')


def refuse_if(refusal: Refused | None) -> None:
    if refusal:
        raise refusal


@contextmanager
def deciding(kind: str, actor: Actor, role: Role, run: models.Run, version: int) -> Iterator[Decision]:
    """`version` is the one that the actor saw."""
    detail: JsonObject = {"version": version}
    with audit.refusals_logged(kind, actor, detail, run=run):
        refuse_if(actor.why_not_decide(role, run.workflow))
        store = Store(run.workflow)
        store.include([run.name])
        if version != store.version(run.name):
            raise Refused("stale", "The run has changed since you saw it. Look at it again, then decide.")
        store.read_whole([run.name])
        decision = Decision(actor, store, run.name, store.assess()[run.name], detail)
        yield decision
        decision.save()
        audit.record(kind, actor, detail, run=run)
