"""A risky decision, as its second person sees it."""

from django.http import QueryDict

from recovery.domain.history import damage_of, rivals_at
from recovery.models import Actor, Proposal, Role
from recovery.selectors import pages
from recovery.selectors.proposals import why_not_second
from recovery.selectors.runs import RunView
from recovery.web.http import Context
from recovery.web.panes.action import about

_EFFECTS = {
    "did_not_happen": "the action is sent again when its run goes on",
    "skip": "the run goes on without the action",
    "undone": "the action counts as reversed, and is sent again when its run goes on",
    "repair": "the run is judged without the records that are lost or left out",
}


def pane(actor: Actor, row: Proposal, view: RunView, query: QueryDict) -> Context:
    mine, records, facts = row.maker_id == actor.user_id, view.records, view.assessment.run.facts
    context: Context = {
        "body": row.body,
        "effect": _EFFECTS[row.body.get("disposition", row.kind)],
        "cannot_second": why_not_second(actor, row, view.assessment, records, view.policy),
        "cannot_decide": actor.why_not_decide(Role.OPERATOR if mine else Role.APPROVER, view.row.workflow),
    }
    if row.kind == Proposal.Kind.REPAIR:
        damage = [each for each in damage_of(facts) if each.id == row.subject]
        return context | {"rivals": [record for each in damage for record in rivals_at(each, facts, records)]}
    if action := view.assessment.actions.get(row.subject):
        context |= about(actor, action) | {"action_id": pages.action_ids(view.row, [action.key]).get(action.key)}
    return context
