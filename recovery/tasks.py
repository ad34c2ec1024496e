"""Celery tasks. A message carries at most an id, and each task is safe to lose, delay or repeat."""

import logging
from collections.abc import Callable

from celery import shared_task
from django.db import OperationalError
from django.db.models import Model

from recovery import models
from recovery.selectors.vacancy import tables_with_rows
from recovery.services import (
    draining,
    drills,
    events,
    lanes,
    messaging,
    notices,
    polling,
    restores,
    resuming,
    sealing,
    sweep_marks,
    sweeping,
    tallies,
    upload_queue,
    waking,
    webhooks,
)
from recovery.services.bulk import working
from recovery.services.exporting import jobs as export_jobs

BATCHES_PER_SWEEP = 10

# These have nothing to do while their table is empty, which one query tells for all of them.
_CHORES_OF_A_TABLE: dict[type[Model], Callable[[], object]] = {
    models.Delivery: webhooks.wake_due_webhooks,
    models.Upload: upload_queue.wake_due_uploads,
    models.Source: polling.wake_due_sources,
    models.BulkJob: working.wake_due_jobs,
    models.Export: export_jobs.wake_due_exports,
    models.Drill: drills.abandon_lapsed_drills,
}

logger = logging.getLogger(__name__)
waking.celery_app()  # Without the project's app, these tasks would be sent to Celery's built-in default broker.


@shared_task
def sweep() -> None:
    restores.fence_if_restored()
    sweep_marks.mark_sweep()
    in_use = tables_with_rows(list(_CHORES_OF_A_TABLE))
    chores: list[Callable[[], object]] = [
        lambda: sweeping.catch_up(batches=BATCHES_PER_SWEEP),
        draining.wake_destinations,
        resuming.resume_ready_runs,
        events.announce_expiring_approvals,
        messaging.wake_due_messages,
        *(chore for table, chore in _CHORES_OF_A_TABLE.items() if table in in_use),
        tallies.fold_tallies,
        sealing.seal,
    ]
    for chore in chores:
        try:
            chore()
        except OperationalError:
            raise  # The database is away, so the rest would fail alike.
        except Exception:
            logger.exception("a part of the sweep failed; the others go on")


@shared_task
def drain(destination: str) -> None:
    lanes.start(destination, draining.drain)


@shared_task
def deliver(webhook_id: int) -> None:
    webhooks.deliver(webhook_id)


@shared_task
def notify(medium: messaging.Medium) -> None:
    lanes.start(f"notifications by {medium}", lambda _: messaging.send_due(medium))


@shared_task
def review_notices() -> None:
    notices.note_overdue()
    notices.forget_old()


@shared_task
def import_upload(upload_id: int) -> None:
    upload_queue.import_upload(upload_id)


@shared_task
def work_on_bulk_job(job_id: int) -> None:
    working.work_on(job_id)


@shared_task
def make_export(export_id: int) -> None:
    export_jobs.make_export(export_id)


@shared_task
def poll_source(source_id: int) -> None:
    polling.poll_source(source_id)
