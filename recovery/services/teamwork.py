"""Assigning, commenting and saving filters. None of these decides anything, so none names or moves a version."""

from urllib.parse import unquote_plus

from django.db import transaction
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject
from recovery.models import Action, Actor, Comment, Presence, Run, SavedFilter, User
from recovery.readers.redaction import mask_text, refuse_secrets
from recovery.selectors.policy import current_policy
from recovery.selectors.teamwork import PRESENT_FOR, colleagues, saved_filters, subject_of, works_on
from recovery.services import audit, events

MAX_COMMENT_LENGTH = 2000
MAX_FILTER_NAME_LENGTH = 60
MAX_SAVED_FILTERS = 30


def assign(*, actor: Actor, item: Run | Action, to: str, comment: str = "") -> None:
    """Give an item to a person, or with no name to nobody. To escalate is to assign it with a comment."""
    run, key = subject_of(item)
    detail: JsonObject = {"action": key or None}
    with audit.refusals_logged("item.assigned", actor, detail, run=run):
        _require_a_part(actor, run)
        user = _colleague(to, run) if to else None
        # Whoever derives the item again writes this column too, under the same lock.
        list(Run.objects.filter(pk=run.pk).select_for_update(no_key=True).values("pk"))
        row = type(item).objects.filter(pk=item.pk)
        changed = (row.exclude(assignee=user) if user else row.filter(assignee__isnull=False)).update(assignee=user)
        said = _add_comment(actor, item, comment, user).text if comment.strip() else ""
        item.assignee = user
        if changed or said:
            audit.record(
                "item.assigned", actor, detail | {"to": user and user.username, "reason": said or None}, run=run
            )
            if user:
                events.announce_assignment(item, to=user, by=actor, escalated=bool(said))


def comment(*, actor: Actor, item: Run | Action, text: str) -> Comment:
    """Leave a note on an item. Its secrets are masked, and it does not move the run's version."""
    run, key = subject_of(item)
    detail: JsonObject = {"action": key or None}
    with audit.refusals_logged("item.commented", actor, detail, run=run):
        _require_a_part(actor, run)
        made = _add_comment(actor, item, text)
        audit.record("item.commented", actor, detail | {"reason": made.text}, run=run)
    return made


def _require_a_part(actor: Actor, run: Run) -> None:
    if not works_on(actor, run.workflow):
        raise Refused("forbidden", f"This needs the operator or approver role for workflow {run.workflow}.")


def _colleague(name: str, run: Run) -> User:
    user = colleagues(run.workflow).filter(username__iexact=name).first() if name.isprintable() else None
    if not user:
        raise BadInput(f"no operator or approver of workflow {run.workflow} is called {name[:150]!r}")
    return user


def _add_comment(actor: Actor, item: Run | Action, text: str, escalated_to: User | None = None) -> Comment:
    run, key = subject_of(item)
    plain = text.replace("\0", "").replace("\r\n", "\n").strip()
    if not plain:
        raise BadInput("write the comment first")
    if len(plain) > MAX_COMMENT_LENGTH:
        raise BadInput(f"the comment is longer than the limit of {MAX_COMMENT_LENGTH} characters")
    masked = mask_text(plain, current_policy().rules.workflow(run.workflow))
    to = escalated_to.username if escalated_to else ""
    return Comment.objects.create(run=run, action=key, author=actor.name, text=masked, escalated_to=to)


@transaction.atomic
def be_present(*, actor: Actor, item: Run | Action) -> None:
    """Only those who could decide on it are shown to others."""
    (run, key), now = subject_of(item), timezone.now()
    if actor.user_id and works_on(actor, run.workflow):
        Presence.objects.filter(user=actor.user_id, at__lte=now - PRESENT_FOR).delete()
        Presence.objects.bulk_create(
            [Presence(run=run, action=key, user_id=actor.user_id, at=now)],
            update_conflicts=True,
            unique_fields=["run", "action", "user"],
            update_fields=["at"],
        )


@transaction.atomic
def save_filter(*, actor: Actor, name: str, queue: str, query: str) -> None:
    """It replaces the person's filter of that name."""
    name = " ".join(name.split())
    if not name or len(name) > MAX_FILTER_NAME_LENGTH or not name.isprintable():
        raise BadInput(f"give the filter a name of at most {MAX_FILTER_NAME_LENGTH} characters")
    refuse_secrets("the filter", name, unquote_plus(query))
    if saved_filters(actor).exclude(name=name).count() >= MAX_SAVED_FILTERS:
        raise BadInput(f"you have reached the limit of {MAX_SAVED_FILTERS} saved filters; remove one first")
    user = User.objects.get(username=actor.name)
    SavedFilter.objects.update_or_create(user=user, name=name, defaults={"queue": queue, "query": query})


def forget_filter(*, actor: Actor, id: int) -> None:
    saved_filters(actor).filter(pk=id).delete()
