"""An action as its approver sees it."""

from django.http import QueryDict

from recovery import models
from recovery.domain.approvals import Status, latest_approval
from recovery.domain.approving import changes_since, open_to_approver, why_not_answer, why_not_grant
from recovery.models import Actor, Role
from recovery.selectors import pages
from recovery.selectors.runs import RunView
from recovery.web.http import Context
from recovery.web.panes.action import about, action_in
from recovery.web.panes.probes import probes


def pane(actor: Actor, row: models.Action, view: RunView, query: QueryDict) -> Context:
    action = action_in(view, row.key)
    run, waiting = action.run, open_to_approver(action)
    approval = waiting or action.granted or latest_approval(action.approvals)
    lapsed = waiting is not None and waiting.status != Status.PENDING
    return about(actor, action) | {
        "approval": approval,
        "lapsed": lapsed,
        "probes": probes(actor, view),
        "objective": run.checkpoint.objective(run.policy) if run.checkpoint else None,
        "changes": changes_since(action, approval) if approval else [],
        "policy_change": approval and pages.policy_change_since(view, approval.opened_at),
        "cannot_decide": actor.why_not_decide(Role.APPROVER, row.workflow),
        "cannot_answer": why_not_answer(action),
        "cannot_grant": why_not_grant(action, *actor.names, renew=lapsed),
        "own_run": run.is_owner(*actor.names),
    }
