"""The recovery log as one document. Its fields come in the order in which an auditor asks."""

from collections.abc import Iterator

from recovery.domain.logs import recoveries
from recovery.domain.logs.actions import action_told, approvals
from recovery.domain.logs.content import references, time_of, without_prose
from recovery.domain.logs.cost import cost
from recovery.domain.logs.decisions import decisions, marks
from recovery.domain.logs.lineage import Lineage
from recovery.domain.quotes import reason_shown
from recovery.domain.report import why_it_stopped
from recovery.domain.runs import Run
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import JsonObject

LOG_FORMAT = 1


def log_document(lineage: Lineage, *, with_arguments: bool) -> JsonObject:
    first = lineage.runs[0]
    return {
        "format": LOG_FORMAT,
        "workflow": first.facts.workflow,
        "original_run": first.name,
        "as_of": time_of(first.now),
        "with_arguments": with_arguments,
        "drill": is_trial(first.facts.workflow),
        "erased": [{"run": name, "at": time_of(at)} for name, at in lineage.erased.items()],
        "marks": list(marks(lineage)),
        "origin": _origin(lineage, first),
        "why_it_stopped": [
            {"run": run.name, "reasons": reason_shown(why_it_stopped(run), with_arguments)} for run in lineage.runs
        ],
        "checkpoints": list(recoveries.checkpoints(lineage)),
        "resume_tests": list(recoveries.resume_tests(lineage, with_arguments=with_arguments)),
        "sandboxes": list(recoveries.sandboxes(lineage)),
        "permissions": list(recoveries.permissions(lineage)),
        "actions": [action_told(action, with_arguments=with_arguments) for action in lineage.actions],
        "approvals": list(approvals(lineage)),
        "decisions": list(decisions(lineage.entries, with_digests=with_arguments)),
        "results": list(_results(lineage, with_arguments)),
        "cost": cost(lineage),
    }


def _origin(lineage: Lineage, first: Run) -> JsonObject:
    """The objective is the first on record: a later checkpoint may have drifted from it."""
    saved = (each for run in lineage.runs for each in lineage.of_type(run, "checkpoint"))
    stated = list(dict.fromkeys(filter(None, (each.get("objective", "").strip() for each in saved))))
    return {
        "run": first.name,
        "objective": stated[0] if stated else first.policy.objective,
        "objective_from_policy": not stated and bool(first.policy.objective),
        "later_objectives": stated[1:],
        "owner": first.owner,
        "started_at": time_of(first.facts.started.at if first.facts.started else None),
        "unseen_parent": first.facts.parent,
        "successors": [{"run": run.name, "replaces": run.facts.parent} for run in lineage.runs[1:]],
    }


def _results(lineage: Lineage, with_arguments: bool) -> Iterator[JsonObject]:
    """One for each run that nothing replaced, which is nearly always one in all."""
    for assessment in [each for each in lineage.assessments if not each.run.successors] or lineage.assessments[-1:]:
        run, completed, accepted = assessment.run, assessment.run.facts.completed, assessment.run.facts.accepted
        result = completed.get("result") if completed else None
        stated = references(accepted.get("inputs")) if accepted else []
        relied_on = references(run.checkpoint.get("evidence")) if run.checkpoint else []
        made = references(accepted.get("artifacts")) if accepted else []
        yield {
            "run": run.name,
            "state": assessment.verdict.state.value,
            "reason": run.ending and run.ending.reason,
            "blocked_by": [] if run.ending or run.alive else [check.name for check in assessment.verdict.blockers],
            "accepted_at": time_of(accepted.at if accepted else None),
            "completed_at": time_of(completed.at if completed else None),
            "has_result": result is not None,
            **({"result": without_prose(result)} if with_arguments and result is not None else {}),
            "artifacts": made or (references(run.checkpoint.get("artifacts")) if run.checkpoint else []),
            "inputs": stated or relied_on,
            "inputs_from": "output" if stated else "checkpoint" if relied_on else None,
        }
