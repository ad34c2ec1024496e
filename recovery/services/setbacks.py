"""A run that cannot be derived must hold up no other. It is set aside for a while, and then tried again.

This is kept in each process and not in the run's row, which must go on saying that it is behind.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from recovery.models import Run

REST = timedelta(minutes=1)
DATABASE_AWAY = (OperationalError, InterfaceError)

logger = logging.getLogger(__name__)
_until: dict[tuple[str, str], datetime] = {}


@contextmanager
def set_aside_on_failure(workflow: str, name: str) -> Iterator[None]:
    """Use it outside the run's transaction."""
    try:
        yield
    except DATABASE_AWAY:
        raise
    except Exception:
        logger.exception("run %r of %r could not be derived; the others go on", name, workflow)
        _until[workflow, name] = timezone.now() + REST


def first_of(runs: QuerySet[Run], most: int, *columns: str) -> list[tuple[Any, ...]]:
    """Of those that are not set aside: each one's workflow and name, and then these columns."""
    now = timezone.now()
    for run in [run for run, until in list(_until.items()) if until <= now]:
        _until.pop(run, None)
    found = runs.values_list("workflow", "name", *columns)[: most + len(_until)]
    return [row for row in found if row[:2] not in _until][:most]
