"""An action: what it is, what is known of it, and how a person may settle it."""

from itertools import groupby, takewhile

from django.http import Http404, QueryDict
from django.utils import timezone

from recovery import models
from recovery.domain.actions import Action
from recovery.domain.asking import Purpose
from recovery.domain.assessment import is_doubt
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import option, window_of
from recovery.domain.flags import MEANINGS
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Own
from recovery.domain.report import argument_summary
from recovery.domain.times import show_time
from recovery.domain.values import as_text
from recovery.models import Actor, Role
from recovery.selectors import pages
from recovery.selectors.destinations import pause_of
from recovery.selectors.runs import RunView
from recovery.services.errands import inquiry_of
from recovery.services.settling import accepts_risk_alone
from recovery.web.http import Context

RECENT_ANSWERS = 4

_KEYS = {Disposition.HAPPENED: "h", Disposition.DID_NOT_HAPPEN: "n", Disposition.SKIP: "s", Disposition.UNDONE: "u"}
_EFFECTS = {
    Disposition.HAPPENED: "The agent is handed its result, and it is not sent again.",
    Disposition.DID_NOT_HAPPEN: "It is sent again when the run goes on.",
    Disposition.SKIP: "The run goes on without it.",
    Disposition.UNDONE: "Someone has reversed it at the destination.",
}


def action_in(view: RunView, key: str) -> Action:
    if key not in view.assessment.actions:
        raise Http404
    return view.assessment.actions[key]


def about(actor: Actor, action: Action) -> Context:
    """What every page on an action shows. Of a row of like answers, `answers` keeps the last."""
    answers = action.rulings_of(Own.LOOKED_UP)
    return {
        "action": action,
        "title": (actor.sees_arguments and action.title) or action.plan.tool or action.key,
        "summary": argument_summary(action.plan.arguments) if actor.sees_arguments else "",
        "receipts": [(each, actor.sees_arguments or not _is_a_result(each)) for each in action.receipts],
        "all_answers": answers,
        "answers": [last for _, (*_, last) in groupby(answers, lambda each: each["summary"])][-RECENT_ANSWERS:],
    }


def _is_a_result(receipt: Receipt) -> bool:
    """In a framework's files, what a call returned stands as its receipt."""
    return receipt.source == Source.WORKER and not receipt.record.epoch


def _quote(action: Action) -> Context | None:
    """The last answer as a reason. It names no values, since those who may not see arguments read reasons too."""
    answers = [each for each in action.rulings_of(Own.LOOKED_UP) if not (each.get("error") or each.get("void"))]
    if not answers:
        return None
    # A recount gives an answer for each stamp, and the one that shows an effect says most.
    recounts = takewhile(lambda each: each.get("purpose") == Purpose.RECOUNT, reversed(answers))
    last = next((each for each in recounts if each["effects"]), answers[-1])
    said = f"{last['destination']} answered “{last['answer']}” at {show_time(last.at)}"
    if differing := [each["argument"] for each in last.get("differences", [])]:
        said += f", with another {', '.join(differing)}"
    if last.get("effects", 0) > 1:
        said += f", and has {last['effects']} such effects"
    receipts = last.get("receipts", [])
    receipt = last.get("receipt", receipts[0] if len(receipts) == 1 else "")
    return {"reason": f"{said}.", "receipt": as_text(receipt)}


def pane(actor: Actor, row: models.Action, view: RunView, query: QueryDict) -> Context:
    action = action_in(view, row.key)
    settle, lookup = view.policy.settle(row.workflow, action.plan.tool), pages.lookup_of(row)
    inquiry = inquiry_of(action, view.policy)
    options = [(each.value, _KEYS[each], _EFFECTS[each], option(action, each, settle)) for each in Disposition]
    return about(actor, action) | {
        "in_doubt": is_doubt(action),
        "flags": [(flag, MEANINGS[name], f"flag-{name}") for name, flag in action.flags.items()],
        "lookup": lookup,
        "pause": lookup and pause_of(view.policy.rules.destinations.get(lookup.destination)),
        "asking": lookup and lookup.due_at and lookup.due_at <= view.lineages.now,
        "needs_window": inquiry and inquiry.needs_window,
        "quote": _quote(action),
        "zone": timezone.get_current_timezone_name(),
        "window": window_of(action),
        "dispositions": action.rulings_of(Own.DISPOSED),
        "acknowledgements": action.rulings_of(Own.ACKNOWLEDGED),
        "proposals": pages.proposed_dispositions(view.row, row.key),
        "cannot_decide": actor.why_not_decide(Role.OPERATOR, row.workflow),
        "options": options,
        "again": option(action, Disposition.UNDONE, settle, again=True),
        "alone": accepts_risk_alone(actor, row.workflow, view.lineages.rules),
    }
