"""Prepared statements on PostgreSQL, which takes longer to plan one of an append's statements than to run it."""

from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

USES_BEFORE_PREPARING = 2
PLAN_SECONDS = 10  # A plan that was made for a small table must not outlive its growth.

_planned_at: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


def prepared_cursor(connection: BaseDatabaseWrapper) -> CursorWrapper:
    """Django's own cursors put the values into the text, so they go on preparing nothing."""
    if connection.vendor != "postgresql" or not connection.settings_dict.get("PREPARE", True):
        return connection.cursor()
    from psycopg import Cursor

    connection.close_if_health_check_failed()
    connection.ensure_connection()
    session = connection.connection
    session.prepare_threshold = USES_BEFORE_PREPARING
    with connection.wrap_database_errors:
        if monotonic() - _planned_at.setdefault(session, monotonic()) > PLAN_SECONDS:
            session.execute("DISCARD PLANS")
            _planned_at[session] = monotonic()
        cursor = Cursor(session)
    return connection.make_debug_cursor(cursor) if connection.queries_logged else connection.make_cursor(cursor)
