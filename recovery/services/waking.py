"""Waking a Celery worker. The work itself is in the database, so a message that is lost only delays it."""

import logging
import threading
import time
from contextlib import suppress
from importlib import import_module
from queue import Full, Queue
from typing import Any

from django.conf import settings
from django.db import transaction

MAX_WAITING = 1000
QUIET_SECONDS = 2  # After a failure, so that a broker which hangs is not waited for at every message.

logger = logging.getLogger(__name__)
_outbox: Queue[tuple[str, tuple[object, ...]]] | None = None
_failed_at: float | None = None


def celery_app() -> Any:
    """Imported on first use, since most commands send no message."""
    return import_module(settings.RECOVERY_CELERY_MODULE).app


def wake(task: str, *args: object) -> None:
    """Send a message for `recovery.tasks.<task>` once the transaction has committed."""
    transaction.on_commit(lambda: _post(task, args))


def send_in_the_background() -> None:
    """From now on, so that no request waits for the broker."""
    global _outbox
    outbox = _outbox = Queue(MAX_WAITING)

    def keep_sending() -> None:
        while True:
            _send(*outbox.get())

    threading.Thread(target=keep_sending, name="waking", daemon=True).start()


def _post(task: str, args: tuple[object, ...]) -> None:
    if _outbox is None:
        _send(task, args)
    else:
        with suppress(Full):
            _outbox.put_nowait((task, args))


def _send(task: str, args: tuple[object, ...]) -> None:
    global _failed_at
    if _failed_at is not None and time.monotonic() < _failed_at + QUIET_SECONDS:
        return
    try:
        celery_app().send_task(f"recovery.tasks.{task}", args)
        _failed_at = None
    except Exception as error:  # Each broker fails in its own way, and none may fail a request that has committed.
        if _failed_at is None:
            logger.warning("could not wake a worker (%s); the next sweep will find the work", type(error).__name__)
        _failed_at = time.monotonic()
