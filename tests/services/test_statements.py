from datetime import timedelta, timezone

import pytest
from django.db import DataError, connection, transaction

from recovery.models import Run, prepared
from recovery.models.sending import FEW, WRITES_AT_ONCE, written_together
from recovery.models.statements import create, fetch, select_each, update
from tests.support.journals import LATER

TEXTS = ["plain", 'it\'s "quoted" \\ {} %s', "null", "true", "[1]", "😀 é", " "]
NAMED = "SELECT name, root FROM recovery_run WHERE workflow = {} AND name {}"


def rows():
    return list(Run.objects.order_by("id").values())


def on_postgresql():
    if connection.vendor != "postgresql":
        pytest.skip("only PostgreSQL prepares statements and bounds a text's length")


@pytest.mark.parametrize("count", [1, 3, FEW + 1, 1100])
def test_rows_are_written_and_read_as_the_orm_does_it(db, count):
    at = LATER.replace(microsecond=7).astimezone(timezone(timedelta(hours=2)))
    runs = [Run(workflow="w", name=f"{n} {TEXTS[n % 7]}", root=TEXTS[n % 7], since=at) for n in range(count)]
    create(runs)
    for number, run in enumerate(runs):
        run.stuck, run.moves, run.probe_times = bool(number % 2), 2**40 + number, {run.root: "later"}
        run.due_at = at if number % 3 else None
    update(runs, ["stuck", "moves", "probe_times", "due_at", "assignee"])
    wanted = [{field.attname: getattr(run, field.attname) for field in Run._meta.concrete_fields} for run in runs]
    assert rows() == wanted
    assert Run.objects.filter(since=at).count() == count
    fetched = fetch(Run, "name {} ORDER BY id", [run.name for run in runs])
    assert [{name: getattr(run, name) for name in wanted[0]} for run in fetched] == wanted


@pytest.mark.parametrize("others", [0, 6000])
def test_each_select_gets_its_own_answer(db, others):
    create([Run(workflow=workflow, name=name, root=workflow) for workflow in "vw" for name in "ab"])
    asks = [(NAMED, "w", ["a", *map(str, range(others))]), (NAMED, "w", []), (NAMED, "v", ["b"])]
    assert select_each(asks) == [[["a", "w"]], [], [["b", "v"]]]


@pytest.mark.parametrize("count", [1, 2, WRITES_AT_ONCE + 3])
def test_writes_that_go_together_all_arrive(db, count):
    create(runs := [Run(workflow="w", name=str(number), root="a") for number in range(count)])
    with written_together():
        for run in runs:
            run.root = f"root of {run.name}"
        update(runs, ["root"])
    assert [row["root"] for row in rows()] == [f"root of {number}" for number in range(count)]


def test_a_text_that_is_too_long_is_refused_and_not_cut(db):
    on_postgresql()
    with pytest.raises(DataError), transaction.atomic():
        create([Run(workflow="w", name="a", root="a", grant="g" * 41)])


@pytest.mark.parametrize("wanted", [True, False])
def test_statements_are_prepared_unless_that_is_switched_off(db, monkeypatch, wanted):
    on_postgresql()
    monkeypatch.setitem(connection.settings_dict, "PREPARE", wanted)
    monkeypatch.setattr(prepared, "PLAN_SECONDS", 0)
    for _ in range(prepared.USES_BEFORE_PREPARING + 2):
        assert fetch(Run, f"name = {{}} /* {wanted} */", "a") == []
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_prepared_statements WHERE strpos(statement, %s) > 0", [f"/* {wanted}"])
        assert cursor.fetchone() == (int(wanted),)
