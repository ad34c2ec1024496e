"""The population that auditors sample from: whatever happened at a destination, or may have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from recovery.domain.actions import Action, Outcome
from recovery.domain.attempts import Attempt, Disposition
from recovery.domain.logs.actions import receipts_of
from recovery.domain.logs.content import receipt_shown
from recovery.domain.logs.lineage import Lineage
from recovery.domain.receipts import Receipt, Source, distinct, mentions
from recovery.domain.records import Own
from recovery.domain.values import Json, as_text


@dataclass(frozen=True)
class Effect:
    action: Action
    attempt: Attempt | None  # None where a step is claimed, and nothing shows that its action was sent.
    receipt: Receipt | None = None
    found: Json = None  # The id of a further effect that only the destination shows.
    approved_by: str | None = None

    @property
    def at(self) -> datetime:
        return self.attempt.at if self.attempt else self.action.planned.at

    @property
    def run(self) -> str:
        return (self.attempt or self.action).run.name

    @property
    def status(self) -> str:
        if self.attempt and self.attempt.said == Disposition.UNDONE:
            return "undone"
        return "happened" if self.receipt or self.found else "unknown"

    def receipt_shown(self, *, with_arguments: bool) -> Json:
        return receipt_shown(self.receipt, with_arguments=with_arguments) if self.receipt else self.found


def effects_of(lineage: Lineage) -> Iterator[Effect]:
    """Runs that share a key see each other's attempts. An effect belongs to the lineage that sent it."""
    approvals = (each for one in lineage.assessments for action in one.actions.values() for each in action.approvals)
    approvers = {each.spent_by: each.grant["by"] for each in approvals if each.spent_by and each.grant}
    for action in (each for each in lineage.actions if not each.read_only):
        for effect in _effects(action):
            if not effect.attempt:
                yield effect
            elif effect.attempt.run.root == action.run.root:
                yield replace(effect, approved_by=approvers.get(effect.attempt.id))


def _effects(action: Action) -> list[Effect]:
    """One for each different receipt, so that a duplicate counts twice and a deduplicated retry once."""
    senders = {id(receipt): (receipt, attempt) for attempt in action.attempts for receipt in receipts_of(attempt)}
    receipts = distinct(receipt for receipt, _ in senders.values())
    effects = [Effect(action, senders[id(receipt)][1], receipt) for receipt in receipts]
    counted = (each for each in action.rulings_of(Own.LOOKED_UP) if action.effects_by(each) > max(len(receipts), 1))
    newest = {tuple(each["attempts"]): each.get("receipts") or [] for each in counted if action.attempts}
    for found in dict.fromkeys(id for ids in newest.values() for id in ids):
        if not any(mentions(receipt.value, as_text(found)) for receipt in receipts):
            effects.append(Effect(action, action.attempts[-1], found=found))
    effects += [Effect(action, a) for a in action.attempts if a.said == Disposition.UNDONE and not receipts_of(a)]
    if effects:
        return effects
    if action.open_attempts:
        return [Effect(action, action.open_attempts[0])]
    return [Effect(action, None)] if action.outcome == Outcome.UNKNOWN else []


def source_of(effect: Effect) -> str | None:
    """Whose word its receipt is."""
    return effect.receipt.source.value if effect.receipt else Source.LOOKUP.value if effect.found else None
