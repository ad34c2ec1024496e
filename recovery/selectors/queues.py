"""The queues, oldest first. Each is one indexed query on the derived tables."""

from typing import TypeVar

from django.db.models import Count, Model, Q, QuerySet

from recovery.models import Action, Actor, Proposal, Run

M = TypeVar("M", bound=Model)


def _visible(actor: Actor, rows: QuerySet[M], field: str = "workflow") -> QuerySet[M]:
    workflows = actor.workflows()
    return rows if workflows is None else rows.filter(**{f"{field}__in": workflows})


def actions_visible_to(actor: Actor) -> QuerySet[Action]:
    return _visible(actor, Action.objects.select_related("run", "assignee").defer("run__facts"))


def proposals_visible_to(actor: Actor) -> QuerySet[Proposal]:
    return _visible(actor, Proposal.objects.select_related("run", "maker").defer("run__facts"), "run__workflow")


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


def queue_counts(actor: Actor) -> dict[str, int]:
    return {
        "unknown": unknown_queue(actor).count(),
        **approval_queue(actor).aggregate(approvals=Count("id"), expired=Count("id", filter=~Q(approval="pending"))),
        **stuck_queue(actor).aggregate(stuck_runs=Count("id"), ready=Count("id", filter=Q(blockers=""))),
        "proposals": second_person_queue(actor).count(),
    }
