"""Celery tasks. A message carries at most an id, and each task is safe to lose, delay or repeat."""

from celery import shared_task

from recovery.services import lookups, resuming, sweeping

BATCHES_PER_SWEEP = 10


@shared_task
def sweep() -> None:
    sweeping.catch_up(batches=BATCHES_PER_SWEEP)
    lookups.wake_due_lookups()
    resuming.resume_ready_runs()


@shared_task
def look_up(action_id: int) -> None:
    lookups.look_up(action_id)
