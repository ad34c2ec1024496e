"""`recovery-console move`: from the embedded store to PostgreSQL, every row as it is."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import Model

from console import environment, sqlite_files
from console.management import django_started
from console.schema import migrate_if_needed, unapplied_migrations, unknown_migrations
from recovery.domain.errors import Refused
from recovery.management.report import counted, printable

SOURCE = "embedded"
IN_USE_IF_FILLED = ("User", "Run", "AuditEntry")


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="recovery-console move",
        description="Copy the embedded store into the empty PostgreSQL database at DATABASE_URL, all or nothing. "
        "The console must be stopped. Nothing is forgotten, so no worker is fenced.",
    )
    parser.add_argument("--from", dest="file", metavar="FILE", type=Path, help="default: the store in RECOVERY_HOME")
    given = parser.parse_args(argv)
    with django_started():
        if connection.vendor != "postgresql":
            raise Refused("no_postgresql", "set DATABASE_URL to the PostgreSQL database that is to take the store")
        store = (given.file or settings.RECOVERY_HOME / environment.STORE_NAME).absolute()
        sqlite_files.require_store(store)
        with sqlite_files.alone(store):
            sqlite_files.require_store(store, whole=True)
            rows = _move(store)
    print(f"Moved {counted(rows, 'row')} from {printable(str(store))} to PostgreSQL. From now on, set DATABASE_URL.")
    print("Give every machine this one's secret key and audit key, as docs/backups.md describes.")
    return 0


def _move(store: Path) -> int:
    from recovery.models import StoreState  # Models can be imported only once Django has started.
    from recovery.selectors.places import EMBEDDED, places
    from recovery.services.restores import fence_if_restored

    source = connections[SOURCE] = DatabaseWrapper({**connection.settings_dict, "NAME": store, "OPTIONS": {}}, SOURCE)
    if unapplied_migrations(source) or unknown_migrations(source):
        raise Refused("other_version", f"{store} is of another version; serve it once with this one, then move it")
    migrate_if_needed()
    with transaction.atomic():
        if any(apps.get_model("recovery", name).objects.exists() for name in IN_USE_IF_FILLED):
            raise Refused("not_empty", "the database at DATABASE_URL holds a console already; name an empty one")
        rows = sum(_copy(model) for model in apps.get_models(include_auto_created=True))
        _carry_sequences()
        StoreState.objects.filter(place=EMBEDDED).update(place=places()[1])
    source.close()
    sqlite_files.mark_as_copy(store)  # It no longer learns what is sent.
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    fence_if_restored()  # The file may have been a backup.
    return rows


def _copy(model: type[Model]) -> int:
    fields, quote = model._meta.concrete_fields, connection.ops.quote_name
    table, columns = quote(model._meta.db_table), ", ".join(quote(field.column or "") for field in fields)
    rows = model._base_manager.using(SOURCE).order_by("pk").values_list(*(field.attname for field in fields))
    target: Any = connections["default"]
    count = 0
    with target.cursor() as cursor:
        if model._base_manager.exists():
            cursor.execute(f"DELETE FROM {table}")  # What the migrations put there.
        try:
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in rows.iterator():
                    copy.write_row([f.get_db_prep_save(value, target) for f, value in zip(fields, row, strict=True)])
                    count += 1
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            raise Refused("not_moved", f"nothing was moved: PostgreSQL refused a row of {table}: {cause}") from error
    return count


def _carry_sequences() -> None:
    """SQLite remembers the highest id that it ever gave, so the id of a deleted row is not given again."""
    tables = {model._meta.db_table: model._meta.pk.column for model in apps.get_models(include_auto_created=True)}
    with connections[SOURCE].cursor() as source, connection.cursor() as target:
        source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0")
        for table, last in source.fetchall():
            if table in tables:
                target.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, tables[table], last])
