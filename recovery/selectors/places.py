"""Where the store lies. A copy that was restored lies somewhere else than its own row says."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from django.db import NotSupportedError, OperationalError, ProgrammingError, connection, transaction

from recovery.models import StoreState

EMBEDDED = "sqlite"
UNTOLD = "untold"

# Each changes with one way of restoring: another cluster, and recovery to a point in time or a standby's promotion.
_ABOUT_THE_SERVER = (
    "SELECT system_identifier FROM pg_control_system()",
    "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)",
)
_UNSUPPORTED = ("0A000", "55000")
_servers: WeakKeyDictionary[object, str] = WeakKeyDictionary()  # By session, which cannot outlive its server.


def places() -> tuple[str | None, str]:
    """The place on record, if there is one, and the true one."""
    table = StoreState._meta.db_table
    if connection.vendor == "sqlite":
        return StoreState.objects.values_list("place", flat=True).first(), EMBEDDED
    with connection.cursor() as cursor:
        # A table that is loaded from a dump gets a new id. In a copy of a template, only the database does.
        database = "SELECT oid FROM pg_database WHERE datname = current_database()"
        cursor.execute(f"SELECT (SELECT place FROM {table}), ({database}), '{table}'::regclass::oid")
        recorded, database_id, table_id = cursor.fetchone()
    if connection.connection not in _servers:
        _servers[connection.connection] = " ".join(map(_ask, _ABOUT_THE_SERVER))
    return recorded, f"postgresql {_servers[connection.connection]} {database_id} {table_id}"


def _ask(query: str) -> str:
    """A hosted server may withhold the answer."""
    try:
        with suppress(ProgrammingError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(query)
            return str(cursor.fetchone()[0])
    except (OperationalError, NotSupportedError) as error:
        if getattr(error.__cause__, "sqlstate", None) not in _UNSUPPORTED:
            raise
    return UNTOLD
