"""Waking a Celery worker. The work itself is in the database, so a message that is lost only delays it."""

import logging

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)


def wake(task: str, *args: object) -> None:
    """Send a message for `recovery.tasks.<task>` once the transaction has committed."""
    transaction.on_commit(lambda: _send(task, args))


def _send(task: str, args: tuple[object, ...]) -> None:
    try:
        current_app.send_task(f"recovery.tasks.{task}", args)
    except Exception as error:  # Each broker fails in its own way, and none may fail a request that has committed.
        logger.warning("could not wake a worker (%s); the next sweep will find the work", type(error).__name__)
