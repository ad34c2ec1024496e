"""Makes a thousand runs with the console's own services, and multiplies their rows in SQL."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import CharField, Field, Model, TextField
from django.utils import timezone

from benchmarks.crowd import journals
from benchmarks.crowd.journals import MARK, RUNS
from recovery import models
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.selectors.runs import view_of
from recovery.services import accounts, imports, settling, teamwork
from recovery.services.policy import apply_policy

COPIED: tuple[type[Model], ...] = (
    *(models.StoredRecord, models.Term, models.Run, models.Action),
    *(models.HeldReceipt, models.Lookup, models.Proposal, models.Comment),
)
ROLES = [models.Role.OPERATOR, models.Role.APPROVER]


def fill(runs: int) -> None:
    _make_the_first_runs()
    strides = {model: model._default_manager.latest("pk").pk for model in COPIED}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda model: _multiply(model, runs // RUNS, strides), COPIED))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE; CHECKPOINT")


def _make_the_first_runs() -> None:
    add_user = partial(accounts.add_user, actor=accounts.COMMAND_LINE, password=secrets.token_hex(), roles=ROLES)
    person = add_user(name="everywhere").actor
    add_user(name="scoped", workflows=[journals.RARE_WORKFLOW])
    apply_policy(actor=accounts.COMMAND_LINE, text=journals.policy(settings.RECOVERY_HOME / "shop.db"))
    file = settings.RECOVERY_HOME / "journal.jsonl"
    file.write_text("".join(each.text for each in journals.journals(timezone.now())))
    if error := imports.import_paths(actor=accounts.COMMAND_LINE, paths=[file]).files[0].error:
        raise error
    for number in journals.troubled("proposed"):
        run = models.Run.objects.get(name=f"order-{journals.order_id(number)}")
        action, version = run.actions.get(), view_of(run).version
        skip = Choice(Disposition.SKIP)
        settling.dispose(actor=person, run=run, version=version, key=action.key, choice=skip, reason="Paid by hand")
        teamwork.assign(actor=person, item=action, to=person.name, comment="I have asked the bank")
    # As if each had been asked about often, and were backing off.
    models.Lookup.objects.update(due_at=timezone.now() + timedelta(hours=6))


def _multiply(model: type[Model], copies: int, strides: dict[type[Model], int]) -> None:
    """Its indexes are dropped meanwhile, since building them afresh is several times as quick."""
    table, fields = model._meta.db_table, model._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join(_copy_of(field, strides) for field in fields)
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'")
        cursor.execute(_INDEXES, [table, table])
        indexes = cursor.fetchall()
        for drop, _ in indexes:
            cursor.execute(drop)
        cursor.execute(f"CREATE TEMPORARY TABLE first_{table} AS SELECT * FROM {table} ORDER BY 1")
        copy = f"LATERAL (SELECT {values} FROM first_{table} OFFSET 0) AS each"
        cursor.execute(f"INSERT INTO {table} ({columns}) SELECT each.* FROM generate_series(1, {copies - 1}) n, {copy}")
        for _, create in indexes:
            cursor.execute(create)
        if model._meta.auto_field:
            cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), {copies * strides[model]})")
        cursor.execute(f"VACUUM {table}")
    connection.close()


def _copy_of(field: "Field[Any, Any]", strides: dict[type[Model], int]) -> str:
    """The SQL for a column of copy `n`."""
    column, target = f'"{field.column}"', field.related_model or (field.primary_key and field.model)
    if field is models.Term._meta.get_field("action"):
        return f"CASE WHEN {column} = 0 THEN 0 ELSE {column} + n * {strides[models.Action]} END"
    if isinstance(target, type) and target in strides:
        return f"{column} + n * {strides[target]}"
    if isinstance(field, TextField | CharField):
        return f"replace({column}, '{MARK}', ({MARK} + n)::text)"
    return column


_INDEXES = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = %s::regclass AND contype = 'u'
    UNION ALL
    SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = %s::regclass AND NOT indisunique
"""
