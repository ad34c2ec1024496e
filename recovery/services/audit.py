"""Writing the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, transaction

from recovery.domain.errors import Refused
from recovery.domain.values import JsonObject, canonical
from recovery.models import Actor, AuditEntry, Role, Run
from recovery.selectors.policy import current_policy
from recovery.services.locks import is_deadlock


def record(kind: str, actor: Actor, detail: JsonObject, *, run: Run | None = None, refused: bool = False) -> None:
    workflow = run.workflow if run else ""
    detail = {**detail, "by_token": actor.token or None}
    AuditEntry.objects.create(
        kind=kind,
        refused=refused,
        actor=actor.name,
        roles=" ".join(role for role in Role if (actor.has(role, workflow) if run else actor.has_anywhere(role))),
        workflow=workflow,
        run=run,
        policy_version=current_policy().version,
        data=canonical({name: value for name, value in detail.items() if value is not None}).decode(),
    )


class KeptRefusal(Refused):
    """A refusal whose writes are to stay, such as a failed claim."""


@contextmanager
def refusals_logged(kind: str, actor: Actor, detail: JsonObject, *, run: Run | None = None) -> Iterator[None]:
    """One transaction. A refusal undoes the block's writes, is logged instead, and is raised after the commit."""
    refusal: Refused | None = None
    with transaction.atomic():
        try:
            with transaction.atomic():
                try:
                    yield
                except KeptRefusal as error:
                    refusal = error
        except Refused as error:
            refusal = error
        except OperationalError as error:
            if not is_deadlock(error):
                raise
            refusal = Refused("busy", "Something else was changing this at the same moment. Try again.")
        if refusal:
            record(kind, actor, {**detail, "code": refusal.code, "refusal": refusal.reason}, run=run, refused=True)
    if refusal:
        raise refusal
