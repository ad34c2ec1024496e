"""Creates or upgrades the database on first use."""

import fcntl
import pkgutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from console import sqlite_files
from recovery.domain.errors import Refused

ADVISORY_LOCK = int.from_bytes(b"recovery")


def migrate_if_needed() -> None:
    """Quiet, and safe when several commands start at once."""
    if connection.vendor == "postgresql" and not (unapplied_migrations() or unknown_migrations()):
        return  # Freeing the lock would cost a new connection.
    with _migration_lock():
        if unknown_migrations():
            raise Refused("newer_store", "a newer version of the console has upgraded this database; install that one")
        if unapplied_migrations():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def prepare_store() -> None:
    """What every command does before its own work."""
    from recovery.services.restores import fence_if_restored  # Models can be imported only once Django has started.

    migrate_if_needed()
    fence_if_restored()


def unapplied_migrations(database: BaseDatabaseWrapper | None = None) -> set[tuple[str, str]]:
    return _shipped() - _applied(database or connection)


def unknown_migrations(database: BaseDatabaseWrapper | None = None) -> set[tuple[str, str]]:
    """Those that a newer version of the console has applied."""
    return {each for each in _applied(database or connection) - _shipped() if each[0] == "recovery"}


def disconnect() -> None:
    """Ends this thread's session and the pool. Neither may cross a fork."""
    connection.close()
    if close_pool := getattr(connection, "close_pool", None):
        close_pool()


def _shipped() -> set[tuple[str, str]]:
    """Known by their file names, since importing the migrations would slow every command."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def _applied(database: BaseDatabaseWrapper) -> set[tuple[str, str]]:
    if "django_migrations" not in database.introspection.table_names():
        return set()
    with database.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())


def _migration_lock() -> AbstractContextManager[None]:
    return _file_lock() if connection.vendor == "sqlite" else _advisory_lock()


@contextmanager
def _file_lock() -> Iterator[None]:
    """Taken before the first connection, because SQLite's switch to WAL does not wait for a busy file."""
    store = Path(connection.settings_dict["NAME"])
    sqlite_files.share(store)
    with sqlite_files.lock_file(store, "lock") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _advisory_lock() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
    try:
        yield
    finally:
        disconnect()  # Ending the session frees the lock, whatever state a failure left it in.
