"""One run's story, for the API and beside a downloaded recovery log.

Arguments appear only if they are asked for. So do their digests, against which a reader could test a guess.
"""

from recovery.domain.actions import Action
from recovery.domain.approvals import Approval
from recovery.domain.assessment import Assessment
from recovery.domain.attempts import Attempt
from recovery.domain.checkpoints import Checkpoint
from recovery.domain.logs.actions import rests_on_a_word
from recovery.domain.logs.content import receipt_shown, references, time_of
from recovery.domain.quotes import reason_shown
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Own, Record
from recovery.domain.report import verdict_report, why_it_stopped
from recovery.domain.values import JsonObject

_CHECKPOINT_FIELDS = ("checkpoint", "completed_steps", "evidence", "artifacts", "permissions", "expires_at", "state")
# A look-up's summary and differences quote arguments.
_CONTENT = ("arguments", "result", "summary", "differences")


def run_story(assessment: Assessment, *, with_arguments: bool, for_the_log: bool = False) -> JsonObject:
    run, saved, completed = assessment.run, assessment.run.checkpoint, assessment.run.facts.completed
    _, usage = run.facts.limits_and_usage()
    return {
        "run": run.name,
        "parent": run.facts.parent,
        "owner": run.owner,
        "objective": saved.objective(run.policy) if saved else run.policy.objective,
        "why_it_stopped": reason_shown(why_it_stopped(run), with_arguments),
        "workflow_version": saved.version if saved else None,
        "checkpoint": saved and _checkpoint(saved, for_the_log or not with_arguments),
        **reason_shown(verdict_report(assessment), with_arguments),
        "grants": [{"status": grant.status.value, **_told(grant.issued, with_arguments)} for grant in run.grants],
        "actions": [_action(action, with_arguments, for_the_log) for action in assessment.actions.values()],
        "usage": {name: float(amount) for name, amount in usage.items()},
        "completed": completed and {"at": time_of(completed.at), "record": completed.digest},
    }


def _checkpoint(saved: Checkpoint, only_names: bool) -> JsonObject:
    """A worker may put an input's content beside its name."""
    told = {field: saved.get(field) for field in _CHECKPOINT_FIELDS}
    return told | {name: references(told[name]) for name in ("evidence", "artifacts") if only_names and told[name]}


def _action(action: Action, with_arguments: bool, for_the_log: bool) -> JsonObject:
    return {
        "action": action.key,
        "tool": action.plan.tool,
        **({"arguments": action.plan.arguments} if with_arguments else {}),
        "arguments_digest": action.plan.arguments_digest if with_arguments else None,
        "outcome": action.outcome.value,
        "flags": sorted(action.flags),
        "on_a_persons_word": rests_on_a_word(action),
        "attempts": [_attempt(attempt, with_arguments, for_the_log) for attempt in action.attempts],
        "lookups": [_told(record, with_arguments) for record in action.rulings_of(Own.LOOKED_UP)],
        "dispositions": [_told(record, with_arguments) for record in action.rulings_of(Own.DISPOSED)],
        "approvals": [_approval(approval, with_arguments) for approval in action.approvals],
    }


def _attempt(attempt: Attempt, with_arguments: bool, for_the_log: bool) -> JsonObject:
    return {
        "attempt": attempt.id,
        "run": attempt.run.name,
        "epoch": attempt.epoch or None,
        "sent_at": time_of(attempt.at if attempt.timed else None),
        "stamp": attempt.stamp,
        "state": attempt.state,
        "receipts": [_receipt(each, with_arguments, for_the_log) for each in attempt.receipts],
    }


def _receipt(receipt: Receipt, with_arguments: bool, for_the_log: bool) -> JsonObject:
    # In a framework's files the tool's whole result stands as its receipt.
    shown = with_arguments or receipt.record.epoch or receipt.source != Source.WORKER
    value = receipt_shown(receipt, with_arguments=with_arguments) if for_the_log else receipt.value
    digest = receipt.digest if with_arguments else None
    return {"source": receipt.source.value, "digest": digest, **({"receipt": value} if shown else {})}


def _approval(approval: Approval, with_arguments: bool) -> JsonObject:
    answers = {"granted": approval.grant, "denied": approval.denial, "revoked": approval.revocation}
    return {
        "approval": approval.id,
        "status": approval.status.value,
        "requested_at": time_of(approval.request.at if approval.request else None),
        "renews": approval.renews,
        "arguments_digest": approval.covers.arguments_digest if approval.covers and with_arguments else None,
        "spent_by": approval.spent_by,
        **{
            name: {"by": record["by"], "at": time_of(record.at), "in_the_console": record.origin == "console"}
            for name, record in answers.items()
            if record
        },
    }


def _told(record: Record, with_arguments: bool) -> JsonObject:
    body = {name: value for name, value in record.body.items() if with_arguments or name not in _CONTENT}
    if body.get("conditions") and not with_arguments:
        body["conditions"] = {name: {"state": each.get("state")} for name, each in body["conditions"].items()}
    return {"at": time_of(record.at), "record": record.digest, **body}
