from datetime import timedelta

from examples import payments
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Tally
from recovery.selectors.overview import recent_days
from recovery.services import runs, settling, teamwork
from recovery.services.tallies import fold_tallies
from tests.support.journals import KEY, START, Journal, interrupted
from tests.web.test_lists import fill
from tests.web.visitors import Visitor, address


def test_an_empty_console_shows_both_ways_to_begin(operator, admin):
    page = operator.open("home")
    assert ("No runs yet" in page.text, "export RECOVERY_URL=http://testserver/" in page.text) == (True, True)
    assert "Upload files" in page.text
    assert "Create a worker token" in admin.open("home").text


def test_each_person_is_shown_the_oldest_of_their_own_work(world, operator, approver, auditor):
    world.policy()
    fill(world, [1])
    doubt = world.load(interrupted("oldest", start=START - timedelta(hours=9)).dispatched()).actions.get()
    teamwork.assign(actor=world.operator, item=doubt, to="operator")
    page = operator.open("home")
    assert ("5 items need you" in page.text, "1 assigned to you" in page.text) == (True, True)
    assert page.element("oldest")["href"].startswith(address("action", doubt))
    assert approver.open("home").element("oldest")["href"].startswith("/approvals/")
    assert "7 items need a person" in auditor.open("home").text


def test_interruptions_and_settlements_are_counted_once(world, service):
    world.load(interrupted("found").dispatched(stamp="5" * 32))
    payments.refund(service.url, "1042", 4900, "5" * 32)
    world.ask()
    late = interrupted("late").dispatched()
    world.load(late)
    world.load(late.completed())
    run = world.load(interrupted("typed").dispatched())
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.HAPPENED, "re_7"))
    world.load(interrupted("yesterday", start=START - timedelta(days=1)))
    assert world.differences() == []
    for _ in range(2):
        days, total = recent_days(world.operator)
        assert ([day.interruptions for day in days[-2:]], total.ways) == (
            [1, 3],
            {"lookup": 1, "worker": 1, "happened": 1},
        )
        assert timedelta(minutes=29) < total.time_to_settle < timedelta(minutes=32)
        fold_tallies()
    assert Tally.objects.count() == 5
    assert recent_days(world.outsider)[1].interruptions == 0
    assert "2 March: 3" in Visitor(world.operator).open("home").text


def test_a_grant_that_lapses_is_no_new_interruption(world):
    world.policy()
    world.do(runs.resume, world.load(interrupted()), objective_applies=True)
    world.wait(hours=12)
    assert (world.counts()["stuck_runs"], recent_days(world.operator)[1].interruptions) == (1, 1)


def test_runs_that_fail_the_same_checks_are_one_group(world, operator):
    world.policy()
    old = [Journal(f"old-{number}").started(workflow_version="2").checkpoint() for number in range(3)]
    world.load(*old, Journal("worse").started(workflow_version="2").checkpoint().dispatched(), interrupted("ready"))
    page = operator.open("blockers")
    assert page.text.index("3 runs of refunds") < page.text.index("1 run of refunds")
    listed = operator.client.get(page.element("group-1")["href"]).text
    assert (listed.count('id="row-'), "worse" in listed) == (3, False)


def test_the_overviews_queries_do_not_grow_with_the_runs(world, operator, django_assert_max_num_queries):
    world.policy()
    counts = set()
    for numbers in (range(1), range(1, 4)):
        fill(world, numbers)
        with django_assert_max_num_queries(22) as home:
            operator.open("home")
        with django_assert_max_num_queries(9) as groups:
            operator.open("blockers")
        counts.add((len(home), len(groups)))
    assert len(counts) == 1
