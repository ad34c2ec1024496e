"""Who has an item, who is looking at it, and what people have said of it."""

from datetime import timedelta
from functools import lru_cache

from django.db.models import QuerySet
from django.utils import timezone

from recovery.models import Action, Actor, Comment, Role, Run, SavedFilter, User
from recovery.models.accounts import ALL_WORKFLOWS
from recovery.models.statements import aware, fetch, select
from recovery.selectors.compiled import Compiled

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


def colleagues_names(workflow: str) -> list[str]:
    return [each["username"] for each in _names(workflow).rows()]


@lru_cache(maxsize=256)
def _names(workflow: str) -> Compiled:
    return Compiled.of(colleagues(workflow), "username")


def comments_on(item: Run | Action) -> QuerySet[Comment]:
    """A run's include those on its actions."""
    run, key = subject_of(item)
    return (run.comments.filter(action=key) if key else run.comments.all()).order_by("id")


def newest_comments(item: Run | Action, most: int) -> list[Comment]:
    """Of `comments_on`, newest first."""
    run, key = subject_of(item)
    return fetch(Comment, "run_id = {} AND {} IN ('', action) ORDER BY id DESC LIMIT {}", run.pk, key, most)


def others_present(actor: Actor, item: Run | Action) -> list[str]:
    run, key = subject_of(item)
    seen = "SELECT username, at FROM recovery_presence JOIN recovery_user AS person ON person.id = user_id"
    found = select(f"{seen} WHERE run_id = {{}} AND action = {{}} ORDER BY username", run.pk, key)
    return [name for name, at in found if name != actor.name and aware(at) > timezone.now() - PRESENT_FOR]


def saved_filters(actor: Actor) -> QuerySet[SavedFilter]:
    return SavedFilter.objects.filter(user=actor.user_id or 0).order_by("name")


def filters_saved_for(actor: Actor, queue: str) -> list[SavedFilter]:
    return fetch(SavedFilter, "user_id = {} AND queue = {} ORDER BY name", actor.user_id or 0, queue)
