"""Creates or upgrades the database on first use."""

import fcntl
import pkgutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.db import OperationalError, connection

ADVISORY_LOCK = int.from_bytes(b"recovery")


def migrate_if_needed() -> None:
    """Quiet, and safe when several commands start at once."""
    with _migration_lock():
        if _shipped() - _applied():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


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


def _applied() -> set[tuple[str, str]]:
    if "django_migrations" not in connection.introspection.table_names():
        return set()
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())


def _migration_lock() -> AbstractContextManager[None]:
    return _file_lock() if connection.vendor == "sqlite" else _advisory_lock()


@contextmanager
def _file_lock() -> Iterator[None]:
    """Taken before the first connection, because SQLite's switch to WAL does not wait for a busy file."""
    try:
        file = Path(f"{connection.settings_dict['NAME']}.lock").open("a")  # noqa: SIM115
    except OSError as error:
        raise OperationalError(f"its folder cannot be written: {error.strerror}") from error
    with file:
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
