"""Sending plain statements. Each round trip costs a busy server more than the statement itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from recovery.models.prepared import prepared_cursor

Row = Sequence[Any]

FEW = 20  # A statement with more rows or values is planned for them, each time.
WRITES_AT_ONCE = 8

_held: ContextVar[list[tuple[str, Row]] | None] = ContextVar("held writes", default=None)


def run(sql: str, values: Row, *, size: int) -> list[Row]:
    connection = connections[DEFAULT_DB_ALIAS]
    wanted = sql.startswith("SELECT") or sql.endswith("RETURNING id")
    if size <= FEW and (prepared := prepared_cursor(connection)):
        prepared.execute(sql, values)
        return prepared.fetchall() if wanted else []
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall() if wanted else []


def write(sql: str, values: Row, *, size: int) -> None:
    held = _held.get()
    if held is not None and size <= FEW and len(held) < WRITES_AT_ONCE:
        held.append((sql, values))
    else:
        run(sql, values, size=size)


@contextmanager
def written_together() -> Iterator[None]:
    """On PostgreSQL, small writes wait for the block's end and go as one statement, in no fixed order.

    So nothing in the block may read what it writes, or write one row twice.
    """
    held: list[tuple[str, Row]] = []
    outer = _held.set(held if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else None)
    try:
        yield
    finally:
        _held.reset(outer)
    if held:
        *first, (last, _) = held
        parts = ", ".join(f"write_{number} AS ({sql})" for number, (sql, _) in enumerate(first))
        run(f"WITH {parts} {last}" if parts else last, [value for _, values in held for value in values], size=1)
