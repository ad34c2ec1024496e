"""What uploads, sources and exports share: waking a worker for a job, and holding its lease."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from enum import StrEnum
from typing import Any, Generic, TypeVar

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from recovery.models.jobs import LeasedJob
from recovery.readers.scratch import remove_abandoned
from recovery.services.imports import Stage
from recovery.services.waking import wake

J = TypeVar("J", bound=LeasedJob)

LEASE = timedelta(minutes=2)
MESSAGE_LIFE = timedelta(seconds=10)
PROGRESS_SECONDS = 0.5
WAKES_PER_SWEEP = 20

# A worker's other threads stay free for sweeps and look-ups.
_at_once = threading.Semaphore(2)


class LeaseLost(Exception):
    """Another worker has taken the job over, or it was changed or removed."""


class Lease(Generic[J]):
    def __init__(self, job: J) -> None:
        self.job = job
        self._shown_at = 0.0

    def update(self, **fields: Any) -> None:
        """Inside a transaction it also locks the row, so that a long one keeps the job however long it takes."""
        held = type(self.job)._default_manager.filter(pk=self.job.pk, lease=self.job.lease)
        if not held.update(**{"leased_until": timezone.now() + LEASE, **fields}):
            raise LeaseLost

    def progress(self, stage: StrEnum, done: int, total: int) -> None:
        if stage == Stage.STORING or time.monotonic() - self._shown_at > PROGRESS_SECONDS:
            self.update(stage=stage.value, done=done, total=total)
            self._shown_at = time.monotonic()

    def release(self, **fields: Any) -> None:
        self.update(lease="", leased_until=None, stage="", done=0, total=0, **fields)


def _due(model: type[J]) -> QuerySet[J]:
    now = timezone.now()
    return model._default_manager.filter(Q(leased_until=None) | Q(leased_until__lte=now), due_at__lte=now)


def wake_due(model: type[J], task: str) -> list[int]:
    now = timezone.now()
    unwoken = _due(model).filter(Q(woken_until=None) | Q(woken_until__lte=now)).order_by("due_at")
    if not unwoken.exists():  # On SQLite even an empty transaction would wait for the lock.
        return []
    with transaction.atomic():
        due = list(unwoken.select_for_update(skip_locked=True).values_list("pk", flat=True)[:WAKES_PER_SWEEP])
        model._default_manager.filter(pk__in=due).update(woken_until=now + MESSAGE_LIFE)
        for pk in due:
            wake(task, pk)
    return due


@contextmanager
def leased(model: type[J], pk: int) -> Iterator[Lease[J] | None]:
    """None if it is not due, or someone else has it, or this worker is busy: a later sweep then wakes one again."""
    if not _at_once.acquire(blocking=False):
        yield None
        return
    try:
        with transaction.atomic():
            if job := _due(model).select_for_update(skip_locked=True).filter(pk=pk).first():
                job.lease, job.leased_until, job.woken_until = secrets.token_hex(16), timezone.now() + LEASE, None
                job.save(update_fields=["lease", "leased_until", "woken_until"])
        remove_abandoned()
        with suppress(LeaseLost):
            yield Lease(job) if job else None
    finally:
        _at_once.release()
