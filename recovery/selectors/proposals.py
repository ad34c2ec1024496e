"""Risky decisions that wait for a second person."""

from collections.abc import Iterable

from recovery.domain.assessment import Assessment
from recovery.domain.dispositions import evidence_basis
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.records import Record
from recovery.domain.values import digest
from recovery.models import Proposal


def basis_of(proposal: Proposal, assessment: Assessment, records: Iterable[Record]) -> str | None:
    """The evidence on its subject as it is now. The proposal can be seconded while this equals its own basis."""
    if proposal.kind == Proposal.Kind.DISPOSE:
        action = assessment.actions.get(proposal.subject)
        return evidence_basis(action) if action else None
    facts = assessment.run.facts
    damage = next((each for each in damage_of(facts) if each.id == proposal.subject), None)
    return digest([record.digest for record in rivals_at(damage, facts, records)]) if damage else None
