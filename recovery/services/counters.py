"""Totals for the metrics. A process counts in memory, and adds its counts to the store's from time to time."""

import collections
import threading
from bisect import bisect_left

from django.db import Error, connection

from recovery.models import Counter
from recovery.selectors.vitals import LOOKUPS, PERMIT_BUCKETS, PERMIT_MICROSECONDS, PERMITS

_lock = threading.Lock()
_unsaved: collections.Counter[str] = collections.Counter()


def count_lookup(answer: str) -> None:
    _add({f"{LOOKUPS} {answer}": 1})


def count_permit(seconds: float) -> None:
    bucket = PERMIT_BUCKETS[bisect_left(PERMIT_BUCKETS, seconds)]
    _add({f"{PERMITS} {bucket}": 1, PERMIT_MICROSECONDS: round(seconds * 1e6)})


def _add(counts: dict[str, int]) -> None:
    with _lock:
        _unsaved.update(counts)


def save_counts() -> None:
    with _lock:
        counts = sorted(_unsaved.items())  # Every process then locks the rows in the same order.
        _unsaved.clear()
    if not counts:
        return
    table, rows = Counter._meta.db_table, ", ".join(["(%s, %s)"] * len(counts))
    adding = f"ON CONFLICT (name) DO UPDATE SET value = {table}.value + excluded.value"
    try:
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table} (name, value) VALUES {rows} {adding}", [x for row in counts for x in row]
            )
    except Error:
        _add(dict(counts))
        raise
