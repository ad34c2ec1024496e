"""What a recovery log says of one run. It holds no conversation text, and arguments only if they are asked for."""

from datetime import datetime

from recovery.domain.actions import Action
from recovery.domain.approvals import Approval
from recovery.domain.assessment import Assessment
from recovery.domain.attempts import Attempt
from recovery.domain.records import Own, Record
from recovery.domain.report import verdict_report, why_it_stopped
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject

_CHECKPOINT_FIELDS = ("checkpoint", "completed_steps", "evidence", "artifacts", "permissions", "expires_at", "state")
# A look-up's summary and differences quote arguments.
_CONTENT = ("arguments", "result", "summary", "differences")


def run_story(assessment: Assessment, *, with_arguments: bool) -> JsonObject:
    run, saved = assessment.run, assessment.run.checkpoint
    _, usage = run.facts.limits_and_usage()
    return {
        "run": run.name,
        "parent": run.facts.parent,
        "owner": run.owner,
        "objective": saved.objective(run.policy) if saved else run.policy.objective,
        "why_it_stopped": why_it_stopped(run),
        "workflow_version": saved.version if saved else None,
        "checkpoint": saved and {field: saved.get(field) for field in _CHECKPOINT_FIELDS},
        **verdict_report(assessment),
        "grants": [{"status": grant.status.value, **_told(grant.issued, with_arguments)} for grant in run.grants],
        "actions": [_action(action, with_arguments) for action in assessment.actions.values()],
        "usage": {name: float(amount) for name, amount in usage.items()},
        "completed": run.facts.completed and _told(run.facts.completed, with_arguments=False),
    }


def _action(action: Action, with_arguments: bool) -> JsonObject:
    return {
        "action": action.key,
        "tool": action.plan.tool,
        **({"arguments": action.plan.arguments} if with_arguments else {}),
        "arguments_digest": action.plan.arguments_digest,
        "outcome": action.outcome.value,
        "flags": sorted(action.flags),
        "on_a_persons_word": action.on_a_persons_word or any(_on_a_word(attempt) for attempt in action.attempts),
        "attempts": [_attempt(attempt, with_arguments) for attempt in action.attempts],
        "lookups": [_told(record, with_arguments) for record in action.rulings_of(Own.LOOKED_UP)],
        "dispositions": [_told(record, with_arguments) for record in action.rulings_of(Own.DISPOSED)],
        "approvals": [_approval(approval) for approval in action.approvals],
    }


def _on_a_word(attempt: Attempt) -> bool:
    return attempt.disposition is not None and not (attempt.reported or attempt.lookups or attempt.ruled_out)


def _attempt(attempt: Attempt, with_arguments: bool) -> JsonObject:
    # In a framework's files the tool's whole result stands as its receipt.
    shown = [each for each in attempt.receipts if with_arguments or each.record.epoch or each.source != "worker"]
    return {
        "attempt": attempt.id,
        "run": attempt.run.name,
        "epoch": attempt.epoch or None,
        "sent_at": _time(attempt.at if attempt.timed else None),
        "stamp": attempt.stamp,
        "state": attempt.state,
        "receipts": [
            {"source": each.source.value, "digest": each.digest, **({"receipt": each.value} if each in shown else {})}
            for each in attempt.receipts
        ],
    }


def _approval(approval: Approval) -> JsonObject:
    answers = {"granted": approval.grant, "denied": approval.denial, "revoked": approval.revocation}
    return {
        "approval": approval.id,
        "status": approval.status.value,
        "requested_at": _time(approval.request.at if approval.request else None),
        "renews": approval.renews,
        "arguments_digest": approval.covers and approval.covers.arguments_digest,
        "spent_by": approval.spent_by,
        **{
            name: {"by": record["by"], "at": _time(record.at), "in_the_console": record.origin == "console"}
            for name, record in answers.items()
            if record
        },
    }


def _told(record: Record, with_arguments: bool) -> JsonObject:
    body = {name: value for name, value in record.body.items() if with_arguments or name not in _CONTENT}
    return {"at": _time(record.at), "record": record.digest, **body}


def _time(time: datetime | None) -> str | None:
    return format_time(time) if time else None
