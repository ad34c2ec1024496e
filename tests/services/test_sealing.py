import json
from dataclasses import replace

import pytest
import rfc8785
from django.db import IntegrityError, connection, transaction

from recovery import tasks
from recovery.audit.errors import Broken
from recovery.models import Actor, AuditEntry, Leaf, StoredRecord, Unsealed
from recovery.readers.redaction import without_result
from recovery.selectors import leaves
from recovery.selectors.sealed_log import log_status
from recovery.services import audit, runs, sealing
from recovery.services.accounts import COMMAND_LINE
from recovery.services.bundles import feed
from recovery.services.checking import check_log
from tests.support.journals import Journal, interrupted, policy_text
from tests.support.sealed import behind_its_back, exported, sealed, verified
from tests.support.workers import Worker


@pytest.fixture
def run(world):
    world.policy()
    run = world.load(interrupted().dispatched().completed(result={"card": "ending 4242"}))
    world.do(runs.abandon, run)
    sealing.seal()
    return run


def test_the_sweep_seals_every_entry_and_then_costs_one_query(world, django_assert_num_queries):
    world.policy()
    world.load(interrupted("a"), interrupted("b"))
    world.wait(seconds=30)
    assert (log_status().unsealed, log_status().lag.total_seconds()) == (4, 30)
    tasks.sweep()
    status = log_status()
    assert (status.size, status.head.size, status.unsealed, status.lag.total_seconds(), status.fork) == (4, 4, 0, 0, "")
    said = [(entry["kind"], entry["run"], entry.get("records", {}).get("count")) for entry in sealed()]
    assert said[1:] == [("import", None, None), ("records.sealed", "a", 3), ("records.sealed", "b", 3)]
    with django_assert_num_queries(1):
        sealing.seal()


@pytest.mark.parametrize("few", [2, 3, 4])
def test_a_long_run_is_committed_to_whole(world, monkeypatch, few):
    monkeypatch.setattr(leaves, "FEW_RECORDS", few)
    world.load(interrupted())
    sealing.seal()
    assert sealed()[-1]["records"]["count"] == StoredRecord.objects.count() == 3


def test_any_text_or_number_makes_a_canonical_entry(db):
    deep = []
    for _ in range(200):
        deep = [deep]
    numbers = [2**53 - 1, 2**53, -(10**5000), 1e16, 1e-7, -0.0, 50.0, float("nan"), float("inf")]
    detail = {"text": "a\0b\ud800\U0001f600\u2028", "\udfff": numbers, "deep": deep, "records": [2**60]}
    audit.record("odd", Actor("x\0\ud800", frozenset()), detail)
    assert check_log().entries == 1
    body = bytes(Leaf.objects.get().body)
    assert rfc8785.dumps(json.loads(body)) == body
    kept = json.loads(body)["detail"]
    assert kept["text"] == "a\0b\\ud800\U0001f600\u2028"
    assert kept["\\udfff"] == [2**53 - 1, str(2**53), "-1" + "0" * 5000, "1e+16", 1e-7, 0, 50, "nan", "inf"]
    assert verified(exported()).entries == 2


def test_an_unreadable_row_holds_up_no_other(db):
    Unsealed.objects.create(entry=AuditEntry.objects.create(kind="odd", actor="x", data="{"))
    audit.record("next", COMMAND_LINE, {})
    assert check_log().entries == 2


@pytest.mark.parametrize("table", ["recovery_auditentry", "recovery_leaf"])
def test_the_database_refuses_to_change_or_delete_an_entry(run, table):
    column = "kind" if table == "recovery_auditentry" else "own"
    wholesale = f"REPLACE INTO {table} SELECT * FROM {table}"
    if connection.vendor == "postgresql":
        connection.check_constraints()
        wholesale = f"TRUNCATE {table} CASCADE"
    for statement in (f"UPDATE {table} SET {column} = {column}", f"DELETE FROM {table}", wholesale):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE recovery_auditentry SET actor = 'x' WHERE kind = 'run.abandoned'", r"entry 4 .* was changed: by"),
        ("UPDATE recovery_auditentry SET data = '{}' WHERE kind = 'run.abandoned'", "was changed: detail"),
        ("UPDATE recovery_storedrecord SET data = replace(data, '4900', '9400')", r"record \d+ of run .* was changed"),
        ("UPDATE recovery_storedrecord SET data = replace(data, '4242', '2424')", r"record \d+ of run .* was changed"),
        ("DELETE FROM recovery_storedrecord WHERE type = 'action.completed'", "order-1042, sealed by .* was deleted"),
        ("DELETE FROM recovery_storedrecord WHERE type = 'heartbeat'", "order-1042, sealed by .* was deleted"),
        ("UPDATE recovery_opening SET pairs = salt", "hashes of the records"),
    ],
)
def test_an_altered_row_or_record_fails_the_check_and_every_export(run, statement, named):
    assert check_log().records == StoredRecord.objects.count()
    behind_its_back(statement)
    with pytest.raises(Broken, match=named):
        check_log()
    for actor in (COMMAND_LINE, replace(COMMAND_LINE, sees_arguments=False)):
        with pytest.raises(Broken, match=f"found its own store altered: .*{named}"):
            verified(exported(actor))


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ('UPDATE recovery_leaf SET body = nodes WHERE "index" = 1', "entry 1 was changed"),
        ('DELETE FROM recovery_leaf WHERE "index" = 1', "entry 1 was dropped"),
        ("UPDATE recovery_policyversion SET text = text || ' '", r"version \d+ of policy, sealed by entry 0, was"),
        ("UPDATE recovery_log SET size = 3, signed = 3", "truncated: a head of 5 entries was signed"),
        ("UPDATE recovery_head SET note = replace(note, '\n5\n', '\n4\n')", "the head of 5 entries was changed"),
        (
            "INSERT INTO recovery_auditentry (at, kind, refused, actor, roles, workflow, policy_version, data) "
            "SELECT at, 'forged', refused, actor, roles, workflow, 0, data FROM recovery_auditentry LIMIT 1",
            r"\(forged\) was added",
        ),
    ],
)
def test_an_altered_tree_fails_the_check(run, statement, named):
    behind_its_back(statement)
    with pytest.raises(Broken, match=named):
        check_log()


def test_a_result_may_go_only_if_its_tool_is_read_only(world):
    world.load(Journal().started().dispatched("read", tool="read_order").completed("read", result="the order"))
    sealing.seal()
    world.policy()
    assert "the order" not in str(list(StoredRecord.objects.values()))
    check_log()
    assert verified(exported()).bare_records == 1
    world.policy(text=policy_text().replace("read_only = true", ""))
    check_log()


def test_dropping_an_effects_result_as_if_it_were_read_only_shows(run):

    stored = StoredRecord.objects.get(type="action.completed")
    StoredRecord.objects.filter(pk=stored.pk).update(data=StoredRecord.encode(without_result(stored.record)))
    with pytest.raises(Broken, match=f"record {stored.pk} of run"):
        check_log()


def test_a_bundle_verifies_with_and_without_arguments_and_leaks_no_digest(run):
    shown, withheld = exported(), exported(replace(COMMAND_LINE, sees_arguments=False))
    count = StoredRecord.objects.count()
    assert (verified(shown).records, verified(withheld).records, verified(withheld).closed_records) == (count, 0, count)
    assert (b"ending 4242" in shown, b"ending 4242" in exported(with_records=False)) == (True, False)
    for hidden in ("ending 4242", "amount_cents", *StoredRecord.objects.values_list("digest", flat=True)):
        assert hidden.encode() not in withheld


def test_a_filtered_bundle_holds_what_was_chosen_and_its_own_entry(run):
    statements = {}

    def documents():
        yield "log.json", {"run": run.name}
        statements["population"] = {"count": 1}

    chosen = AuditEntry.objects.filter(kind="run.abandoned")
    export = exported(entries=chosen, runs=None, documents=documents(), statements=statements)
    proved = verified(export)
    assert (proved.entries, proved.documents, proved.statements) == (2, 1, {"population": {"count": 1}})
    kinds = [line["entry"]["kind"] for line in map(json.loads, export.splitlines()) if "entry" in line]
    assert kinds == ["run.abandoned", "log.exported"]


@pytest.mark.parametrize("filtered", [False, True])
def test_the_feed_misses_nothing_from_page_to_page(db, filtered):
    entries = AuditEntry.objects.filter(kind="even") if filtered else None
    cursor, pages = 0, b""
    for number in range(20):
        audit.record("odd" if number % 2 else "even", COMMAND_LINE, {"number": number})
        while number % 5 == 4:
            page = feed(entries=entries, cursor=cursor, limit=2 if number < 15 else None)
            cursor, pages = page.next_cursor, pages + b"".join(page.lines)
            if not page.more:
                break
    numbers = [json.loads(line)["entry"]["detail"]["number"] for line in pages.splitlines()]
    assert numbers == list(range(0, 20, 2 if filtered else 1))
    assert (verified(pages).entries, verified(pages).has_gaps, cursor) == (len(numbers), filtered, 20)


def test_an_unreadable_import_is_an_entry_that_quotes_nothing_of_it(world):
    world.import_text(interrupted().add("action.Zebedee").text)
    entry = world.last_entry()
    assert (entry.kind, entry.refused, entry.detail["code"], entry.detail["line"]) == ("import", True, "unreadable", 4)
    assert "Zebedee" not in entry.data


def test_the_check_counts_the_records_that_no_entry_covers_until_a_bundle_does(world):
    world.policy()
    Worker(world).start()
    stored = StoredRecord.objects.count()
    assert (check_log().records, check_log().unsealed_records) == (0, stored)
    exported()
    assert (check_log().records, check_log().unsealed_records) == (stored, 0)
