"""A run's records in order, each under the epoch in which it happened."""

from dataclasses import dataclass
from datetime import datetime

from recovery.domain.records import Record
from recovery.domain.values import as_text
from recovery.selectors.runs import RunView

# Fields that say what a record is about, and hold neither arguments nor results.
_TELLING = (
    *("tool", "action", "step", "checkpoint", "disposition", "answer", "flag", "check", "damage", "kind"),
    *("framework", "name", "component", "state", "sandbox", "guardrail", "reason", "probe"),
)


@dataclass
class Event:
    record: Record
    epoch: int
    late: bool
    count: int = 1  # A row of heartbeats is one event, at the time of the last.

    @property
    def at(self) -> datetime:
        """In a template, `record.at` would find a snapshot's own field of that name first."""
        return self.record.at

    @property
    def about(self) -> list[str]:
        if self.record.type.startswith("x."):
            return []
        values = (self.record.get(name) for name in _TELLING)
        return [as_text(value) for value in values if value and not isinstance(value, dict | list)]


def events(view: RunView) -> list[Event]:
    facts, epoch = view.assessment.run.facts, 0
    found: list[Event] = []
    for record in view.records:
        epoch = record.epoch or epoch
        event = Event(record, epoch, facts.is_late(record))
        if found and record.type == found[-1].record.type == "heartbeat" and epoch == found[-1].epoch:
            event.count += found.pop().count
        found.append(event)
    return found
