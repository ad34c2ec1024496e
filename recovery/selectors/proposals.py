"""Risky decisions that wait for a second person."""

from collections.abc import Iterable

from recovery.domain.assessment import Assessment
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import evidence_basis, option
from recovery.domain.errors import Refused
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.records import Record
from recovery.domain.values import digest
from recovery.models import Actor, Proposal
from recovery.selectors.policy import CurrentPolicy


def basis_of(proposal: Proposal, assessment: Assessment, records: Iterable[Record]) -> str | None:
    """The evidence on its subject as it is now. The proposal can be seconded while this equals its own basis."""
    if proposal.kind == Proposal.Kind.DISPOSE:
        action = assessment.actions.get(proposal.subject)
        return evidence_basis(action) if action else None
    facts = assessment.run.facts
    damage = next((each for each in damage_of(facts) if each.id == proposal.subject), None)
    return digest([record.digest for record in rivals_at(damage, facts, records)]) if damage else None


def why_not_second(
    actor: Actor, proposal: Proposal, assessment: Assessment, records: Iterable[Record], policy: CurrentPolicy
) -> Refused | None:
    if proposal.maker_id == actor.user_id:
        return Refused("same_person", "You made this decision, so someone else must second it.")
    if proposal.basis != basis_of(proposal, assessment, records):
        return Refused(
            "stale", "The evidence has moved since this was proposed. Decline it, so that it is decided anew."
        )
    if proposal.kind != Proposal.Kind.DISPOSE:
        return None
    # The worker may have woken, or policy may have lengthened the wait, with no new evidence on the action.
    action, body = assessment.actions[proposal.subject], proposal.body
    settle = policy.settle(proposal.run.workflow, action.plan.tool)
    return option(action, Disposition(body["disposition"]), settle, again=bool(body["again"])).refusal
