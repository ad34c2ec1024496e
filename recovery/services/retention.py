"""Erasing the content of ended runs, and the legal holds that prevent it."""

from collections.abc import Iterator

import msgspec
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from recovery.audit.entries import RUN_ERASED
from recovery.domain.erasure import erased_briefing
from recovery.domain.errors import BadInput
from recovery.domain.times import format_time
from recovery.models import Action, Actor, BulkItem, Claim, LegalHold, Proposal, Role, Run, StoredRecord, Term
from recovery.models.statements import chunks
from recovery.readers.redaction import refuse_secrets
from recovery.selectors.policy import current_policy
from recovery.selectors.retention import Expired, expired, expired_lineages, holds
from recovery.services import audit
from recovery.services.locks import lock_job, retry_on_deadlock
from recovery.services.reasons import kept_reason
from recovery.services.sealing import seal_all
from recovery.services.store import Store
from recovery.services.sweeping import derive_again

_JOB = "retention"  # So that a hold which has been acknowledged is never overtaken by an erasure.


def apply_retention(*, actor: Actor, workflow: str = "") -> Iterator[Expired]:
    """Erases as it is read, a lineage in each transaction. Call it outside any."""
    with audit.refusals_logged(RUN_ERASED, actor, {}):
        actor.require(Role.ADMIN)
    seal_all()
    for found in expired_lineages(workflow):
        if done := found if found.kept else _erase(actor, found.workflow, found.runs[0].name):
            yield done
    seal_all()  # This destroys the old commitments' salts.
    if not connection.in_atomic_block:
        _pragma("wal_checkpoint(TRUNCATE)")


@retry_on_deadlock
@transaction.atomic
def _erase(actor: Actor, workflow: str, name: str) -> Expired | None:
    lock_job(_JOB)
    _pragma("secure_delete = ON")
    store = Store(workflow)
    if not (found := expired(store, name)) or found.kept:
        return found
    for record in found.changes:
        stored = StoredRecord.objects.filter(run=store.rows[record.run], digest=record.digest)
        stored.update(data=StoredRecord.encode(record))
    Run.objects.filter(pk__in=[run.pk for run in found.runs]).update(erased_at=timezone.now(), moves=F("moves") + 1)
    _clear_copies(store, found.runs)
    derive_again(workflow, [name])
    for run in found.runs:
        changed = sum(record.run == run.name for record in found.changes)
        audit.record(RUN_ERASED, actor, {"erased": changed, "last_record_at": format_time(found.last_at)}, run=run)
    return found


def _clear_copies(store: Store, runs: list[Run]) -> None:
    """Titles, summaries and the run's facts are derived again. These are not."""
    actions = [Action.objects.filter(run__in=runs)]
    actions += [Action.objects.filter(workflow=store.workflow, key__in=keys) for keys in chunks(store.shared)]
    for each in actions:
        Term.objects.filter(run__in=each.values("run"), action__in=each.values("pk"), private=True).delete()
        each.update(terms_basis="")
    for claim in Claim.objects.filter(run__in=runs):
        claim.data, claim.script = msgspec.json.encode(erased_briefing(claim.briefing)).decode(), ""
        claim.save(update_fields=["data", "script"])
    BulkItem.objects.filter(run__in=runs).delete()
    for proposal in Proposal.objects.filter(run__in=runs):
        proposal.data = msgspec.json.encode({k: v for k, v in proposal.body.items() if k != "result"}).decode()
        proposal.save(update_fields=["data"])


def _pragma(text: str) -> None:
    """Otherwise SQLite leaves the old bytes in its files."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA {text}")


def place_hold(*, actor: Actor, workflow: str, run: str = "", reason: str) -> LegalHold:
    """On one run with its whole lineage, or on every run of the workflow, later ones too."""
    with audit.refusals_logged("hold.placed", actor, {"workflow": workflow}):
        actor.require(Role.ADMIN)
        refuse_secrets("the workflow's name", workflow)
        workflow = workflow.strip()
        why, row = kept_reason(reason, current_policy().rules.workflow(workflow)), _held_run(workflow, run.strip())
        lock_job(_JOB)
        hold = LegalHold.objects.create(workflow=workflow, run=row, reason=why, by=actor.name)
        _record("hold.placed", actor, hold, why)
        return hold


def release_hold(*, actor: Actor, id: int, reason: str) -> None:
    with audit.refusals_logged("hold.released", actor, {"hold": id}):
        actor.require(Role.ADMIN)
        lock_job(_JOB)
        if not (hold := holds().filter(pk=id).first()):
            raise BadInput(f"there is no hold {id}")
        why = kept_reason(reason, current_policy().rules.workflow(hold.workflow))
        _record("hold.released", actor, hold, why)
        hold.delete()


def _record(kind: str, actor: Actor, hold: LegalHold, reason: str) -> None:
    detail = {"hold": hold.pk, "workflow": hold.workflow, "reason": reason}
    audit.record(kind, actor, detail, run=hold.run, workflow=hold.workflow)


def _held_run(workflow: str, name: str) -> Run | None:
    """A hold on a misspelt name would protect nothing, and nobody would know."""
    runs = Run.objects.filter(workflow=workflow) if workflow.isprintable() else Run.objects.none()
    if workflow not in current_policy().rules.workflows and not runs.exists():
        raise BadInput(f"there is no workflow {workflow}")
    if not name:
        return None
    if not (name.isprintable() and (run := runs.filter(name=name).first())):
        raise BadInput(f"workflow {workflow} has no run {name}")
    return run
