from dataclasses import replace
from datetime import timedelta

import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.models import AuditEntry, Run
from recovery.selectors import outages
from recovery.services import approvals, claims, live, permits, resuming, runs, settling, uptime
from tests.support.journals import ARGUMENTS, KEY, Journal, policy_text

NEEDED = ["payments.refund"]


class Worker:
    """One process with one run. Its journal is what it has queued to send."""

    def __init__(self, world, run="order-1042", process="first"):
        self.world, self.journal = world, Journal(run)
        self.sender = live.Sender("agents", "worker", frozenset({"refunds"}), process)

    @property
    def run(self):
        return Run.objects.get(name=self.journal.run)

    def queued(self):
        self.world.clock.shift(0.01)
        records, self.journal.raw = self.journal.records, []
        return records

    def send(self):
        return live.append_live(sender=self.sender, records=self.queued()).runs[0]

    def start(self, **checkpoint):
        self.journal.started().checkpoint(**checkpoint)
        self.send()
        return self

    def ask(self, key=KEY, **fields):
        self.journal.dispatched(key, **fields)
        self.request = self.queued()
        return self.ask_again()

    def ask_again(self):
        return permits.request_permit(sender=self.sender, records=self.request)[0]

    def pay(self, key=KEY, **fields):
        permit = self.ask(key, **fields)
        assert permit.answer == "go", permit
        self.journal.completed(key, f"re_{key}", result={"id": f"re_{key}"})
        self.send()
        return permit

    def poll(self):
        place = {"workflow": "refunds", "run": self.journal.run, "epoch": self.journal.epoch}
        return permits.request_approval(sender=self.sender, key=KEY, records=self.queued(), **place)[0]

    def claim(self, grant=None, **report):
        self.world.clock.shift(0.01)
        grant = grant or claims.waiting_grants(sender=self.sender)[0].grant
        report = {"sandbox": self.sender.process, "workflow_version": "3", "permissions": NEEDED, **report}
        briefing, _ = claims.claim_grant(sender=self.sender, grant=grant, report=report)
        self.journal.run, self.journal.epoch, self.journal.seq = briefing.run, briefing.epoch, 1
        return briefing


@pytest.fixture
def worker(world):
    world.policy()
    yield Worker(world).start()
    assert world.differences() == []


def resumed(world, worker):
    world.wait(minutes=5)
    world.do(runs.resume, worker.run, objective_applies=True)
    return Worker(world, process="second")


def approve(world, worker, service=approvals.grant_approval):
    world.do(service, worker.run, actor=world.approver, key=KEY)


def test_live_records_are_timed_by_the_consoles_clock(world, worker):
    assert world.assessment(worker.run).verdict.state == "running"


def test_a_restarted_process_is_refused(world, worker):
    with pytest.raises(Refused, match="claim a grant"):
        Worker(world, process="restarted").start()
    for process in ("restarted", ""):
        other = Worker(world, process=process)
        other.journal.add("usage", seq=3, turns=1)
        with pytest.raises(Refused, match="held by agents"):
            other.send()
    assert world.last_entry().refused


def test_a_worker_writes_no_other_workflow_and_a_monitor_only_observes(world, worker):
    with pytest.raises(Refused, match="not for workflow payroll"):
        live.append_live(sender=worker.sender, records=Journal(workflow="payroll").started().records)
    monitor = live.Sender("probe", "monitor", None)
    with pytest.raises(Refused, match="observations only"):
        live.append_live(sender=monitor, records=Journal("other").started().records)
    assert live.append_live(sender=monitor, records=Journal().add("fact.observed", name="n", value=1).records).stored


def test_nothing_but_the_console_fences_a_live_epoch(world, worker):
    for journal in (
        Journal().resumed(),
        Journal().add("heartbeat", epoch=2),
        Journal("b").started(parent="order-1042"),
    ):
        assert world.import_text(journal.text).files[0].error.code == "not_holder"
        with pytest.raises(Refused):
            live.append_live(sender=replace(worker.sender, process=""), records=journal.records)
    assert worker.ask().answer == "go"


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


def test_policy_resumes_a_ready_run_at_most_three_times(world, worker):
    world.policy('resume = "when_ready"')
    for _ in range(5):
        world.wait(hours=1)
        resuming.resume_ready_runs()
    assert AuditEntry.objects.filter(kind="run.resumed", actor="the policy").count() == 3
    assert world.counts() == {"stuck_runs": 1, "ready": 1}


def test_policy_does_not_resume_what_a_person_stopped(world, worker):
    world.policy('resume = "when_ready"')
    world.do(runs.stop, worker.run)
    resuming.resume_ready_runs()
    assert claims.waiting_grants(sender=worker.sender) == []


def test_an_approval_can_resume_a_run_whose_worker_has_exited(world, worker):
    world.policy('resume = "after_approval"', "approval = true")
    worker.ask()
    world.wait(minutes=5)
    approve(world, worker)
    second = Worker(world, process="second")
    assert (second.claim().actions[0].approved, second.ask().answer) == (True, "go")


def test_an_outage_does_not_count_against_a_live_worker(world, worker):
    uptime.pulse()
    world.wait(hours=1)
    assert world.counts() == {}
    for _ in range(125):
        uptime.pulse()
        world.clock.shift(2)
    world.wait(seconds=0)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}


def test_remembered_uptime_spares_a_query_and_hides_no_outage(world, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(outages, "_remembered", [])
    uptime.pulse()
    outages.remember_uptime()
    with django_assert_num_queries(0):
        assert outages.outages() == []
    world.clock.shift(60)
    uptime.pulse()  # By another process.
    [(since, until)] = outages.outages()
    assert round((until - since).total_seconds()) == 60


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


def test_a_refresh_does_not_undo_a_persons_stop(world, worker):
    world.policy('resume = "when_ready"')
    world.do(runs.stop, worker.run)
    world.do(runs.refresh, worker.run)
    world.wait(hours=2)
    resuming.resume_ready_runs()
    assert world.counts() == {"stuck_runs": 1, "ready": 1}
