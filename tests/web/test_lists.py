from datetime import timedelta
from pathlib import Path

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Action, Run
from recovery.services import settling
from recovery.web.queues import QUEUES
from tests.support.journals import KEY, START, interrupted
from tests.web.visitors import address

SCENARIOS = Path(__file__).parents[1] / "data" / "scenarios"


def fill(world, numbers):
    """For each number, an item in every queue."""
    for number in numbers:
        run = world.load(interrupted(f"doubt-{number}").dispatched())
        world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
        world.load(interrupted(f"ready-{number}"))
        world.load(interrupted(f"lapsed-{number}", start=START - timedelta(hours=2)).planned().approval("requested"))


@pytest.mark.parametrize("name", QUEUES)
def test_a_lists_queries_do_not_grow_with_its_rows(
    world, operator, django_assert_num_queries, django_assert_max_num_queries, name
):
    world.policy()
    operator.open("counts")  # A process's first request on a connection also checks for a restore.
    whole_pages = set()
    for numbers in (range(1), range(1, 4)):
        fill(world, numbers)
        with django_assert_num_queries(4):
            assert 'id="row-' in operator.client.get(address("queue", name), headers={"HX-Target": "list"}).text
        with django_assert_max_num_queries(23) as queries:  # With the counts, and the first item beside the list.
            operator.open("queue", name)
        whole_pages.add(len(queries))
    assert len(whole_pages) == 1


def test_the_audit_logs_queries_do_not_grow_with_its_rows(world, auditor, django_assert_num_queries):
    world.policy()
    for numbers in (range(1), range(1, 4)):
        fill(world, numbers)
        with django_assert_num_queries(6):
            assert "Disposition: skip it proposed by operator" in auditor.open("audit").text


def test_a_queue_is_paged_oldest_first(world, operator):
    world.load(*(interrupted(f"run-{n:02}", start=START - timedelta(minutes=n)) for n in range(52)))
    first, second = (operator.open("queue", "stuck_runs", page=page).text for page in (1, 2))
    assert first.index("run-51") < first.index("run-02")
    assert ("run-01" in first, "run-01" in second) == (False, True)
    assert all("run-51" in operator.open("queue", "stuck_runs", page=page).text for page in (9, 0, "x", "9" * 30))


def test_names_and_filters_stay_text_in_a_list(world, operator):
    name = """<i>{0} 100%s '"\\"""
    world.load(
        interrupted(name, workflow=name).dispatched(tool=name, arguments={name: name}), interrupted().dispatched()
    )
    for queue in ("unknown", "stuck_runs"):
        page = operator.open("queue", queue, workflow=name)
        assert (page.html.count('id="row-'), name in page.text, "<i>" in page.html) == (1, True, False)


def test_the_sidebar_counts_each_queue(world, operator):
    fill(world, [1])
    assert "Outcome unknown 1 Approvals 1 Expired 1" in operator.open("counts").text


def test_pages_stop_counting_a_long_queue_and_say_so_while_the_api_counts_it_all(world, operator):
    Run.objects.bulk_create(
        Run(workflow="refunds", name=f"run-{n}", stuck=True, blockers="version" if n < 1000 else "effects")
        for n in range(1005)
    )
    overview = operator.open("home").text
    assert "Stuck runs 999+ Ready 0" in overview
    assert "oldest 1000 stuck runs" in overview
    assert ("1000 runs of refunds" in overview, "5 runs of refunds" in overview) == (True, False)
    assert "5 runs of refunds" in operator.open("blockers").text
    assert world.counts() == {"stuck_runs": 1005}


def test_an_item_is_sent_again_only_once_it_has_changed(world, operator, doubt):
    pulse = operator.open("action", doubt).element("item")["data-pulse"]

    def poll():
        return operator.client.get(address("action", doubt), {"pulse": pulse}, headers={"HX-Target": "item"})

    assert poll().status_code == 204
    world.load(interrupted().dispatched().completed())
    assert ("re_1" in poll().text, "<html" in poll().text, "HX-Target" in poll()["Vary"]) == (True, False, True)


def test_every_scenario_can_be_opened(world, both):
    for number, path in enumerate(sorted(SCENARIOS.glob("*/*.jsonl"))):
        world.import_text(path.read_text().replace("monthly-report", f"workflow-{number}"))
    pages = [("run", run) for run in Run.objects.all()]
    pages += [("approval" if row.approval else "action", row) for row in Action.objects.all()]
    assert len(pages) > 100
    assert {both.client.get(address(*page)).status_code for page in pages} == {200}
