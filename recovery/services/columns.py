"""What the derived tables' columns should hold, for one action or run."""

from itertools import islice
from typing import Any

import msgspec

from recovery.domain.actions import Action
from recovery.domain.assessment import Assessment, is_doubt
from recovery.domain.claims import offered_grant, resumes_itself
from recovery.domain.facts import RunFacts
from recovery.domain.probing import probe_times
from recovery.domain.receipts import ids_in
from recovery.domain.report import argument_summary
from recovery.domain.resume_test import next_change
from recovery.domain.terms import terms_basis
from recovery.domain.times import earliest, format_time
from recovery.domain.trial_policy import is_trial
from recovery.selectors.lineages import Lineages
from recovery.services.errands import inquiry_of

MAX_RECEIPT_IDS = 24


def action_values(action: Action, lineages: Lineages) -> dict[str, Any]:
    standing, due_at, policy = action.standing, action.due_at, lineages.policy
    inquiry = inquiry_of(action, policy)
    receipts = [each for a in action.attempts for each in (*a.receipts, *a.reported)]
    ids = dict.fromkeys(id for each in receipts if action.tool.destination for id in ids_in(each.value))
    return {
        "workflow": lineages.workflow,
        "tool": standing.tool,
        "call_id": action.plan.call_id or "",
        "step": standing.step or "",
        "title": action.title,
        "summary": argument_summary(action.plan.arguments),
        "outcome": standing.outcome.value,
        "flags": " ".join(standing.flags),
        "approval": standing.approval,
        "sent": standing.sent,
        "disputed": standing.disputed,
        "notable": standing.bears_on_the_verdict or due_at is not None,
        "in_doubt": _for_people(lineages) and is_doubt(action),
        "awaits_approver": _for_people(lineages) and action.request is not None,
        "since": action.since,
        "due_at": due_at,
        "approval_until": action.running_approval.deadline if action.running_approval else None,
        # A change of policy may have mended what stopped the last look-up.
        "lookup_basis": f"{inquiry.basis} {policy.revision(lineages.workflow)}" if inquiry else "",
        "terms_basis": terms_basis(action),
        "receipt_ids": "\n".join([action.tool.destination or "", *islice(ids, MAX_RECEIPT_IDS)]) if ids else "",
    }


def run_values(assessment: Assessment, lineages: Lineages) -> dict[str, Any]:
    run, name = assessment.run, assessment.run.name
    others = () if name in lineages.whole else lineages.stored_actions[name].values()
    action_times = [action.due_at for action in assessment.actions.values()]
    action_times += [row.due_at for row in others if row.key not in lineages.keys]
    saved, grant = run.checkpoint.at if run.checkpoint else None, offered_grant(assessment)
    return {
        "root": run.root,
        # A run with a framework's files is always read whole, so its facts are never needed.
        "facts": "" if run.facts.snapshots else _encode_facts(run.facts),
        "has_files": bool(run.facts.snapshots),
        "policy_revision": lineages.policy.revision(lineages.workflow),
        "state": assessment.state.value,
        "blockers": "lifecycle" if run.ending else " ".join(check.name for check in assessment.verdict.blockers),
        "grant": grant.id if grant else "",
        "resumes_itself": resumes_itself(assessment),
        "probe_times": {name: format_time(at) for name, at in probe_times(assessment).items()},
        "terms_basis": ascii(run.owner),
        "stuck": _for_people(lineages) and assessment.stuck,
        "since": run.last_sign or saved or lineages.rows[name].created_at,
        "due_at": earliest(next_change(run), *action_times),
    }


def _for_people(lineages: Lineages) -> bool:
    """A drill's runs enter no queue, and so no tally."""
    return not is_trial(lineages.workflow)


def _encode_facts(facts: RunFacts) -> str:
    """Sorted, so that the same facts give the same text whatever order the records came in."""
    return msgspec.json.encode(msgspec.to_builtins(facts, str_keys=True, order="sorted")).decode()
