"""At which of a drill's boundaries a real run stopped, as far as its records say."""

from collections.abc import Sequence
from dataclasses import dataclass

from recovery.domain.actions import Action, Outcome
from recovery.domain.assessment import Assessment
from recovery.domain.drills.report import BOUNDARY_WORDS, BoundaryKind
from recovery.domain.records import Record

_KINDS = {
    "action.planned": BoundaryKind.BEFORE_PERMIT,
    "action.not_sent": BoundaryKind.BEFORE_SEND,
    "action.completed": BoundaryKind.AFTER_RECEIPT,
    "approval.requested": BoundaryKind.AWAITING_APPROVAL,
}


@dataclass(frozen=True)
class Place:
    kind: BoundaryKind
    tool: str = ""

    @property
    def words(self) -> str:
        return BOUNDARY_WORDS[self.kind] + (f" ({self.tool})" if self.tool else "")


def stopping_places(assessment: Assessment, records: Sequence[Record]) -> list[Place]:
    """`records` are oldest first. While an outcome is unknown, the run may be on either side of the effect."""
    if assessment.run.facts.accepted:
        return [Place(BoundaryKind.AFTER_ACCEPT)]
    actions = assessment.actions
    if doubts := [each for each in actions.values() if each.outcome == Outcome.UNKNOWN]:
        return list(dict.fromkeys(place for action in doubts for place in _around_the_effect(action)))
    places: list[Place] = []
    saved: dict[str, object] = {}
    for record in records:
        if record.type == "checkpoint":
            for field, kind in (("evidence", BoundaryKind.AFTER_READ), ("artifacts", BoundaryKind.AFTER_ARTIFACT)):
                if record.get(field) and record[field] != saved.get(field):
                    places, saved[field] = [Place(kind)], record[field]
        elif action := actions.get(record.action):
            places = _after(record, action) or places
    waiting = [Place(BoundaryKind.AWAITING_APPROVAL, each.plan.tool) for each in actions.values() if each.request]
    return list(dict.fromkeys(waiting)) or places


def _after(record: Record, action: Action) -> list[Place]:
    if action.read_only:
        return [Place(BoundaryKind.AFTER_READ)] if record.type == "action.completed" else []
    if record.type == "action.dispatched":
        return _around_the_effect(action) if action.attempts else [Place(BoundaryKind.BEFORE_PERMIT, action.plan.tool)]
    return [Place(_KINDS[record.type], action.plan.tool)] if record.type in _KINDS else []


def _around_the_effect(action: Action) -> list[Place]:
    after, before = (Place(kind, action.plan.tool) for kind in (BoundaryKind.AFTER_EFFECT, BoundaryKind.BEFORE_SEND))
    if action.receipts:
        return [after]
    return [after, before] if action.open_attempts or action.outcome == Outcome.UNKNOWN else [before]
