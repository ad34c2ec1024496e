"""A run's records in order, each under the epoch in which it happened."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django.utils.functional import cached_property

from recovery.domain.assessment import is_doubt
from recovery.domain.quotes import stop_unquoted, unquoted
from recovery.domain.records import Own, Record
from recovery.domain.values import Json, as_text
from recovery.selectors.runs import RunView

# Fields that say what a record is about, and hold neither arguments nor results.
_TELLING = (
    *("tool", "action", "step", "checkpoint", "disposition", "answer", "flag", "check", "damage", "kind"),
    *("framework", "name", "component", "state", "sandbox", "guardrail", "reason", "probe"),
)
_PROBLEMS = {
    *("action.failed", "action.uncertain", "action.not_sent", "approval.denied", "approval.revoked", "run.stopped"),
    *("guardrail.tripped", "objective.withdrawn", Own.TORN, Own.FENCED, Own.GRANT_FAILED, Own.PROBE_FAILED),
    Own.RESTORED,
}


@dataclass
class Event:
    record: Record
    epoch: int
    late: bool
    in_question: bool = False  # It sent an action that is in doubt, or its position is in conflict.
    count: int = 1  # A row of heartbeats is one event, at the time of the last.

    @property
    def at(self) -> datetime:
        """In a template, `record.at` would find a snapshot's own field of that name first."""
        return self.record.at

    @property
    def by(self) -> Json:
        """A template takes long to find that a record lacks a field."""
        return self.record.get("by")

    @cached_property
    def local(self) -> datetime:
        with suppress(OverflowError):
            return timezone.localtime(self.at)
        return self.at

    @property
    def clock(self) -> str:
        return f"{self.local:%H:%M:%S}"

    @property
    def is_problem(self) -> bool:
        record = self.record
        if self.late or self.in_question or record.type in _PROBLEMS:
            return True
        match record.type:
            case "health.sample":
                return not record.get("healthy")
            case "checkpoint":
                return any(not each.get("resolved") for each in record.get("exceptions", []))
            case Own.LOOKED_UP:
                return bool(record.get("error")) or record["answer"] in ("conflict", "failed")
            case Own.PERMIT:
                return record.get("answer") in ("refused", "in_doubt")
        return False

    @property
    def about(self) -> list[str]:
        if self.record.type.startswith("x."):
            return []
        values = (self.record.get(name) for name in _TELLING)
        return [as_text(value) for value in values if value and not isinstance(value, dict | list)]

    @property
    def about_unquoted(self) -> list[str]:
        return [(stop_unquoted if self.record.type == "run.stopped" else unquoted)(each) for each in self.about]


def events(view: RunView) -> list[Event]:
    facts, epoch = view.assessment.run.facts, 0
    found: list[Event] = []
    doubts = {key for key, action in view.assessment.actions.items() if is_doubt(action)}
    for record in view.records:
        epoch = record.epoch or epoch
        doubted = record.type == "action.dispatched" and record.action in doubts
        event = Event(record, epoch, facts.is_late(record), doubted or (record.epoch, record.seq) in facts.conflicts)
        if found and record.type == found[-1].record.type == "heartbeat" and epoch == found[-1].epoch:
            event.count += found.pop().count
        found.append(event)
    return found
