"""How a run got here, and what its next worker would be told."""

from itertools import pairwise

from recovery.domain.answers import Instruction
from recovery.domain.briefing import Briefing, brief, brief_successor
from recovery.domain.checkpoints import SEVEN_FIELDS
from recovery.domain.comparisons import checkpoint_differences, permissions_then_and_now, unverified_inputs
from recovery.domain.grants import GrantKind
from recovery.selectors.runs import RunView
from recovery.web.http import Context

MOST_COMPARED = 5
MOST_ANSWERS = 25
SHORT_RUN_RECORDS = 1000

_INSTRUCTIONS = {
    Instruction.USE_RESULT: ("completed", "Use result"),
    Instruction.DO: ("pending", "Do it"),
    Instruction.SKIPPED: ("skipped", "Skip it"),
    Instruction.REJECTED: ("rejected", "Rejected"),
    Instruction.WAIT: ("unknown", "Wait"),
}


def comparisons(view: RunView) -> Context:
    facts = view.assessment.run.facts
    records = (each for each in view.lineages.records[view.row.name].values() if each.type == "checkpoint")
    counted = (each for each in records if each.digest not in facts.discarded and not facts.is_late(each))
    saved = sorted(counted, key=lambda each: each.position)
    pairs = reversed(list(pairwise(saved[-MOST_COMPARED - 1 :])))
    return {
        "checkpoint_changes": [(old, new, checkpoint_differences(old.body, new.body)) for old, new in pairs],
        "open_fields": SEVEN_FIELDS,
        "permissions": permissions_then_and_now(view.assessment),
        "unverified_inputs": unverified_inputs(view.assessment.run),
    }


def told_on_resume(view: RunView) -> Context:
    return _told(brief(view.assessment, GrantKind.RESUME))


def told_on_new_run(view: RunView, *, asked: bool) -> Context | None:
    """It derives the whole lineage again, so for a long one a person has to ask."""
    records = [record for each in view.lineages.records.values() for record in each.values()]
    if len(records) > SHORT_RUN_RECORDS and not asked:
        return None
    return _told(brief_successor(view.assessment.run, records))


def _told(briefing: Briefing) -> Context:
    """What is still to be done comes before what is over."""
    answers = sorted(briefing.actions, key=lambda each: each.instruction == Instruction.USE_RESULT)
    return {
        "briefing": briefing,
        "answers": [(each, *_INSTRUCTIONS[each.instruction]) for each in answers[:MOST_ANSWERS]],
        "more": max(len(answers) - MOST_ANSWERS, 0),
    }
