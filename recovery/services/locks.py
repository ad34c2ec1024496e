"""Locks on things that have no row yet. SQLite needs none: its writers take turns."""

import zlib
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import OperationalError, connection

P = ParamSpec("P")
T = TypeVar("T")

# Names share this many locks, so that one import cannot fill PostgreSQL's lock table.
BUCKETS = 1024
DEADLOCK_TRIES = 3

_NAMES, _JOBS = 0x52430001, 0x52430002
_DEADLOCK = "40P01"


def lock_names(workflow: str, exclusive: Iterable[str], shared: Iterable[str] = ()) -> None:
    """Until the transaction ends. Two writers that must see each other's first mention of a name take turns."""
    if connection.vendor != "postgresql":
        return
    modes = {_bucket(workflow, name): "_shared" for name in shared}
    modes |= {_bucket(workflow, name): "" for name in exclusive}
    calls = [f"pg_advisory_xact_lock{mode}({_NAMES}, {bucket})" for bucket, mode in sorted(modes.items())]
    if calls:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(calls)}")


def lock_job(name: str) -> None:
    """Until the transaction ends: one job of this name at a time."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", [_JOBS, zlib.crc32(name.encode()) >> 1])


def _bucket(workflow: str, name: str) -> int:
    return zlib.crc32(f"{workflow}\n{name}".encode()) % BUCKETS


def is_deadlock(error: OperationalError) -> bool:
    return getattr(error.__cause__, "sqlstate", None) == _DEADLOCK


def retry_on_deadlock(service: Callable[P, T]) -> Callable[P, T]:
    """Runs that share a key are found, and so locked, in no fixed order. The loser simply goes again."""

    @wraps(service)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(DEADLOCK_TRIES - 1):
            try:
                return service(*args, **kwargs)
            except OperationalError as error:
                if not is_deadlock(error):
                    raise
        return service(*args, **kwargs)

    return retrying
