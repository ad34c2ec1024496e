"""The queues, oldest first. Each is one indexed query on the derived tables."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from recovery.models import Action, Actor, Proposal, Run
from recovery.selectors.compiled import Compiled

M = TypeVar("M", bound=Model)

MOST_COUNTED = 999


def _visible(actor: Actor, rows: QuerySet[M]) -> QuerySet[M]:
    workflows = actor.workflows()
    return rows if workflows is None else rows.filter(workflow__in=workflows)


def actions_visible_to(actor: Actor) -> QuerySet[Action]:
    return _visible(actor, Action.objects.select_related("run", "assignee").defer("run__facts"))


def proposals_visible_to(actor: Actor) -> QuerySet[Proposal]:
    return _visible(actor, Proposal.objects.select_related("run", "maker").defer("run__facts"))


def unknown_queue(actor: Actor) -> QuerySet[Action]:
    """Actions whose outcome is unknown, and flagged ones, even in a finished run."""
    return actions_visible_to(actor).filter(in_doubt=True).order_by("since", "id")


def approval_queue(actor: Actor) -> QuerySet[Action]:
    """Actions whose approval is waiting, or has expired or is no longer valid."""
    return actions_visible_to(actor).filter(awaits_approver=True).order_by("since", "id")


def stuck_queue(actor: Actor) -> QuerySet[Run]:
    """Runs that are blocked, or ready to resume."""
    return (
        _visible(actor, Run.objects.select_related("assignee").defer("facts"))
        .filter(stuck=True)
        .order_by("since", "id")
    )


def second_person_queue(actor: Actor) -> QuerySet[Proposal]:
    return proposals_visible_to(actor).filter(status=Proposal.Status.OPEN).order_by("at", "id")


def expired_queue(actor: Actor) -> QuerySet[Action]:
    return approval_queue(actor).exclude(approval="pending")


def ready_queue(actor: Actor) -> QuerySet[Run]:
    return stuck_queue(actor).filter(blockers="")


_QUEUES: dict[str, Callable[[Actor], QuerySet[Any]]] = {
    "unknown": unknown_queue,
    "approvals": approval_queue,
    "expired": expired_queue,
    "stuck_runs": stuck_queue,
    "ready": ready_queue,
    "proposals": second_person_queue,
}


def queue_counts(actor: Actor, *, capped: bool = False) -> dict[str, int]:
    """`capped` stops each count just past MOST_COUNTED, so that a page costs the same however long the queues are."""
    return _counts(actor, capped).rows()[0]


def assigned_counts(actor: Actor) -> dict[str, int]:
    """What is assigned to the actor in each of the main queues. They are capped."""
    return _assigned_counts(actor).rows()[0]


@lru_cache(maxsize=256)
def _counts(actor: Actor, capped: bool) -> Compiled:
    return Compiled.counts({name: rows(actor) for name, rows in _QUEUES.items()}, MOST_COUNTED + 1 if capped else None)


@lru_cache(maxsize=256)
def _assigned_counts(actor: Actor) -> Compiled:
    names = ("unknown", "approvals", "stuck_runs")
    lists = {name: _QUEUES[name](actor).filter(assignee=actor.user_id or 0).order_by() for name in names}
    return Compiled.counts(lists, MOST_COUNTED + 1)
