"""The briefing: all that whoever claims a grant is told."""

from collections.abc import Sequence
from decimal import Decimal

import msgspec

from recovery.domain.actions import NO_ARGUMENTS, Action, Outcome
from recovery.domain.answers import Answer, Instruction
from recovery.domain.assessment import Assessment, assess_workflow
from recovery.domain.grants import GrantKind
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Own, Record, own_record
from recovery.domain.runs import Run
from recovery.domain.values import ERASED, JsonObject

_INSTRUCTIONS = {
    Outcome.COMPLETED: (Instruction.USE_RESULT, ""),
    Outcome.SKIPPED: (Instruction.SKIPPED, "a person chose to skip it"),
    Outcome.COMPENSATED: (Instruction.SKIPPED, "it happened and was undone"),
    Outcome.REJECTED: (Instruction.REJECTED, "its approval was denied"),
    Outcome.FAILED: (Instruction.REJECTED, "the destination refused it"),
    Outcome.NOT_STARTED: (Instruction.DO, ""),
    Outcome.AWAITING_APPROVAL: (Instruction.WAIT, "it needs an approval"),
    Outcome.IN_FLIGHT: (Instruction.WAIT, "it is being sent"),
    Outcome.UNKNOWN: (Instruction.WAIT, "its outcome is unknown"),
}


class Briefing(msgspec.Struct, frozen=True):
    workflow: str
    run: str
    kind: GrantKind
    epoch: int
    checkpoint: JsonObject | None
    completed_steps: list[str]
    actions: list[Answer]
    permissions: list[str]
    limits: dict[str, float]  # What remains.
    parent: str | None = None


def brief(assessment: Assessment, kind: GrantKind) -> Briefing:
    run, verdict = assessment.run, assessment.verdict
    allowed, used = run.facts.limits_and_usage()
    answers = [answer_for(action) for action in assessment.actions.values()]
    return Briefing(
        run.facts.workflow,
        run.name,
        kind,
        run.facts.highest_epoch + 1,
        run.checkpoint.body if run.checkpoint and kind != GrantKind.NEW_RUN else None,
        verdict.verified_steps if kind != GrantKind.NEW_RUN else [],
        sorted(answers, key=lambda answer: not answer.first),
        granted_permissions(assessment, kind),
        {name: float(max(limit - used.get(name, Decimal()), Decimal())) for name, limit in allowed.items()},
        run.facts.parent,
    )


def bequest(run: Run) -> JsonObject:
    """What a successor's first record takes over from it."""
    return {"parent": run.name, "owner": run.owner, "limits": run.facts.opening.get("limits")}


def brief_successor(run: Run, records: Sequence[Record]) -> Briefing:
    """What a new run's worker would be told, if this run were replaced now. `records` are those of its lineage."""
    workflow, name = run.facts.workflow, f"{run.name}\0"  # No real run has such a name.
    number = max((record.number for record in records), default=0) + 1
    created = own_record(workflow, name, Own.CREATED, bequest(run), at=run.now, number=number)
    return brief(assess_workflow(workflow, [*records, created], run.policy, run.now)[name], GrantKind.NEW_RUN)


def granted_permissions(assessment: Assessment, kind: GrantKind) -> list[str]:
    """A resume gets what its remaining work needs, a new run today's policy, and a refresh nothing with an effect."""
    policy = assessment.run.policy
    if kind == GrantKind.RESUME:
        return assessment.verdict.permissions
    for_effects = {tool.permission for tool in policy.tools.values() if not tool.read_only}
    return sorted(set(policy.permissions or ()) - (for_effects if kind == GrantKind.REFRESH else set()))


def answer_for(action: Action) -> Answer:
    instruction, reason = _INSTRUCTIONS[action.outcome]
    if action.flags and instruction == Instruction.DO:
        instruction, reason = Instruction.WAIT, f"it is flagged {', '.join(sorted(action.flags))}"
    if instruction == Instruction.DO and action.plan.arguments == ERASED:
        instruction, reason = Instruction.WAIT, NO_ARGUMENTS
    receipt = _best_receipt(action) if instruction == Instruction.USE_RESULT else None
    return Answer(
        action.key,
        action.plan.tool,
        action.plan.call_id,
        instruction,
        action.plan.arguments,
        receipt=receipt.value if receipt else None,
        result=receipt.result if receipt and receipt.result_whole else None,
        result_whole=receipt.result_whole if receipt else True,
        approved=instruction == Instruction.DO and action.granted is not None,
        first=instruction == Instruction.DO and _behind_the_checkpoint(action),
        reason=reason,
    )


def _best_receipt(action: Action) -> Receipt:
    """One with a whole result; the worker's own before a person's, and a person's before a look-up's."""
    order = [Source.WORKER, Source.PERSON, Source.LOOKUP]
    return min(action.receipts, key=lambda r: (r.result is None or not r.result_whole, order.index(r.source)))


def _behind_the_checkpoint(action: Action) -> bool:
    saved = action.run.facts.checkpoint
    if not action.attempts or action.read_only or not saved:
        return False
    last = action.attempts[-1]
    before = last.run is action.run and bool(last.epoch) and last.record.position < saved.position
    upcoming = {saved.get("next_action", {}).get("step"), *(each["step"] for each in saved.get("pending_steps", []))}
    ahead = saved.get("next_action", {}).get("action") == action.key or action.plan.step in upcoming - {None}
    return action.claimed or (before and not ahead)
