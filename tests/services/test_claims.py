"""Claiming a grant, and what the new epoch may do."""

from datetime import timedelta

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.services import claims, runs, settling
from tests.support.journals import KEY
from tests.support.workers import NEEDED, Worker, resumed


def test_polling_for_grants_assesses_a_run_only_when_it_has_changed(world, worker, django_assert_num_queries):
    sender = resumed(world, worker).sender
    offers = claims.waiting_grants(sender=sender)
    with django_assert_num_queries(2):
        assert claims.waiting_grants(sender=sender) == offers
    world.clock.move_to(offers[0].expires_at + timedelta(seconds=1))
    assert claims.waiting_grants(sender=sender) == []


def test_one_process_claims_a_grant_and_gets_the_same_answer_again(world, worker):
    worker.pay()
    second = resumed(world, worker)
    grant = claims.waiting_grants(sender=second.sender)[0].grant
    briefing = second.claim()
    assert (briefing.epoch, briefing.actions[0].instruction) == (2, "use_result")
    assert second.claim(grant) == briefing
    with pytest.raises(Refused, match="claimed by agents in sandbox second"):
        Worker(world, process="third").claim(grant)
    assert (worker.ask("late", arguments={}).code, second.ask("next", arguments={}).answer) == ("fenced", "go")


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"permissions": [*NEEDED, "orders.read"]}, "does not need"),
        ({"workflow_version": "4"}, "version 4"),
        ({"facts": {}}, "price must be read again"),
        ({"files": {"note": "00"}}, "not the file"),
        ({"state": {"ref": "moved"}}, "state has ref moved"),
    ],
)
def test_a_failed_claim_returns_the_run_to_the_queue_and_the_fence_stays(world, report, cause):
    world.policy()
    inputs = {"evidence": [{"name": "price", "version": "1"}], "artifacts": [{"path": "note", "sha256": "ab"}]}
    worker = Worker(world).start(state={"ref": "r1"}, **inputs)
    right = {"facts": {"price": "1"}, "files": {"note": "ab"}, "state": {"ref": "r1"}}
    with pytest.raises(Refused, match=cause):
        resumed(world, worker).claim(**right | report)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
    assert resumed(world, worker).claim(**right).epoch == 2
    assert worker.ask().code == "fenced"


def test_a_worker_is_offered_nothing_that_its_version_would_fail(world, worker):
    second = resumed(world, worker)
    assert [len(claims.waiting_grants(sender=second.sender, version=each)) for each in "34"] == [1, 0]


def test_after_a_resume_the_next_action_comes_first(world):
    world.policy()
    second = resumed(world, Worker(world).start(next_action={"action": KEY}))
    second.claim()
    assert second.ask("other", arguments={}).code == "out_of_order"
    second.pay()
    assert second.ask("other", arguments={}).answer == "go"


def test_a_refresh_permits_no_effect_and_ends_fenced(world, worker):
    world.wait(days=2)
    world.do(runs.refresh, worker.run)
    second = Worker(world, process="second")
    second.claim(permissions=["orders.read"])
    assert (second.ask().code, second.ask("read", tool="read_order").answer) == ("refresh_only", "go")
    second.journal.completed("read").wait(days=3).checkpoint("cp-2")
    assert second.send().fenced
    assert world.counts() == {"stuck_runs": 1, "ready": 1}


def test_a_new_runs_inherited_doubt_blocks_only_the_matching_permit(world, worker):
    worker.ask()
    world.wait(minutes=5)
    successor = world.do(runs.new_run, worker.run)
    second = Worker(world, process="second")
    assert second.claim().epoch == 1
    assert [second.ask().answer, second.ask("renamed").answer, second.ask("b", arguments={}).answer] == [
        "in_doubt",
        "in_doubt",
        "go",
    ]
    world.do(settling.dispose, successor, key=KEY, choice=Choice(Disposition.HAPPENED, "re_1"))
    assert second.ask().receipt == "re_1"
