"""Celery's part in a bulk job. A decision and its result commit together, so none is repeated or lost."""

import logging
import time
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F, Q
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.models import Action, Actor, BulkItem, BulkJob, Proposal, Run
from recovery.selectors.runs import RunView
from recovery.services import audit
from recovery.services.bulk.jobs import PATIENCE, Status, orders_of, sight_in
from recovery.services.bulk.operations import OPERATIONS, Call, Result
from recovery.services.bulk.sights import Row, Subject, sight_of
from recovery.services.imports import GAP_SECONDS, SECONDS_BETWEEN_GAPS
from recovery.services.locks import retry_on_deadlock
from recovery.services.setbacks import DATABASE_AWAY
from recovery.services.store import Store
from recovery.services.waking import wake

ITEMS_PER_TRANSACTION = 25
PREVIEW_LIFE, RESULT_LIFE = timedelta(days=1), timedelta(days=30)
CHANGED = "It changed after the preview, so nothing was done. Look at it again."

logger = logging.getLogger(__name__)

_MODELS: dict[str, type[Row]] = {"run": Run, "action": Action, "approval": Action, "proposal": Proposal}


def wake_due_jobs() -> list[int]:
    """Those whose message or worker was lost. Old previews and results are dropped; the audit log stays."""
    now = timezone.now()
    old = BulkJob.objects.filter(created_at__lt=now - PREVIEW_LIFE)
    if spent := list(old.filter(Q(started_at=None) | Q(finished_at__lt=now - RESULT_LIFE)).values_list("pk")[:20]):
        BulkJob.objects.filter(pk__in=[pk for (pk,) in spent]).delete()
    due = list(BulkJob.objects.filter(due_at__lte=now).values_list("pk", flat=True))
    for pk in due:
        if BulkJob.objects.filter(pk=pk, due_at__lte=now).update(due_at=now + PATIENCE):
            wake("work_on_bulk_job", pk)
    return due


def work_on(pk: int) -> None:
    """For about a second. It then asks for another turn, so that a long job holds up no other task or writer."""
    until = time.monotonic() + SECONDS_BETWEEN_GAPS
    while do_next_run(pk):
        if time.monotonic() > until:
            if connection.vendor == "sqlite":
                time.sleep(GAP_SECONDS)
            wake("work_on_bulk_job", pk)
            return


@retry_on_deadlock
@transaction.atomic
def do_next_run(pk: int) -> bool:
    """One run's items go together: the first may wake its worker, whose records would leave the rest stale."""
    job = BulkJob.objects.select_for_update(skip_locked=True).filter(pk=pk, due_at__isnull=False).first()
    if not job:
        return False
    waiting = job.items.filter(status=Status.WAITING).order_by("id")
    run = waiting.values_list("run", flat=True).first()
    for item_id in list(waiting.filter(run=run).values_list("pk", flat=True)[:ITEMS_PER_TRANSACTION]) if run else ():
        status, note = _guarded(job, waiting.get(pk=item_id))
        waiting.filter(pk=item_id).update(status=status, note=note.replace("\0", ""))
    now, more = timezone.now(), waiting.exists()
    job.due_at, job.finished_at = (now + PATIENCE, None) if more else (None, now)
    job.save(update_fields=["due_at", "finished_at"])
    return more


def _guarded(job: BulkJob, item: BulkItem) -> Result:
    """A fault of the store ends the turn, to be tried again. Any other must not hold up the items behind this one."""
    try:
        with transaction.atomic():
            return _do(job, item)
    except DATABASE_AWAY:
        raise
    except Exception:
        logger.exception("item %d of bulk job %d failed", item.pk, job.pk)
        return Status.FAILED, "The console failed on this item, and nothing was done. Its log says why."


def _do(job: BulkJob, item: BulkItem) -> Result:
    actor, view = job.user.actor, _locked_view(item.run)
    try:
        result = OPERATIONS[job.operation].do(_call(job, item, actor, view))
    except Refused as refusal:
        if refusal.code == "stale":
            return Status.SKIPPED, CHANGED
        return Status.SKIPPED if refusal.code == "expired" else Status.REFUSED, refusal.reason
    except BadInput as error:
        return Status.REFUSED, str(error)
    _note_own_moves(job, {row.pk: row.moves for row in view.lineages.rows.values()})
    return result


def _locked_view(run: Run) -> RunView:
    """It locks every run that a decision on this one can move, so all their moves from here on are the job's own."""
    store = Store(run.workflow)
    store.include([run.name])
    store.read_whole([run.name])
    return RunView(store.rows[run.name], store.version(run.name), store.assess()[run.name], store)


def _call(job: BulkJob, item: BulkItem, actor: Actor, view: RunView) -> Call:
    """The service checks the version. This checks what the preview showed that can change without moving it."""
    row, shown = _MODELS[job.kind].objects.filter(pk=item.row_id).first(), sight_in(item)
    if row and sight_of(subject := Subject(actor, row, view), OPERATIONS[job.operation].look).basis == shown.basis:
        return Call(subject, shown, item.version + item.own_moves, orders_of(job), item.receipt)
    detail = {"job": job.pk, "operation": job.operation, "tool": shown.tool or None, "version": item.version}
    audit.record("bulk.skipped", actor, detail | {"code": "stale", "refusal": CHANGED}, run=item.run, refused=True)
    raise Refused("stale", CHANGED)


def _note_own_moves(job: BulkJob, before: dict[int, int]) -> None:
    """Only the job's own share is added, so anyone else's move still leaves a later item stale."""
    for run, moves in Run.objects.filter(pk__in=before).values_list("pk", "moves"):
        if moves != before[run]:
            job.items.filter(run=run, status=Status.WAITING).update(own_moves=F("own_moves") + moves - before[run])
