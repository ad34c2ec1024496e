"""The threads in a running PostgreSQL database, from one read-only snapshot of it."""

from collections.abc import Generator, Iterator
from contextlib import closing

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Composable, Composed, Identifier

from recovery.domain.errors import BadInput
from recovery.domain.values import MASK
from recovery.readers.base import Skip
from recovery.readers.langgraph.rows import OPTIONAL_COLUMNS, TABLES, Thread, run_name, to_row

CONNECT_TIMEOUT_SECONDS = 10
STATEMENT_TIMEOUT_SECONDS = 120
LOCK_TIMEOUT_SECONDS = 10

_COLUMNS = """
    SELECT table_schema::text, table_name::text, array_agg(column_name::text) FROM information_schema.columns
    WHERE table_name = ANY(%s) AND has_schema_privilege(table_schema, 'USAGE') GROUP BY 1, 2 ORDER BY 1, 2
"""
# Writes have no time, and workers' clocks differ, so a change is told by the rows themselves. They are only ever added,
# but for errors and answers, which have a negative `idx`.
_STAMPS = """
    SELECT thread_id, string_agg(part, ' ' ORDER BY part) FROM (
        SELECT thread_id, concat('c', count(*), ':', max(checkpoint_id COLLATE "C")) AS part
        FROM {checkpoints} GROUP BY 1
        UNION ALL
        SELECT thread_id, concat('b', count(*)) FROM {checkpoint_blobs} GROUP BY 1
        UNION ALL
        SELECT thread_id, concat('w', count(*), ':', string_agg(
            encode(sha256(blob), 'hex'), '' ORDER BY checkpoint_ns, checkpoint_id, task_id, idx
        ) FILTER (WHERE idx < 0)) FROM {checkpoint_writes} GROUP BY 1
    ) AS parts GROUP BY 1 ORDER BY 1
"""

Connection = psycopg.Connection[TupleRow]
Tables = dict[str, list[str]]


def threads(url: str, skip: Skip) -> Iterator[tuple[str, str, Thread]]:
    """Each thread with its run's name and its stamp."""
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):  # Its message would quote the URL.
        raise BadInput("the database URL is not valid; write it like postgresql://user:password@host/name") from None
    try:
        with _connect(url) as connection:
            schemas = _schemas(connection)
            for schema, tables in schemas.items():
                selects = {table: _select(schema, table, columns) for table, columns in tables.items()}
                with closing(_stamps(connection, schema)) as stamps:
                    for thread_id, stamp in stamps:
                        if not skip(run := run_name(thread_id, schema, len(schemas)), stamp):
                            yield run, stamp, _thread(connection, selects, thread_id)
    except (psycopg.Error, UnicodeError) as error:
        cause = " ".join(str(error).split())
        cause = cause.replace(str(given["password"]), MASK) if given.get("password") else cause
        # A password with an unescaped @ or / ends up in the host or the database name, which the message quotes.
        if url.count("@") > 1 or ("@" in url and "://" in url and "user" not in given):
            cause = "check the URL, and percent-encode any @ or / in the password"
        raise BadInput(f"the PostgreSQL database cannot be read: {cause}") from None


def _connect(url: str) -> Connection:
    # Prepared statements do not survive a connection pooler.
    connection = psycopg.connect(
        url, connect_timeout=CONNECT_TIMEOUT_SECONDS, client_encoding="utf8", prepare_threshold=None
    )
    connection.read_only = True
    connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    return connection


def _schemas(connection: Connection) -> dict[str, Tables]:
    for name, seconds in (("statement_timeout", STATEMENT_TIMEOUT_SECONDS), ("lock_timeout", LOCK_TIMEOUT_SECONDS)):
        connection.execute("SELECT set_config(%s, %s, true)", (name, f"{seconds}s"))
    found: dict[str, Tables] = {}
    for schema, table, columns in connection.execute(_COLUMNS, (list(TABLES),)):
        found.setdefault(schema, {})[table] = columns
    if whole := {schema: tables for schema, tables in found.items() if len(tables) == len(TABLES)}:
        return whole
    raise BadInput(f"the database has no LangGraph tables that this user may read ({', '.join(TABLES)})")


def _stamps(connection: Connection, schema: str) -> Generator[TupleRow, None, None]:
    with connection.cursor(name="threads") as cursor:
        yield from cursor.execute(SQL(_STAMPS).format(**{table: Identifier(schema, table) for table in TABLES}))


def _thread(connection: Connection, selects: dict[str, Composed], thread_id: str) -> Thread:
    rows = (
        to_row(table, row)
        for table, select in selects.items()
        for row in connection.execute(select, (thread_id,), binary=True)
    )
    return Thread.of(thread_id, rows)


def _select(schema: str, table: str, present: list[str]) -> Composed:
    def column(name: str) -> Composable:
        if name in OPTIONAL_COLUMNS and name not in present:
            return SQL("NULL")
        return SQL("convert_to({}::text, 'UTF8')" if name in ("checkpoint", "metadata") else "{}").format(
            Identifier(name)
        )

    columns = SQL(", ").join(map(column, TABLES[table].__struct_fields__))
    return SQL("SELECT {} FROM {} WHERE thread_id = %s").format(columns, Identifier(schema, table))
