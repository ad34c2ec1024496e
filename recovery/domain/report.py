"""An assessment as plain data, and the one next step: what `check`, `runs`, the pages and the API all say."""

from itertools import islice

from recovery.domain.actions import Action, Outcome
from recovery.domain.approvals import Approval
from recovery.domain.assessment import Assessment, is_doubt
from recovery.domain.checks import Result
from recovery.domain.grants import GrantStatus
from recovery.domain.records import Own
from recovery.domain.runs import Run, State
from recovery.domain.snapshots import tips
from recovery.domain.times import show_time
from recovery.domain.values import Json, JsonObject, as_text

SUMMARY_LENGTH = 160

_REMEDIES = {
    "worker": "Wait for the worker, or stop the run.",
    "history": "Import the missing records, or repair the history.",
    "objective": "Abandon the run.",
    "limits": "Start a new run, or abandon this one.",
    "version": "List the version in policy, or start a new run.",
    "authority": "Correct the permissions in policy or in the sandbox, or abandon the run.",
    "next_action": "Enable the tool in policy, or skip the action.",
    "checkpoint": "Refresh the run, or start a new one.",
    "evidence": "Refresh the run, so that it reads its inputs again.",
    "workspace": "Restore the files, or refresh the run.",
    "approvals": "Ask an approver to grant or deny the waiting action.",
}


def run_report(assessment: Assessment) -> JsonObject:
    run, verdict, actions = assessment.run, assessment.verdict, assessment.actions.values()
    return {
        "workflow": run.facts.workflow,
        "run": run.name,
        **verdict_report(assessment),
        "needs_a_person": assessment.needs_a_person,
        "next_step": next_step(assessment),
        "actions": [action_report(action) for action in actions],
        "approvals": [approval_report(approval) for action in actions for approval in action.approvals],
        "completed_steps": verdict.verified_steps,
        "permissions": verdict.permissions,
        "notes": [note for seen in tips(run.facts.snapshots) for note in seen.snapshot.notes],
    }


def verdict_report(assessment: Assessment) -> JsonObject:
    verdict = assessment.verdict
    checks = {name: {"result": check.result.value, "reasons": check.reasons} for name, check in verdict.checks.items()}
    return {"state": verdict.state.value, "verdict": verdict.word, "checks": checks}


def why_it_stopped(run: Run) -> list[str]:
    """One line for each interruption on record."""
    facts, lines = run.facts, []
    for number, epoch in sorted(facts.epochs.items()):
        if facts.stopped and facts.stopped.epoch == number:
            lines.append(f"the worker of epoch {number} stopped: {facts.stopped['reason']}")
        elif epoch.last_sign and (number < facts.highest_epoch or not (run.alive or facts.completed)):
            how = "stopped" if epoch.stopped_at else "was last heard"
            lines.append(f"the worker of epoch {number} {how} at {show_time(epoch.last_sign)}")
    for snapshot in (seen.snapshot for seen in facts.snapshots if seen.snapshot.status != "completed"):
        where = f" at step {snapshot.next_step}" if snapshot.next_step else ""
        lines.append(snapshot.reason or f"its {snapshot.framework} files break off{where}")
    lines += [f"{fence['by']} stopped it: {fence['reason']}" for fence in facts.own_of(Own.FENCED)]
    return list(dict.fromkeys(lines))


def action_report(action: Action) -> JsonObject:
    return {
        "action": action.key,
        "tool": action.plan.tool,
        "call_id": action.plan.call_id,
        "arguments": {} if action.plan.arguments is None else action.plan.arguments,
        "outcome": action.outcome.value,
        "flags": sorted(action.flags),
    }


def argument_summary(arguments: Json) -> str:
    """Enough of the arguments, on one line, to tell an action from its neighbours in a list."""
    named = arguments if isinstance(arguments, dict) else {"": arguments or ""}
    text = ", ".join(f"{name} {as_text(value)[:SUMMARY_LENGTH]}".strip() for name, value in islice(named.items(), 8))
    line = "".join(each if each.isprintable() else " " for each in text[: SUMMARY_LENGTH + 1])
    return line if len(line) <= SUMMARY_LENGTH else line[: SUMMARY_LENGTH - 1] + "…"


def approval_report(approval: Approval) -> JsonObject:
    return {"approval": approval.id, "action": approval.action, "status": approval.status.value}


def run_warnings(assessment: Assessment) -> list[str]:
    facts = assessment.run.facts
    if not facts.future_until:
        return []
    return [f"{facts.workflow} {facts.run}: some records are dated more than five minutes ahead; check that clock"]


def next_step(assessment: Assessment) -> str:
    run, verdict = assessment.run, assessment.verdict
    doubts = [action for action in assessment.actions.values() if is_doubt(action)]
    if unknown := next((action for action in doubts if action.outcome == Outcome.UNKNOWN), None):
        return f"Find out whether {unknown.plan.tool or unknown.key} took effect. Until then, do not run it again."
    if doubts:
        return f"Look into the flag on {doubts[0].plan.tool or doubts[0].key}, then acknowledge it."
    if verdict.state == State.RESUMING and run.grant:
        handed_off = run.grant.status == GrantStatus.HANDED_OFF
        return "Apply the decision file, then import the run's files again." if handed_off else "Claim the grant."
    if verdict.state == State.UNRECOVERABLE:
        return "Start a new run, or abandon this one."
    if run.ending or verdict.state == State.RUNNING:
        return "Nothing to do."
    if verdict.ready:
        return "Resume the run."
    if not run.checkpoint and not run.alive:
        return "Start a new run, or abandon this one."
    failed = {check.name for check in verdict.blockers if check.result == Result.FAIL} - {"worker"}
    fallback = _REMEDIES["worker"] if run.alive else "Check what is unknown, and attest it."
    return next((remedy for name, remedy in _REMEDIES.items() if name in failed), fallback)
