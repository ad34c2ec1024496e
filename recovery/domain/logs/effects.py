"""The population that auditors sample from: whatever happened at a destination, or may have."""

from collections.abc import Iterable, Iterator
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
    effects += _only_found(action, receipts)
    effects += [Effect(action, a) for a in action.attempts if a.said == Disposition.UNDONE and not receipts_of(a)]
    if effects:
        return effects
    if action.open_attempts:
        return [Effect(action, action.open_attempts[0])]
    return [Effect(action, None)] if action.outcome == Outcome.UNKNOWN else []


def _only_found(action: Action, receipts: list[Receipt]) -> Iterable[Effect]:
    """The further effects that look-ups have counted, each under the attempt that is likeliest to have made it."""
    newest: dict[Attempt, list[Effect]] = {}
    for answer in (each for each in action.rulings_of(Own.LOOKED_UP) if each.get("effects") and action.attempts):
        seen = action.seen_by(answer)
        further = answer["effects"] - len(distinct(receipt for each in seen for receipt in receipts_of(each)))
        if further > 0 and further + len(receipts) > 1:
            sender = next((each for each in seen if each.presumed_absent), (seen or action.attempts)[-1])
            ids = (id for id in answer["receipts"] if not any(mentions(each.value, as_text(id)) for each in receipts))
            newest[sender] = [Effect(action, sender, found=id) for id in ids]
    return {effect.found: effect for effects in newest.values() for effect in effects}.values()


def source_of(effect: Effect) -> str | None:
    """Whose word its receipt is."""
    return effect.receipt.source.value if effect.receipt else Source.LOOKUP.value if effect.found else None
