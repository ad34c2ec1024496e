"""The database, and whether this machine has what the console in it needs."""

from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from console.doctor.findings import Finding
from console.management import explain
from console.schema import unapplied_migrations, unknown_migrations
from recovery.destinations.credentials import Credential
from recovery.destinations.errors import Unreadable
from recovery.domain.errors import Refused
from recovery.domain.times import show_time
from recovery.models import Log, Role, Source, StoreState, User
from recovery.selectors.destinations import state_of
from recovery.selectors.places import UNTOLD, places
from recovery.selectors.policy import current_policy
from recovery.selectors.sealed_log import log_status
from recovery.selectors.vitals import key_fingerprint, sweep_is_overdue
from recovery.services.signing import key_ring, why_not_sign

MAX_SKEW_SECONDS = 1
MAX_SEALING_LAG_SECONDS = 300
DURABILITY = ("fsync", "synchronous_commit", "full_page_writes")


def examine() -> Iterator[Finding]:
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite" and not Path(name).exists():
        yield Finding("warn", "database", f"there is no store at {name} yet; `serve` creates it")
        return
    try:
        yield from _postgresql() if connection.vendor == "postgresql" else _sqlite()
        if unknown_migrations():
            yield Finding("FAIL", "migrations", "a newer version of the console has upgraded this database")
        elif waiting := unapplied_migrations():
            yield Finding("FAIL", "migrations", f"{len(waiting)} are not applied; start or restart `serve`")
        else:
            yield Finding("ok", "migrations", "all are applied")
            for check in (_restore, _sweep, _audit_log, _people, _destinations, _sources):
                yield from check()
    except DatabaseError as error:
        yield Finding("FAIL", "database", explain(error))


def _sqlite() -> Iterator[Finding]:
    connection.ensure_connection()
    yield Finding("ok", "database", f"SQLite, at {connection.settings_dict['NAME']}")
    if settings.REDIS_URL:
        yield Finding("warn", "database", "REDIS_URL is set and the store is SQLite, which no other machine can share")


def _postgresql() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, setting FROM pg_settings")
        server = dict(cursor.fetchall())
        before = timezone.now()
        cursor.execute("SELECT clock_timestamp(), pg_is_in_recovery(), has_schema_privilege(current_schema, 'CREATE')")
        its_time, standby, may_create = cursor.fetchone()
    skew = max(before - its_time, its_time - timezone.now()).total_seconds()
    yield Finding("ok", "database", f"PostgreSQL {server['server_version']}")
    faults = {
        "it is a standby or is read-only": standby or server["transaction_read_only"] == "on",
        "this user may not create tables; make it the database's owner": not may_create,
        f"its encoding is {server['server_encoding']}, and must be UTF8": server["server_encoding"] != "UTF8",
        **{f"{name} is off, so a crash could forget a permit": server[name] == "off" for name in DURABILITY},
    }
    yield from (Finding("FAIL", "database", fault) for fault, found in faults.items() if found)
    if skew > MAX_SKEW_SECONDS:
        yield Finding("FAIL", "clock", f"this machine and the database differ by {skew:.1f} s; run NTP on both")


def _restore() -> Iterator[Finding]:
    recorded, place = places()
    if recorded not in (None, place):
        yield Finding("warn", "restore", "the store was restored; the next command or request fences every live epoch")
    if UNTOLD in place:
        yield Finding("warn", "restore", "the server hides its identity or timeline; run `fence` after any restore")


def _sweep() -> Iterator[Finding]:
    state = StoreState.objects.first() or StoreState()
    last = f"the last was at {show_time(state.swept_at)}" if state.swept_at else "there has been none"
    if not sweep_is_overdue(state.swept_at, timezone.now()):
        yield Finding("ok", "sweep", last)
    elif settings.REDIS_URL:
        yield Finding("FAIL", "sweep", f"{last}; `beat` and a `worker` must run, with this REDIS_URL and DATABASE_URL")
    else:
        yield Finding("warn", "sweep", f"{last}; `serve` sweeps while it runs")
    if state.sweepers_key not in ("", key_fingerprint()):
        yield Finding("FAIL", "secret key", "the last worker had another; give each process one RECOVERY_SECRET_KEY")


def _audit_log() -> Iterator[Finding]:
    try:
        key_ring().read()
        # Asking would begin the log with this machine's key.
        if refusal := why_not_sign() if Log.objects.exists() else None:
            raise refusal
    except Refused as error:
        yield Finding("FAIL", "audit log", error.reason)
        return
    status = log_status()
    if status.fork:
        yield Finding("FAIL", "audit log", status.fork)
    elif (lag := status.lag.total_seconds()) > MAX_SEALING_LAG_SECONDS:
        yield Finding("warn", "audit log", f"entries have waited {lag:.0f} s to be sealed; has each worker the key?")
    else:
        yield Finding("ok", "audit log", f"{status.size:,} sealed, {status.unsealed:,} waiting")


def _people() -> Iterator[Finding]:
    if not User.objects.filter(is_active=True, roles__role=Role.ADMIN).exists():
        yield Finding("warn", "people", "there is no admin; run `recovery-console user add NAME --role admin`")


def _destinations() -> Iterator[Finding]:
    rules = current_policy().rules
    if not rules.workflows:
        yield Finding("warn", "policy", "it names no workflow, so no run is ready; run `recovery-console policy apply`")
    for name, destination in sorted(rules.destinations.items()):
        try:
            Credential.named_in(destination.options).read()
        except Unreadable as error:
            yield Finding("FAIL", "destinations", f"{name}: {error}")
        else:
            if (state := state_of(destination)).faults:
                yield Finding("warn", "destinations", f"{name}: {state.problem}")


def _sources() -> Iterator[Finding]:
    for source in Source.objects.filter(due_at__isnull=False).order_by("name"):
        if source.is_failing:
            yield Finding("warn", "sources", f"{source.name}: {source.error}")
