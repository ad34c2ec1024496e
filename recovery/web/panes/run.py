"""A run: its verdict, what blocks it, and the decisions that are open."""

from django.http import QueryDict

from recovery import models
from recovery.domain import decisions
from recovery.domain.actions import Action
from recovery.domain.assessment import Assessment, is_doubt
from recovery.domain.checkpoints import SEVEN_FIELDS
from recovery.domain.grants import GrantKind, GrantStatus
from recovery.domain.handoff import deferred_items
from recovery.domain.history import damage_of, rivals_at
from recovery.domain.quotes import reason_shown
from recovery.domain.report import argument_summary, next_step, run_warnings, why_it_stopped
from recovery.domain.runs import Run
from recovery.domain.snapshots import tips
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import Json
from recovery.models import Actor, Role
from recovery.selectors import pages
from recovery.selectors.drills import coverage_of, trial_named
from recovery.selectors.runs import RunView
from recovery.services.settling import accepts_risk_alone
from recovery.web.http import Context, page_of
from recovery.web.panes import foresight
from recovery.web.panes.probes import probes
from recovery.web.panes.timeline import events
from recovery.web.words import label

MOST_LINKED = 10

_DECISIONS = {
    "stop": ("Stop", "Stop the run", "Fence its worker, and take back any grant."),
    "refresh": ("Refresh", "Refresh the run", "Let a worker read its inputs again, with no effect permitted."),
    "new_run": ("New run", "Start a new run", "Close it, and start a successor that inherits its effects and doubts."),
    "abandon": ("Abandon", "Abandon the run", "Close it for good. Its unknown actions stay in the queue."),
}
_KEYS = {"stop": "p", "refresh": "i", "new_run": "w", "abandon": "d"}
# Which forms a failed check links to.
_FORMS = {
    "lifecycle": ("new_run", "abandon"),
    "worker": ("stop",),
    "checkpoint": ("refresh", "new_run"),
    "version": ("new_run",),
    "authority": ("abandon",),
    "evidence": ("refresh",),
    "workspace": ("refresh",),
    "limits": ("new_run", "abandon"),
    "objective": ("abandon",),
}


def pane(actor: Actor, row: models.Run, view: RunView, query: QueryDict) -> Context:
    assessment, run = view.assessment, view.assessment.run
    why_not = {name: _why_not(name, assessment) for name in decisions.WHY_NOT}
    forms = {name: [(form, _DECISIONS[form][1]) for form in _FORMS[name] if not why_not[form]] for name in _FORMS}
    return {
        "verdict": assessment.verdict,
        "next_step": next_step(assessment),
        "interruptions": reason_shown(why_it_stopped(run), actor.sees_arguments),
        "blockers": [] if _is_over(run) else [(c, forms.get(c.name, [])) for c in assessment.verdict.blockers],
        "attestable": decisions.attestable_checks(assessment),
        "cannot_decide": actor.why_not_decide(Role.OPERATOR, row.workflow),
        "cannot_resume": why_not["resume"],
        "decisions": [(name, *words, _KEYS[name], why_not[name]) for name, words in _DECISIONS.items()],
        "alone": accepts_risk_alone(actor, row.workflow, view.lineages.rules),
        "audits": actor.has(Role.AUDITOR, row.workflow),
        "administers": actor.has(Role.ADMIN),
        "objective": run.checkpoint.objective(run.policy) if run.checkpoint else None,
        "fields": _checkpoint_fields(run),
        "notes": [*run_warnings(assessment), *(n for seen in tips(run.facts.snapshots) for n in seen.snapshot.notes)],
        "probes": probes(actor, view),
        "chain": _chain(view),
        "damage": _damage(view),
        "proposals": pages.open_proposals(row),
        **_timeline(view, query),
        **foresight.comparisons(view),
        **({} if actor.why_not_decide(Role.OPERATOR, row.workflow) else _briefings(view, why_not, query)),
        **_actions(view, query),
        **_grant(view),
        **_drills(view),
    }


def _drills(view: RunView) -> Context:
    if is_trial(view.row.workflow):
        return {"trial_of": trial_named(view.row.workflow)}
    run = view.assessment.run
    return {"coverage": None if run.alive or _is_over(run) else coverage_of(view)}


def _timeline(view: RunView, query: QueryDict) -> Context:
    """`shown` repeats what the address asked for, so that a page drawn again stays as it was."""
    only_problems = "problems" in query
    listed = [each for each in events(view) if each.is_problem or not only_problems]
    shown = ("&problems=1" if only_problems else "") + ("&told=new_run" if "told" in query else "")
    return {"timeline": page_of(listed, query.get("events")), "only_problems": only_problems, "shown": shown}


def _briefings(view: RunView, why_not: dict[str, str], query: QueryDict) -> Context:
    return {
        "asked": query.get("told"),
        "told_on_resume": None if why_not["resume"] else foresight.told_on_resume(view),
        "told_on_new_run": None if why_not["new_run"] else foresight.told_on_new_run(view, asked="told" in query),
    }


def _why_not(decision: str, assessment: Assessment) -> str:
    """Several blockers are only named, since the page gives their reasons above."""
    refusal = decisions.WHY_NOT[decision](assessment)
    if refusal and refusal.code == "blocked" and decision in (GrantKind.RESUME, GrantKind.REFRESH):
        checks = decisions.blockers_of(assessment, GrantKind(decision))
        if ending := assessment.run.ending:
            return f"The run is {ending.state}."
        if len(checks) > 1:
            return f"It is blocked by these checks: {', '.join(label(check.name).lower() for check in checks)}."
    return refusal.reason if refusal else ""


def _is_over(run: Run) -> bool:
    """A closed or completed run is blocked from resuming, but that is nothing for a person to mend."""
    return run.ending is not None and run.ending.state != "unrecoverable"


def _actions(view: RunView, query: QueryDict) -> Context:
    actions = list(view.assessment.actions.values())
    page = page_of(sorted(actions, key=lambda each: not each.standing.bears_on_the_verdict), query.get("actions"))
    doubts = [each for each in actions if is_doubt(each)][:MOST_LINKED]
    waiting = [each for each in actions if each.request][:MOST_LINKED]
    ids = pages.action_ids(view.row, (each.key for each in (*page.rows, *doubts, *waiting)))

    def rows(some: list[Action]) -> list[tuple[int | None, Action, str]]:
        return [(ids.get(each.key), each, argument_summary(each.plan.arguments)) for each in some]

    return {"actions_page": page, "actions": rows(page.rows), "doubts": rows(doubts), "waiting": rows(waiting)}


def _checkpoint_fields(run: Run) -> list[tuple[str, Json]]:
    """None stands for a field that is not stated."""
    saved = run.checkpoint
    if not saved:
        return []
    in_force = {"objective": saved.objective(run.policy), "expires_at": saved.expires_at(run.policy)}
    return [(name, in_force.get(name, saved.get(name))) for name in SEVEN_FIELDS]


def _chain(view: RunView) -> list[models.Run]:
    """The runs of its lineage, oldest first, if there are others."""
    root = view.assessment.run.root
    linked = view.lineages.linked().values()
    chain = sorted((run for run in linked if run.root == root), key=lambda run: len(run.ancestry))
    return [view.lineages.rows[run.name] for run in chain] if len(chain) > 1 else []


def _damage(view: RunView) -> list[Context]:
    facts = view.assessment.run.facts
    records = view.lineages.records[view.row.name].values()
    return [
        {"form": f"repair-{each.id}", "id": each.id, "words": each.words, "rivals": rivals_at(each, facts, records)}
        for each in damage_of(facts)[:MOST_LINKED]
    ]


def _grant(view: RunView) -> Context:
    grant = view.assessment.run.grant
    if not grant:
        return {}
    deferred = deferred_items(view.assessment) if grant.kind == GrantKind.RESUME else []
    return {
        "grant": grant,
        "cannot_claim": decisions.why_not_hand_off(view.assessment),
        "deferred": [(item, f"value-{item.id}") for item in deferred],
        "claim": pages.claim_of(grant.id) if grant.status == GrantStatus.HANDED_OFF else None,
    }
