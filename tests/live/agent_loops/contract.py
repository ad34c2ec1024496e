"""What must hold for each framework. The ledger pays every request, so it shows any repeat."""

import pytest

from tests.live.agent_loops.forks import forks
from tests.live.agent_loops.shop import PAY
from tests.live.harness import PATIENT
from tests.support.processes import wait_for

RUN, KEY = "order-1042", "refund:1042"
POINTS = ("asking", "between-saves", "before-permit", "after-permit", "after-effect", "after-receipt")


def resume(stage, *names):
    stage.report_gone(*names)
    for name in names:
        stage.resume(name)


def assert_paid_once(stage, order="1042", run=None):
    run = stage.run(run or f"order-{order}")
    assert (run["state"], run["damage"], run["needs_a_person"]) == ("completed", [], False)
    (refund,) = stage.paid(order)
    return refund


def is_disposed(stage, **order):
    """A retry is too early until the last attempt can no longer land."""
    run = stage.run(RUN)
    order |= {"version": run["version"], "reason": "Checked by hand"}
    return stage.site.request("POST", f"/runs/{run['id']}/dispose", json=order).is_success


def used(stage, name=RUN):
    usage = [each["body"] for each in stage.records(name) if each["type"] == "usage"]
    return [sum(each.get(kind, 0) for each in usage) for kind in ("turns", "tokens", "tool_calls")]


class Contract:
    shop = None

    @pytest.fixture
    def fork(self, stage):
        # Only the orchestrator's report makes a worker count as gone, however slow the machine is.
        stage.policy(stale_after="10m")
        with forks(stage, self.shop) as fork:
            yield fork

    def test_an_agent_killed_at_any_point_pays_exactly_once(self, stage, fork):
        orders = {str(number): point for number, point in enumerate(POINTS)}
        for agent in [fork("start", order=order, kill_at=point) for order, point in orders.items()]:
            agent.killed()
        assert [len(stage.paid(order)) for order in orders if orders[order] != "between-saves"] == [0, 0, 0, 1, 1]

        resume(stage, *(f"order-{order}" for order in orders))
        stage.policy(**PATIENT)
        lines = fork("work", grants=len(orders)).ended().splitlines()

        for order in orders:
            refund = assert_paid_once(stage, order)
            assert any(f"{order} heard pay-1" in line and refund["id"] in line for line in lines)
            assert "pending_steps" not in stage.run(f"order-{order}")["checkpoint"]

    def test_without_the_client_the_same_kill_pays_twice(self, stage, fork):
        fork("unprotected", kill_at="after-effect").killed()
        fork("unprotected").ended()
        assert len(stage.paid()) == 2

    def test_the_example_pays_once_and_a_restart_without_a_grant_pays_nothing(self, stage, fork):
        options = (*stage.options, "--folder", stage.folder / "example")
        fork("example", words=("start", "--kill-after-paying", *options)).killed()
        assert "RunExists" in fork("example", words=("start", *options)).ended(1)
        resume(stage, RUN)
        fork("example", words=("work", *options)).ended()
        assert_paid_once(stage)

    def test_an_approval_in_the_console_answers_the_frameworks_pause(self, stage, fork):
        agent = fork("start", gated=True)
        assert (stage.awaited(RUN), stage.paid()) == (KEY, [])
        stage.approve(RUN)
        agent.ended()
        assert_paid_once(stage)
        assert stage.run(RUN)["actions"][0]["call_id"] == "pay-1"
        assert used(stage) == [2, 200, 1]

    def test_a_denial_reaches_the_model_as_the_tools_result(self, stage, fork):
        agent = fork("start", gated=True)
        stage.deny(RUN)
        assert "heard pay-1" in agent.ended()
        assert (stage.run(RUN)["state"], stage.outcomes(RUN), stage.paid()) == ("completed", {KEY: "rejected"}, [])

    def test_an_approval_after_the_worker_has_left_is_applied_by_the_next(self, stage, fork):
        assert "ApprovalPending" in fork("start", gated=True, approval_wait=0).ended(1)
        stage.approve(RUN)
        stage.resume(RUN)
        fork("work", gated=True).ended()
        assert_paid_once(stage)

    @pytest.mark.parametrize("gated", [False, True])
    def test_a_repeat_gets_the_earlier_result_and_another_amount_is_refused(self, stage, fork, gated):
        turns = [[PAY], [("pay-2", *PAY[1:])], [("pay-3", "issue_refund", {"amount_cents": 9900})]]
        agent = fork("start", turns=turns, gated=gated)
        if gated:
            stage.approve(RUN)
        heard = dict(line.split(": ", 1) for line in agent.ended().splitlines() if " heard " in line)
        refund = assert_paid_once(stage)
        assert refund["id"] in heard["1042 heard pay-2"]
        assert "arguments_changed" in heard["1042 heard pay-3"]

    def test_one_action_asked_for_twice_in_a_batch_is_paid_once(self, stage, fork):
        output = fork("start", journal=True, turns=[[PAY, ("pay-2", *PAY[1:])]]).ended()
        (refund,) = stage.paid()
        assert output.count(refund["id"]) == 2

    def test_invalid_arguments_and_a_refusal_leave_no_doubt_and_the_model_may_try_again(self, stage, fork):
        wrong = [{"amount_cents": "much"}, {"amount_cents": 0}]
        fork("start", turns=[*([(f"bad-{n}", "issue_refund", each)] for n, each in enumerate(wrong)), [PAY]]).ended()
        assert_paid_once(stage)

    def test_an_exception_is_uncertain_and_stops_the_run_and_a_skip_becomes_the_result(self, stage, fork):
        stage.policy(lookup=False, stale_after="10m", second_person=False)
        output = fork("start", fail_at="after-permit").ended(1)
        assert "InDoubt" in output and "heard" not in output
        assert stage.outcomes(RUN) == {KEY: "outcome_unknown"}

        stage.decide(RUN, "dispose", action=KEY, disposition="skip", confirmation="I accept")
        stage.resume(RUN)
        assert "(skipped)" in fork("work").ended()
        assert (stage.run(RUN)["state"], stage.paid()) == ("completed", [])

    def test_a_call_that_the_state_is_past_is_made_again_if_a_person_says_so(self, stage, fork):
        script = {"turns": [[PAY], [("pay-2", "issue_refund", {"order_id": "9", "amount_cents": 100})]]}
        stage.policy(stale_after="10m", lookup=False, second_person=False)
        agent = fork("start", gated=True, **script)
        stage.approve(RUN)
        stage.wait(RUN, lambda run: len(run["actions"]) == 2 and any(each["request"] for each in run["actions"]))
        agent.process.kill()
        agent.killed()
        stage.report_gone(RUN)
        stage.deny(RUN)
        undo = {"disposition": "undone", "reference": "reversal-1", "again": True, "confirmation": "I accept"}
        wait_for(lambda: is_disposed(stage, action=KEY, **undo))
        stage.approve(RUN)
        stage.resume(RUN)
        fork("work", gated=True, **script).ended()
        assert (stage.run(RUN)["state"], len(stage.paid(1042)), stage.paid(9)) == ("completed", 2, [])

    def test_a_fenced_worker_stops_without_paying(self, stage, fork):
        agent = fork("start", hold_at="before-permit")
        agent.wait_for_output("holding")
        stage.decide(RUN, "stop")
        (stage.folder / "go").touch()
        output = agent.ended(1)
        assert "Fenced" in output and "heard" not in output
        assert stage.paid() == []

    def test_a_state_that_someone_else_has_moved_fails_the_claim(self, stage, fork):
        fork("start", kill_at="before-permit").killed()
        resume(stage, RUN)
        fork("meddle").ended()
        fork("work").wait_for_output("was reviewed")
        assert (stage.run(RUN)["state"], stage.paid()) == ("interrupted", [])

    def test_a_refresh_pays_nothing_and_a_new_run_inherits_the_input_and_the_receipt(self, stage, fork):
        fork("start", kill_at="after-receipt").killed()
        stage.report_gone(RUN)
        before = stage.ready(RUN)["checkpoint"]
        stage.decide(RUN, "refresh")
        assert "heard" not in fork("work").ended()
        after = stage.run(RUN)["checkpoint"]
        assert after["state"] == before["state"] and after["expires_at"] > before["expires_at"]

        stage.decide(RUN, "new-run")
        output = fork("work").ended()
        (successor,) = (run["name"] for run in stage.runs() if run["name"] != RUN)
        assert assert_paid_once(stage, run=successor)["id"] in output

    def test_a_nested_agents_call_is_paid_once_and_its_usage_counts(self, stage, fork):
        fork("start", shape="nested", order="7").ended()
        assert used(stage, "order-7") == [4, 400, 1]
        fork("start", shape="nested", kill_at="after-effect").killed()
        resume(stage, RUN)
        output = fork("work", shape="nested").ended()
        assert assert_paid_once(stage)["id"] in output

    def test_a_decision_file_settles_a_journals_doubt_once(self, stage, fork):
        fork("start", journal=True, kill_at="after-effect").killed()
        assert "InDoubt" in fork("start", journal=True).ended(1)
        journal = (stage.folder / "journal.jsonl").read_bytes()
        assert stage.site.request("POST", "/imports", files={"files": ("journal.jsonl", journal)}).is_success
        grant = stage.resume(RUN)["grant"]["grant"]
        stage.decide(RUN, "claim")
        decision = stage.site.request("GET", f"/grants/{grant}/decision-file")
        (stage.folder / "decision.json").write_bytes(decision.content)

        output = fork("apply", journal=True).ended()

        (refund,) = stage.paid()
        assert refund["id"] in output
        assert "it was applied" in fork("apply", journal=True).ended(1)
