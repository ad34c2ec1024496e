"""Prepared statements on PostgreSQL, which takes longer to plan one of an append's statements than to run it."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

USES_BEFORE_PREPARING = 2
PLAN_SECONDS = 10  # A plan that was made for a small table must not outlive its growth.


@dataclass
class _Kept:
    """With the session, which outlives a request."""

    cursor: Any
    planned_at: float = field(default_factory=monotonic)


def prepared_cursor(connection: BaseDatabaseWrapper) -> CursorWrapper | None:
    """One that stays open, or none. Django's own put the values into the text, so they go on preparing nothing."""
    if connection.vendor != "postgresql" or not connection.settings_dict.get("PREPARE", True):
        return None
    if connection.queries_logged:  # Django would log a prepared statement without its text.
        return None
    if connection.connection is None or not connection.in_atomic_block:
        connection.close_if_health_check_failed()
        connection.ensure_connection()
    session = connection.connection
    kept: _Kept | None = getattr(session, "recovery_prepared", None)
    if not kept or monotonic() - kept.planned_at > PLAN_SECONDS:
        from psycopg import Cursor

        connection.validate_no_broken_transaction()
        with connection.wrap_database_errors:
            session.execute("DISCARD PLANS")
            session.prepare_threshold = USES_BEFORE_PREPARING
            kept = session.recovery_prepared = _Kept(Cursor(session))
    return connection.make_cursor(kept.cursor)
