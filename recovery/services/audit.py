"""Writing the audit log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import OperationalError, transaction

from recovery.audit.entries import canonical_json, portable_text
from recovery.domain.errors import Refused
from recovery.domain.quotes import unquoted
from recovery.domain.values import Json, JsonObject
from recovery.models import Actor, AuditEntry, Role, Run, Unsealed
from recovery.models.statements import chunks, create
from recovery.readers.redaction import mask_text
from recovery.selectors.policy import current_policy
from recovery.services.locks import is_deadlock

# The details that hold the rules' reasons. Every auditor reads an entry, and retention cannot erase one.
_REASONS = ("refusal", "test", "checks")


def record(
    kind: str, actor: Actor, detail: JsonObject, *, run: Run | None = None, refused: bool = False, workflow: str = ""
) -> AuditEntry:
    """It takes no lock that another writer needs. When it is sealed, it commits to the run's records."""
    workflow = run.workflow if run else workflow
    detail = _masked(detail) if refused else detail  # What was refused may never have been checked.
    detail = detail | {name: unquoted(detail[name]) for name in _REASONS if name in detail}
    detail = {**detail, "by_token": actor.token or None}
    entry = AuditEntry(
        kind=kind,
        refused=refused,
        actor=portable_text(actor.name).replace("\0", "\\0"),
        roles=" ".join(r for r in Role if (actor.has(r, workflow) if workflow else actor.has_anywhere(r))),
        workflow=workflow,
        run=run,
        policy_version=current_policy().version,
        data=canonical_json({name: value for name, value in detail.items() if value is not None}).decode(),
    )
    with transaction.atomic(savepoint=False):
        create([entry])
        create([Unsealed(entry=entry)])
    return entry


def _masked(value: Json) -> Json:
    """Text by text, since a detail's own names, such as `token`, look like those of secrets."""
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_masked(each) for each in value]
    return mask_text(value) if isinstance(value, str) else value


def commit_to(entry: AuditEntry, runs: Iterable[tuple[str, str]]) -> None:
    """Have an entry that is about many runs commit to the records of each. Give their workflows and names."""
    for chunk in chunks(runs):
        Unsealed.objects.bulk_create(Unsealed(entry=entry, workflow=workflow, run=name) for workflow, name in chunk)


class KeptRefusal(Refused):
    """A refusal whose writes are to stay, such as a failed claim."""


@contextmanager
def refusals_logged(
    kind: str, actor: Actor, detail: JsonObject, *, run: Run | None = None, workflow: str = ""
) -> Iterator[None]:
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
            given = detail | {"code": refusal.code, "refusal": refusal.reason}
            record(kind, actor, given, run=run, refused=True, workflow=workflow)
    if refusal:
        raise refusal
