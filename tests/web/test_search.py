import pytest
from django.db import connection

from recovery.models import Term
from recovery.selectors import search as searching
from recovery.selectors.search import search
from tests.support.journals import interrupted

STAMP = "5a" * 16
ARGUMENTS = {"order": {"id": "SO-77311"}, "to": "Ann Lee <ann@example.com>", "cents": 4900, "api_key": "hunter2hunter2"}


@pytest.fixture
def paid(world):
    journal = interrupted("return-2093").dispatched("refund:a61", arguments=ARGUMENTS, stamp=STAMP)
    world.load(interrupted("another").dispatched(arguments={}), journal)
    return world.load(journal.completed("refund:a61", receipt={"id": "re_3Pq"})).actions.get()


def test_an_action_is_found_by_any_of_its_handles_and_values_only_with_the_permission(world, paid):
    for text in ("refund:a61", "a61", STAMP.upper()):
        assert search(world.operator, text).actions == search(world.auditor, text).actions == [paid]
        assert search(world.outsider, text).actions == []
    for text in ("so-77311", "77311", "order 77311", "ann@example.com", "4900", "re_3Pq"):
        assert (search(world.operator, text).actions, search(world.auditor, text).term) == ([paid], "")
    assert [search(world.auditor, text).runs for text in ("return-2093", "2093")] == [[paid.run]] * 2
    assert not Term.objects.filter(text__contains="hunter").exists()


def test_the_page_shows_hits_and_survives_odd_text(operator, auditor, paid):
    assert "SO-77311" in operator.open("search", q="77311").text
    assert "SO-77311" not in auditor.open("search", q=STAMP).html
    for text in ("\0", "%", "' OR 1=1 --", "9" * 5000, "[masked]", "<blink>"):
        page = operator.open("search", q=text)
        assert (page.status, "Nothing matches" in page.text, "<blink>" in page.html) == (200, True, False)


def test_a_common_term_gives_the_newest_runs_in_a_fixed_number_of_queries(
    world, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(searching, "MAX_HITS", 2)
    for number in range(3):
        world.load(interrupted(f"run-{number}").dispatched())
    actor = world.operator
    with django_assert_num_queries(2) as queries:
        found = search(actor, "1042")
        assert ([each.run.name for each in found.actions], found.more) == (["run-2", "run-1"], True)
    if connection.vendor == "sqlite":
        plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {queries[0]['sql']}").fetchall())
        assert ("SEARCH" in plan, "SCAN" in plan, "TEMP B-TREE" in plan) == (True, False, False)
