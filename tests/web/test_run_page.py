"""The parts of a run's page that explain it."""

import pytest

from recovery.domain.briefing import brief, brief_successor
from recovery.domain.grants import GrantKind
from recovery.selectors.runs import view_of
from recovery.services import runs
from recovery.web import items
from tests.support.journals import KEY, Journal, interrupted
from tests.web.visitors import address


def test_the_timeline_can_show_only_problems(world, operator):
    journal = interrupted().dispatched("fine").completed("fine").dispatched(arguments={})
    run = world.load(journal.add("action.uncertain", action=KEY))
    timeline = operator.open("run", run, problems=1).text.partition("Problems only")[2]
    assert (timeline.count("Action sent"), "No clear answer" in timeline, "Run started" in timeline) == (1, True, False)


def test_checkpoints_and_permissions_are_compared(world, operator):
    world.policy()
    later = {"completed_steps": ["read", "price"], "permissions": ["orders.read", "orders.delete"]}
    text = operator.open("run", world.load(interrupted().checkpoint("cp-2", **later))).text
    changes = text.partition("From cp-1 to cp-2")[2].partition("Permissions then and now")[0]
    assert all(each in changes for each in ("Added: price", "Removed: payments.refund", "Added: orders.delete"))
    assert "Objective" not in changes
    assert "orders.delete Held Not allowed Not given" in text
    assert "payments.refund Not held Allowed Given" in text


def test_what_the_worker_will_be_told_comes_before_resume(world, operator):
    world.policy()
    run = world.load(interrupted().dispatched().completed().planned("next", arguments={}))
    told = operator.open("run", run).text.partition("What the worker will be told")[2].partition("The test runs")[0]
    assert "Checkpoint cp-1, as epoch 2" in told
    assert f"Do it issue_refund next Use result issue_refund {KEY}, with receipt re_1" in told


def test_the_preview_of_a_new_run_is_what_its_worker_gets(world):
    world.policy(tool="approval = true")
    journal = Journal().started(limits={"turns": 5}).checkpoint().add("usage", turns=5).dispatched().completed()
    run = world.load(
        journal.planned("next", arguments={}).approval("requested", key="next").approval("granted", key="next")
    )
    view = view_of(run)
    preview = brief_successor(view.assessment.run, view.records)
    real = brief(world.assessment(world.do(runs.new_run, run)), GrantKind.NEW_RUN)
    assert (preview.actions, preview.permissions, preview.epoch) == (real.actions, real.permissions, real.epoch)
    assert (preview.limits, preview.actions[0].receipt) == (real.limits, "re_1")


@pytest.mark.parametrize(
    ("inputs", "warning"),
    [
        (["ledger"], None),
        ({"ledger": 7}, None),
        ([{"name": "ledger", "version": "6"}], "It used version 6 of ledger, and the checkpoint has 7"),
        (["ledger", "draft"], "It used draft, which is not among"),
        ([], "It did not use ledger"),
        ([[1], None, {"a": 1}], "It did not use ledger"),
    ],
)
def test_an_accepted_output_is_held_against_the_evidence(world, operator, inputs, warning):
    journal = Journal().started().checkpoint(evidence=[{"name": "ledger", "version": "7"}])
    text = operator.open("run", world.load(journal.add("output.accepted", inputs=inputs))).text
    assert warning in text if warning else "does not rest on" not in text


def test_exact_times_are_in_the_browsers_zone(operator, doubt):
    for zone, shown in (("Asia/Tokyo", "18:00:04 JST"), ("../../nowhere", "09:00:04 UTC")):
        operator.client.cookies["recovery_zone"] = zone
        assert f"was last heard at 2026-03-02 {shown}" in operator.open("run", doubt.run).text
        assert shown in operator.open("action", doubt).text


def test_a_run_of_ten_thousand_records_opens_with_its_blockers_first(world, operator, monkeypatch):
    world.policy()
    journal = interrupted(start=world.now.replace(day=1, hour=12))
    for number in range(5000):
        journal.dispatched(f"refund:{number}", arguments={"n": number}).completed(f"refund:{number}", f"re_{number}")
    run = world.load(journal.dispatched("last"))
    page = operator.open("run", run)
    places = [
        page.text.index(words) for words in ("last was sent and has no receipt", "Completed steps", "Problems only")
    ]
    assert (places == sorted(places), len(page.html) < 120_000) == (True, True)

    monkeypatch.delattr(items, "view_of")  # While nothing changes, a poll must not judge the run again.
    pulse = {"pulse": page.element("item")["data-pulse"]}
    assert operator.client.get(address("run", run), pulse, headers={"HX-Target": "item"}).status_code == 204
