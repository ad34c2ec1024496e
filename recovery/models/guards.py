"""The triggers by which the database itself refuses to change or delete what is in the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.backends.base.base import BaseDatabaseWrapper

TABLES = ("recovery_auditentry", "recovery_leaf")
REFUSAL = "the audit log is append-only"


def guard(connection: BaseDatabaseWrapper) -> None:
    """A migration that makes SQLite rebuild one of these tables drops its triggers, and must call this again."""
    unguard(connection)
    if connection.vendor == "sqlite":
        refuse = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        statements = [
            f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} {refuse}"
            for table in TABLES
            for verb in ("update", "delete")
        ]
        # INSERT OR REPLACE deletes without firing a trigger.
        statements += [
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
            f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}"
            for table, key in zip(TABLES, ("id", '"index"'), strict=True)
        ]
    else:
        statements = [
            "CREATE FUNCTION recovery_append_only() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE EXCEPTION '{REFUSAL}' USING ERRCODE = 'integrity_constraint_violation'; END $$",
            *(
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION recovery_append_only()"
                for table in TABLES
            ),
        ]
    _run(connection, statements)


def unguard(connection: BaseDatabaseWrapper) -> None:
    if connection.vendor == "sqlite":
        names = [f"{table}_no_{verb}" for table in TABLES for verb in ("update", "delete", "replace")]
        _run(connection, [f"DROP TRIGGER IF EXISTS {name}" for name in names])
    else:
        _run(connection, ["DROP FUNCTION IF EXISTS recovery_append_only CASCADE"])


@contextmanager
def unguarded(connection: BaseDatabaseWrapper) -> Iterator[None]:
    """For emptying a whole database, as tests do. It takes the tables' owner."""
    unguard(connection)
    try:
        yield
    finally:
        guard(connection)


def _run(connection: BaseDatabaseWrapper, statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
