"""A risky decision, as its second person sees it."""

from django.http import QueryDict

from recovery.domain.history import damage_of, rivals_at
from recovery.models import Actor, Proposal, Role
from recovery.selectors import pages
from recovery.selectors.proposals import basis_of
from recovery.selectors.runs import RunView
from recovery.web.http import Context
from recovery.web.panes.action import about


def pane(actor: Actor, row: Proposal, view: RunView, query: QueryDict) -> Context:
    mine, records, facts = row.maker_id == actor.user_id, view.records, view.assessment.run.facts
    context = {
        "body": row.body,
        "mine": mine,
        "moved": row.basis != basis_of(row, view.assessment, records),
        "cannot_decide": actor.why_not_decide(Role.OPERATOR if mine else Role.APPROVER, view.row.workflow),
    }
    if row.kind == Proposal.Kind.REPAIR:
        damage = [each for each in damage_of(facts) if each.id == row.subject]
        return context | {"rivals": [record for each in damage for record in rivals_at(each, facts, records)]}
    if action := view.assessment.actions.get(row.subject):
        context |= about(actor, action) | {"action_id": pages.action_ids(view.row, [action.key]).get(action.key)}
    return context
