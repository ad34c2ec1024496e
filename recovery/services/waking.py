"""Waking a Celery worker. The work itself is in the database, so a message that is lost only delays it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from queue import Full, Queue
from typing import Any

from django.conf import settings
from django.db import transaction

MAX_WAITING = 1000
QUIET_SECONDS = 2  # After a failure, so that a broker which hangs is not waited for at every message.

Message = tuple[str, tuple[object, ...]]  # A task, and its arguments.
Post = Callable[[str, tuple[object, ...]], None]

logger = logging.getLogger(__name__)
_diversion: Post | None = None
_failed_at: float | None = None


def celery_app() -> Any:
    """Imported on first use, since most commands send no message."""
    return import_module(settings.RECOVERY_CELERY_MODULE).app


def wake(task: str, *args: object) -> None:
    """Send a message for `recovery.tasks.<task>` once the transaction has committed."""
    transaction.on_commit(lambda: (_diversion or _send)(task, args))


def divert(to: Post | None) -> None:
    """This process's messages go there, and not straight to the broker."""
    global _diversion
    _diversion = to


def send_in_the_background() -> None:
    """From now on, so that no request waits for the broker."""
    outbox: Queue[Message] = Queue(MAX_WAITING)

    def post(task: str, args: tuple[object, ...]) -> None:
        with suppress(Full):
            outbox.put_nowait((task, args))

    def keep_sending() -> None:
        while True:
            _send(*outbox.get())

    threading.Thread(target=keep_sending, name="waking", daemon=True).start()
    divert(post)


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
