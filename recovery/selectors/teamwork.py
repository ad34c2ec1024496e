"""Who has an item, who is looking at it, and what people have said of it."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from recovery.models import Action, Actor, Comment, Presence, Role, Run, SavedFilter, User
from recovery.models.accounts import ALL_WORKFLOWS

PRESENT_FOR = timedelta(seconds=25)
WORKING_ROLES = (Role.OPERATOR, Role.APPROVER)


def subject_of(item: Run | Action) -> tuple[Run, str]:
    """Its run, and its key if it is an action."""
    return (item, "") if isinstance(item, Run) else (item.run, item.key)


def works_on(actor: Actor, workflow: str) -> bool:
    return any(actor.has(role, workflow) for role in WORKING_ROLES)


def colleagues(workflow: str) -> QuerySet[User]:
    """Those to whom an item of this workflow can be assigned."""
    holders = User.objects.filter(roles__role__in=WORKING_ROLES, roles__workflow__in=[ALL_WORKFLOWS, workflow])
    return holders.filter(is_active=True).distinct().order_by("username")


def comments_on(item: Run | Action) -> QuerySet[Comment]:
    """A run's include those on its actions."""
    run, key = subject_of(item)
    return (run.comments.filter(action=key) if key else run.comments.all()).order_by("id")


def others_present(actor: Actor, item: Run | Action) -> list[str]:
    run, key = subject_of(item)
    present = Presence.objects.filter(run=run, action=key, at__gt=timezone.now() - PRESENT_FOR)
    names = present.order_by("user__username").values_list("user__username", flat=True)
    return [name for name in names if name != actor.name]


def saved_filters(actor: Actor) -> QuerySet[SavedFilter]:
    return SavedFilter.objects.filter(user=actor.user_id or 0).order_by("name")
