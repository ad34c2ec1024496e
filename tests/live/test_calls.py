"""The client in this process, against a real console."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import recovery_client as rc
from examples import payments
from recovery_client import gate
from tests.live.harness import PATIENT
from tests.support.processes import wait_for

RUN, KEY = "order-1042", "refund:1042"
REFUND = rc.Tool("issue_refund", key="refund:{order_id}")


class Agent:
    def __init__(self, stage, **options):
        self.stage, self.console = stage, stage.client(**options)
        self.refund = self.console.tool(key="refund:{order_id}", name="issue_refund")(self.pay)

    def pay(self, order_id, amount_cents=4900):
        return payments.refund(self.stage.payments_url, order_id, amount_cents, rc.stamp())

    def run(self, **options):
        return self.console.run(self.stage.workflow, RUN, version="3", **options)

    def around_requests(self, path, handle):
        """`handle(send)` stands between the client and the network."""
        http = self.console.transport._http
        send = http.request

        def request(method, url, **options):
            return handle(lambda: send(method, url, **options)) if url == path else send(method, url, **options)

        http.request = request


@pytest.fixture
def agent(stage):
    stage.policy(lookup=False, **PATIENT)
    return Agent(stage)


@pytest.fixture
def gated(stage, monkeypatch):
    monkeypatch.setattr(gate, "LONGEST_POLL_SECONDS", 0.2)
    stage.policy(approval=True, **PATIENT)
    return Agent(stage)


def test_a_repeated_call_returns_the_first_result_and_the_request_carried_the_stamp(stage, agent):
    with agent.run():
        assert agent.refund("1042") == agent.refund("1042")
    (refund,) = stage.paid()
    assert refund["stamp"] == stage.run(RUN)["actions"][0]["attempts"][0]["stamp"]
    assert list(stage.spool.iterdir()) == []


def test_threads_and_tasks_in_one_run_leave_no_gap(stage, agent):
    @agent.console.tool(key="refund:{order_id}", name="issue_refund")
    async def refund(order_id):
        return await asyncio.to_thread(agent.pay, order_id)

    async def task(run, number):
        run.usage(tokens=1)
        await refund(f"task-{number}")
        await run.acheckpoint()

    async def main():
        async with agent.run() as run:
            with ThreadPoolExecutor(4) as pool:
                threads = [asyncio.wrap_future(pool.submit(run.bind(agent.refund), f"thread-{n}")) for n in range(6)]
                await asyncio.gather(*threads, *(task(run, number) for number in range(6)))

    asyncio.run(main())
    positions = sorted(record["seq"] for record in stage.records(RUN) if record["seq"])
    assert positions == list(range(1, len(positions) + 1))
    assert len({refund["order_id"] for refund in stage.paid()}) == len(stage.paid()) == 12
    assert set(stage.outcomes(RUN).values()) == {"completed"}
    assert stage.run(RUN)["usage"]["tokens"] == 6


def test_a_task_cancelled_while_it_awaits_its_permit_reports_not_sent(stage, agent):
    asked, cancelled = threading.Event(), threading.Event()

    def slow(send):
        reply = send()
        asked.set()
        cancelled.wait()  # Only the event loop sets it, so this would hang if the loop were blocked.
        return reply

    async def main():
        async with agent.run() as run:
            task = asyncio.create_task(run.acall(REFUND.call({"order_id": "1042"}), pytest.fail))
            await asyncio.to_thread(asked.wait)
            task.cancel()
            await asyncio.wait([task])
            cancelled.set()

    agent.around_requests("/permits", slow)
    asyncio.run(main())
    assert [attempt["state"] for attempt in stage.run(RUN)["actions"][0]["attempts"]] == ["not_applied"]


def test_an_uncertain_call_is_not_sent_again_and_the_run_cannot_complete(stage, agent):
    def times_out():
        agent.pay("1042")
        raise TimeoutError

    call = REFUND.call({"order_id": "1042"})
    with pytest.raises(rc.InDoubt), agent.run() as run:
        with pytest.raises(TimeoutError):
            run.call(call, times_out)
        with pytest.raises(rc.InDoubt):
            run.call(call, times_out)
    assert (stage.run(RUN)["state"], stage.outcomes(RUN)) == ("interrupted", {KEY: "outcome_unknown"})
    assert len(stage.paid()) == 1


def test_a_lost_answer_is_asked_for_again_and_opens_one_attempt(stage, agent):
    losses = [httpx.ReadError("reset")]

    def lossy(send):
        reply = send()
        if losses:
            raise losses.pop()
        return reply

    agent.around_requests("/permits", lossy)
    with agent.run():
        agent.refund("1042")
    assert len(stage.paid()) == len(stage.run(RUN)["actions"][0]["attempts"]) == 1


def test_a_permit_that_was_lost_and_then_fenced_leaves_no_doubt(stage, agent):
    def lossy(send):
        reply = send()
        if reply.json()["answer"] == "go":
            stage.decide(RUN, "stop")
            raise httpx.ReadError("reset")
        return reply

    agent.around_requests("/permits", lossy)
    with pytest.raises(rc.Fenced), agent.run():
        agent.refund("1042")
    assert (stage.paid(), stage.outcomes(RUN), stage.run(RUN)["verdict"]) == ([], {KEY: "not_started"}, "ready")


def test_a_permit_that_comes_after_its_send_by_time_is_given_back(stage, agent):
    late = [True]

    def slow(send):
        reply = send()
        return httpx.Response(200, json=reply.json() | {"send_within": 0}) if late and late.pop() else reply

    agent.around_requests("/permits", slow)
    with agent.run():
        agent.refund("1042")
    attempts = stage.run(RUN)["actions"][0]["attempts"]
    assert [attempt["state"] for attempt in attempts] == ["not_applied", "has_receipt"]
    assert len(stage.paid()) == 1


@pytest.mark.parametrize("arrives", [True, False])
def test_without_an_answer_nothing_is_sent_and_nothing_is_in_doubt(stage, agent, arrives):
    def silent(send):
        if arrives:
            send()
        raise httpx.ReadTimeout("silence")

    agent = Agent(stage, patience=0.1)
    agent.around_requests("/permits", silent)
    with pytest.raises(rc.Unreachable), agent.run():
        agent.refund("1042")
    assert (stage.paid(), stage.run(RUN)["verdict"]) == ([], "ready")


def test_a_fence_passes_through_a_handler_for_tool_errors(stage, agent):
    swallowed = []
    with pytest.raises(rc.Fenced), agent.run():
        stage.decide(RUN, "stop")
        try:
            agent.refund("1042")
        except Exception as error:
            swallowed.append(error)
    assert (swallowed, stage.paid(), stage.run(RUN)["verdict"]) == ([], [], "ready")


def test_a_busy_worker_answers_its_fence_before_its_next_call(stage, agent):
    with pytest.raises(rc.Fenced), agent.run() as run:
        stage.decide(RUN, "stop")
        run.usage(turns=1)
        wait_for(lambda: stage.records(RUN, type="run.stopped"), "its stop")
        assert stage.run(RUN)["verdict"] == "ready"
    assert stage.run(RUN)["state"] == "interrupted"


def test_a_used_up_limit_stops_the_run(stage, agent):
    with pytest.raises(rc.RunStopped) as stopped, agent.run(limits={"tokens": 100}) as run:
        run.usage(tokens=100)
        agent.refund("1042")
    assert (stopped.value.code, stage.paid()) == ("limits", [])


def test_a_masked_result_is_withheld_and_the_call_is_not_repeated(stage, agent):
    def with_a_secret():
        return agent.pay("1042") | {"api_key": "hunter2-hunter2"}

    with agent.run() as run:
        first = run.call(REFUND.call({"order_id": "1042"}), with_a_secret)
        with pytest.raises(rc.ResultWithheld) as withheld:
            run.call(REFUND.call({"order_id": "1042"}), with_a_secret)
    assert withheld.value.receipt["id"] == first["id"]
    assert len(stage.paid()) == 1


def test_empty_results_come_back_from_the_console_as_they_were(stage, agent):
    results = [None, "", [], {}, False, 0]
    calls = [REFUND.call({"order_id": number}) for number in range(len(results))]
    with agent.run() as run:
        for call, result in zip(calls, results, strict=True):
            run.call(call, lambda result=result: result)
        assert repr([run.call(call, pytest.fail) for call in calls]) == repr(results)


def test_a_read_only_tool_runs_each_time_and_its_result_stays_here(stage, agent):
    call = rc.Tool("read_order").call({"order_id": "1042"})
    with agent.run() as run:
        assert [run.call(call, lambda text=text: text) for text in ("an address", "a new one")][1] == "a new one"
    assert "an address" not in str(stage.records(RUN))


def test_a_record_that_the_console_refuses_is_reported_and_holds_up_no_receipt(stage, agent):
    with agent.run() as run:
        agent.refund("1042")
        with pytest.raises(rc.ConsoleError, match="pending_steps"):
            run.checkpoint(pending_steps=[{"permissions": []}])
        with pytest.raises(rc.ConsoleError, match="call_id"):
            run.call(REFUND.call({"order_id": "1043"}, call_id="two\nlines"), pytest.fail)
        agent.refund("1044")
    assert stage.outcomes(RUN) == {KEY: "completed", "refund:1044": "completed"}
    assert stage.run(RUN)["damage"] == []


def test_a_backlog_larger_than_a_batch_is_delivered_before_the_permit(stage, agent):
    with agent.run() as run:
        for _ in range(1100):
            run.usage(tokens=1)
        agent.refund("1042")
    assert (stage.run(RUN)["usage"]["tokens"], stage.run(RUN)["damage"]) == (1100, [])


def test_a_call_waits_for_its_approver(stage, gated):
    with gated.run() as run, ThreadPoolExecutor() as pool:
        refund = pool.submit(run.bind(gated.refund), "1042")
        stage.awaited(RUN)
        assert stage.paid() == []
        stage.approve(RUN)
        assert [refund.result()] == stage.paid()


def test_a_denied_call_is_an_error_that_the_agent_may_go_on_from(stage, gated):
    with gated.run() as run, ThreadPoolExecutor() as pool:
        refund = pool.submit(run.bind(gated.refund), "1042")
        stage.deny(RUN)
        assert isinstance(refund.exception(), rc.Rejected)
    assert (stage.run(RUN)["state"], stage.paid()) == ("completed", [])


def test_a_wait_that_runs_out_stops_the_run_and_leaves_the_request_open(stage, gated):
    agent = Agent(stage, approval_wait=0)
    with pytest.raises(rc.ApprovalPending), agent.run():
        agent.refund("1042")
    assert (stage.awaited(RUN), stage.paid()) == (KEY, [])
    assert stage.approve(RUN)["run"]["verdict"] == "ready"


def test_a_planned_call_can_be_put_before_the_approvers_although_policy_does_not_ask(stage, agent):
    call = REFUND.call({"order_id": "1042"}, call_id="call-1")

    async def main():
        async with agent.run() as run:
            assert (await run.arequest_approval(call)).status == "pending"
            approval, _ = await asyncio.gather(run.aawait_approval(call), asyncio.to_thread(stage.approve, RUN))
            assert approval.proceed
            await run.acall(call, lambda: asyncio.to_thread(agent.pay, "1042"))

    asyncio.run(main())
    assert [approval["status"] for approval in stage.run(RUN)["approvals"]] == ["spent"]
    assert len(stage.paid()) == 1


def test_an_outage_longer_than_stale_after_neither_kills_a_run_nor_lets_it_act(stage):
    stage.policy(stale_after="4s", resume="when_ready", action_timeout="10m")
    agent = Agent(stage)
    with agent.run() as run, ThreadPoolExecutor() as pool:
        wait_for(lambda: stage.records(RUN, type="heartbeat"), "a heartbeat")
        with stage.site.outage():
            refund = pool.submit(run.bind(agent.refund), "1042")
            time.sleep(4)
            assert stage.paid() == []
        assert stage.run(RUN)["state"] == "running"
        assert [refund.result()] == stage.paid()
    assert (stage.run(RUN)["state"], stage.run(RUN)["grant"]) == ("completed", None)
