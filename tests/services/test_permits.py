"""The console's answer to a worker that asks to act."""

import pytest

from recovery.services import approvals, permits, runs, settling
from tests.support.journals import ARGUMENTS, KEY, policy_text
from tests.support.workers import Worker, approve


def test_a_done_action_answers_with_its_result_under_any_call_id(worker):
    worker.pay(call_id="call-1")
    for permit in (worker.ask(call_id="call-2"), worker.ask("another-key", call_id="call-2")):
        assert (permit.answer, permit.result) == ("already_done", {"id": f"re_{KEY}"})
    assert list(worker.world.assessment(worker.run).actions) == [KEY]


def test_the_same_key_with_other_arguments_is_refused_aloud(world, worker):
    worker.pay()
    assert worker.ask(arguments={**ARGUMENTS, "amount_cents": 1}).code == "arguments_changed"
    assert (world.last_entry().refused, world.action(worker.run).plan.arguments) == (True, ARGUMENTS)


def test_the_same_call_under_a_new_key_is_in_doubt_until_a_person_looks(world, worker):
    worker.pay()
    assert (worker.ask("second").answer, world.counts()) == ("in_doubt", {"unknown": 1})
    world.do(settling.acknowledge, worker.run, key="second", flag="possible_duplicate")
    worker.pay("second")
    assert world.counts() == {}


def test_an_open_attempt_is_never_sent_again(worker):
    worker.ask()
    assert worker.ask().code == "in_flight"
    worker.journal.add("action.uncertain", action=KEY, error="timeout")
    assert worker.ask().code == "outcome_unknown"


def test_a_repeated_request_opens_no_second_attempt_and_never_extends_send_by(world, worker):
    first = worker.ask()
    world.wait(seconds=10)
    again = worker.ask_again()
    assert (again.answer, again.stamp, again.send_by, again.send_within) == ("go", first.stamp, first.send_by, 20)
    world.wait(seconds=20)
    assert (worker.ask_again().code, len(world.action(worker.run).attempts)) == ("lapsed", 1)


def test_a_repeated_request_needs_the_approval_that_policy_has_begun_to_ask_for(world, worker):
    assert worker.ask().answer == "go"
    world.policy(tool="approval = true")
    assert worker.ask_again().code == "lapsed"
    worker.journal.add("action.not_sent", action=KEY)
    assert worker.ask().answer == "needs_approval"


@pytest.mark.parametrize("cause", ["rejected", "fenced"])
def test_refusing_a_late_copy_of_a_request_keeps_the_plan_that_the_approver_was_shown(world, worker, cause):
    world.policy(tool="approval = true")
    assert worker.ask().answer == "needs_approval"
    if cause == "rejected":
        world.do(approvals.deny_approval, worker.run, world.approver, key=KEY)
    else:
        world.do(runs.stop, worker.run)
    assert worker.ask_again().code == cause
    assert worker.poll().status == ("denied" if cause == "rejected" else "pending")
    assert (world.action(worker.run).plan.arguments, world.action(worker.run).attempts) == (ARGUMENTS, [])


def test_a_repeated_request_is_refused_once_policy_has_cut_its_approval_short(world, worker):
    world.policy(tool="approval = true")
    worker.ask()
    world.do(approvals.grant_approval, worker.run, world.approver, key=KEY)
    world.wait(seconds=10)
    assert (worker.ask().answer, worker.ask_again().answer) == ("go", "go")
    world.policy('approval_ttl = "5s"\napproval_wait = "1h"', "approval = true")
    assert worker.ask_again().code == "lapsed"


@pytest.mark.parametrize(("result", "same_stamp"), [("action.not_sent", True), ("action.failed", False)])
def test_the_stamp_changes_only_after_a_refusal(worker, result, same_stamp):
    first = worker.ask()
    worker.journal.add(result, action=KEY, error="no")
    assert (worker.ask().stamp == first.stamp) == same_stamp


@pytest.mark.parametrize("console_saw_it", [False, True])
def test_a_request_that_was_given_up_leaves_no_attempt_and_no_flag(world, worker, console_saw_it):
    world.policy(tool="approval = true")
    request = worker.journal.dispatched().records
    if console_saw_it:
        permits.request_permit(sender=worker.sender, records=request)
    worker.journal.add("action.not_sent", action=KEY, dispatch=request[0].seq)
    worker.send()
    assert all(not (action.attempts or action.flags) for action in world.assessment(worker.run).actions.values())


def test_a_fenced_worker_is_refused_and_its_late_receipt_is_kept(world, worker):
    worker.ask()
    world.do(runs.stop, worker.run)
    assert worker.ask_again().code == worker.ask("next", arguments={}).code == "fenced"
    worker.journal.completed().add("run.stopped", reason="fenced")
    assert worker.send().fenced
    assert (world.action(worker.run).outcome, world.blockers(worker.run)) == ("completed", {})


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (policy_text(tool="disabled = true"), "tool_disabled"),
        (policy_text().replace(', "payments.refund"]', "]"), "permission"),
        (policy_text("retired = true"), "objective"),
    ],
)
def test_every_permit_is_held_to_todays_policy(world, worker, change, code):
    world.policy(text=change)
    assert worker.ask().code == code


def test_an_approval_is_asked_for_once_and_spent_by_one_attempt(world, worker):
    world.policy(tool="approval = true")
    waiting = worker.ask()
    assert (waiting.answer, worker.ask().approval, worker.poll().status) == (
        "needs_approval",
        waiting.approval,
        "pending",
    )
    approve(world, worker)
    assert (worker.poll().status, worker.ask().approval) == ("granted", waiting.approval)
    worker.journal.add("action.failed", action=KEY, error="no")
    assert worker.ask().answer == "needs_approval"
    assert world.counts() == {"approvals": 1}
    approve(world, worker, approvals.deny_approval)
    assert (worker.poll().status, worker.ask().code, world.action(worker.run).flags) == ("denied", "rejected", {})


def test_a_worker_cannot_approve_its_own_action(world, worker):
    worker.journal.planned().approval("granted")
    assert worker.ask().answer == "needs_approval"


def test_a_polling_worker_is_alive_and_changed_evidence_stops_it_after_the_wait(world):
    world.policy()
    worker = Worker(world).start(evidence=[{"name": "price", "version": "1"}])
    worker.journal.planned()
    for _ in range(4):
        assert worker.poll().status == "pending"
        world.wait(minutes=3)
    assert world.assessment(worker.run).run.alive
    approve(world, worker)
    worker.journal.add("fact.observed", name="price", value="2")
    assert worker.ask().code == "evidence_changed"


def test_a_workflow_scoped_key_is_one_action_for_every_run(world, worker):
    other = Worker(world, "other").start()
    worker.ask(scope="workflow")
    assert other.ask().answer == "in_doubt"
    worker.journal.completed()
    worker.send()
    assert (other.ask().answer, world.counts()) == ("already_done", {})


def test_a_retry_after_a_refusal_is_checked_against_its_twins(worker):
    worker.ask("first")
    worker.journal.add("action.failed", action="first", error="no")
    worker.pay("second")
    assert worker.ask("first").answer == "in_doubt"


@pytest.mark.parametrize("result", ["action.not_sent", "action.failed"])
def test_giving_up_on_a_refused_request_does_not_settle_the_earlier_attempt(worker, result):
    assert (worker.ask().answer, worker.ask().answer) == ("go", "in_doubt")
    worker.journal.add(result, action=KEY, error="no")
    assert worker.ask().answer == "in_doubt"


@pytest.mark.parametrize("sent", [True, False])
def test_an_acknowledgement_does_not_let_the_twin_of_a_doubt_through(world, worker, sent):
    worker.ask() if sent else worker.journal.planned(step="refund").add("step.completed", step="refund")
    assert worker.ask("twin").answer == "in_doubt"
    if sent:
        world.do(settling.acknowledge, worker.run, key="twin", flag="possible_duplicate")
    assert worker.ask("twin").code == "outcome_unknown"


def test_a_read_cannot_take_over_the_key_of_an_effect(worker):
    worker.ask()
    assert worker.ask(tool="read_order").code == "arguments_changed"
