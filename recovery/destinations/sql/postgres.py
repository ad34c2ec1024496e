"""Reading PostgreSQL, and what its catalogue says about a miss."""

import math
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import SplitResult

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from recovery.destinations.base import is_loopback
from recovery.destinations.errors import Unreadable
from recovery.destinations.sql.search import (
    NO_OPEN_TRANSACTION,
    OPEN_TRANSACTION,
    WRITER_WAIT_SECONDS,
    Inspection,
    quoted,
)
from recovery.domain.lookups import MISSING, Check, Fault, Question, pick
from recovery.domain.values import Json, as_text

POLL_SECONDS = 0.05
HANG_UP_GRACE_SECONDS = 1

# The table with its partitions and children, since a writer may name one of those directly.
_FAMILY = """
    WITH RECURSIVE family(oid) AS (
        SELECT %s::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
    )
"""
_TRAITS = f"""{_FAMILY}
    SELECT pg_is_in_recovery() OR bool_or(oid IN (SELECT srrelid FROM pg_subscription_rel)),
           bool_or(relkind NOT IN ('r', 'p')), bool_or(row_security_active(oid)), bool_or(relpersistence <> 'p')
    FROM pg_class JOIN family USING (oid)
"""
# Any role can see locks, and a prepared transaction keeps its own, though under a new virtual id.
_WRITERS = f"""{_FAMILY}
    SELECT CASE WHEN pid IS NULL THEN 'prepared' ELSE virtualtransaction END FROM pg_locks
    WHERE relation IN (SELECT oid FROM family) AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_DOUBTS = (
    "this is a replica, which may lag",
    "this is a view or a foreign table, whose writers cannot be seen",
    "row-level security may hide the row",
)


class Postgres:
    PLACEHOLDER = "%s"

    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection

    def rows(self, statement: str, values: Sequence[Json]) -> list[Sequence[Json]]:
        # Sent as untyped text, so that the server reads each as its column's type.
        return list(self._connection.execute(statement, [as_text(value) for value in values]))

    def name(self) -> str:
        role, database, standby = self.rows("SELECT current_user, current_database(), pg_is_in_recovery()", [])[0]
        return f"{role} in {database}{' (a standby)' if standby else ''}"

    def inspect(self, table: str, question: Question) -> Inspection:
        *traits, unlogged = self.rows(_TRAITS, [quoted(table)])[0]
        doubt = next((doubt for doubt, applies in zip(_DOUBTS, traits, strict=True) if applies), None)
        authoritative = (
            Check("not_met", doubt) if doubt else Check("checked", "the primary was read, with no row hidden")
        )
        lost = Check("not_met", "the table is unlogged, so a crash empties it") if unlogged else None
        # A replica knows nothing of the primary's transactions.
        status = None if doubt else self._transaction_status(question)
        if status == "committed":
            lost = Check("not_met", "the writer's transaction committed, yet the row is not there")
        is_open = status == "in progress" or self._has_lasting_writer(table)
        return Inspection(authoritative, OPEN_TRANSACTION if is_open else NO_OPEN_TRANSACTION, lost)

    def _transaction_status(self, question: Question) -> Json:
        xid = pick(question.hints, "xid")
        return None if xid in (MISSING, None) else self.rows("SELECT pg_xact_status(%s::xid8)", [xid])[0][0]

    def _has_lasting_writer(self, table: str) -> bool:
        deadline = time.monotonic() + WRITER_WAIT_SECONDS
        writers = self._writers(table)
        while writers and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            writers = self._writers(table) & (writers | {"prepared"})
        return bool(writers)

    def _writers(self, table: str) -> set[str]:
        return {row[0] for row in self.rows(_WRITERS, [quoted(table)])}


@contextmanager
def connect(url: SplitResult, password: str | None, timeout_seconds: float) -> Iterator[Postgres]:
    deadline = time.monotonic() + timeout_seconds + HANG_UP_GRACE_SECONDS
    try:
        with (
            psycopg.connect(_conninfo(url, password, timeout_seconds), prepare_threshold=None) as connection,
            _hang_up_at(deadline, connection),
        ):
            connection.read_only = True
            # Whatever the role's default, each statement must see what was committed before it.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            milliseconds = str(math.ceil(timeout_seconds * 1000))
            connection.execute("SELECT set_config('statement_timeout', %s, true)", [milliseconds])
            yield Postgres(connection)
    except psycopg.Error as error:
        if time.monotonic() >= deadline:
            raise Unreadable(f"no full answer within {timeout_seconds:g}s", fault="unreachable") from None
        raise Unreadable(error.diag.message_primary or str(error).partition("\n")[0], fault=_fault(error)) from None


def _fault(error: psycopg.Error) -> Fault:
    if error.sqlstate is not None or not isinstance(error, psycopg.OperationalError):
        return "unreachable" if (error.sqlstate or "").startswith(("08", "57P")) else ""
    # libpq gives no code for a failure to connect.
    if re.search(r"too many|slots are reserved", str(error)):
        return "rate_limit"
    return "credential" if re.search(r"password|pg_hba|permi|does not exist", str(error)) else "unreachable"


def _conninfo(url: SplitResult, password: str | None, timeout_seconds: float) -> str:
    given = conninfo_to_dict(url.geturl())
    local = all(host.startswith("/") or is_loopback(host) for host in str(given.get("host", "")).split(","))
    return make_conninfo(
        url.geturl(),
        sslmode=given.get("sslmode", "prefer" if local else "verify-full"),
        connect_timeout=math.ceil(timeout_seconds),
        application_name="recovery-console",
        # Both are given so that PGPASSWORD and ~/.pgpass, which may be the console's own, are never sent.
        password=password or "",
        passfile=f"{os.devnull}/none",
        # Likewise PGHOSTADDR, PGPORT and PGOPTIONS, which would choose another server or another schema.
        hostaddr="",
        port=given.get("port", ""),
        options="",
    )


@contextmanager
def _hang_up_at(deadline: float, connection: psycopg.Connection) -> Iterator[None]:
    """The server times one statement; this also covers their sum, and a server that falls silent."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(connection.fileno())) as line:
        watchdog = threading.Timer(deadline - time.monotonic(), hang_up)
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()
            watchdog.join()
