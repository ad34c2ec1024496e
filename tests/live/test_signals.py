import signal

import pytest

from tests.live.harness import PATIENT, ended
from tests.live.scripts import EXAMPLE, PRELUDE

RUN = "order-1042"


@pytest.fixture(autouse=True)
def patient(stage):
    stage.policy(**PATIENT)


def terminate_in_a_call(agent):
    agent.wait_for_output("paused at")
    agent.popen.terminate()
    agent.popen.send_signal(signal.SIGUSR1)


def assert_stopped_cleanly_after_one_refund(stage):
    run = stage.run(RUN)
    assert (run["state"], run["verdict"]) == ("interrupted", "ready")
    assert stage.outcomes(RUN) == {"refund:1042": "completed"}
    assert len(stage.paid()) == 1


def test_sigterm_finishes_the_call_in_hand_and_starts_no_other(stage):
    agent = stage.start(*EXAMPLE, "start", 1042, "--pause-at", "after-effect", *stage.options)
    terminate_in_a_call(agent)
    assert "Traceback" not in ended(agent, -signal.SIGTERM)
    assert_stopped_cleanly_after_one_refund(stage)


def test_sigterm_reaches_an_earlier_handler_once_the_stop_is_reported(stage):
    earlier = "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))"
    busy = """
    with console.run(WORKFLOW, "order-1042", version="3"):
        issue_refund("1042", 4900)
        print("thinking")
        time.sleep(600)
    """
    agent = stage.start(*stage.script(earlier, PRELUDE, busy))
    agent.wait_for_output("thinking")
    agent.popen.terminate()
    ended(agent, 7)
    assert_stopped_cleanly_after_one_refund(stage)


def test_sigterm_lets_an_async_call_finish(stage):
    source = """
    import asyncio

    @console.tool(key="refund:{order_id}", name="issue_refund")
    async def refund(order_id, amount_cents):
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.sleep(0.1)
        return pay(order_id, amount_cents)

    async def main():
        async with console.run(WORKFLOW, "order-1042", version="3"):
            await refund("1042", 4900)
            await refund("1043", 4900)

    asyncio.run(main())
    """
    assert "Traceback" not in ended(stage.start(*stage.script(PRELUDE, source)), -signal.SIGTERM)
    assert_stopped_cleanly_after_one_refund(stage)


def test_sigterm_ends_a_wait_for_approval(stage):
    stage.policy(approval=True, **PATIENT)
    agent = stage.start(*EXAMPLE, "start", 1042, *stage.options)
    stage.awaited(RUN)
    agent.popen.terminate()
    ended(agent, -signal.SIGTERM)
    assert stage.run(RUN)["checks"]["worker"]["result"] == "pass"
    assert stage.paid() == []


def test_a_worker_finishes_its_call_and_exits_normally_on_sigterm(stage):
    with stage.client().run(stage.workflow, RUN, version="3") as run:
        run.stop("a deploy")
    stage.resume(RUN)
    worker = stage.start(*EXAMPLE, "work", "--pause-at", "after-effect", *stage.options)
    terminate_in_a_call(worker)
    ended(worker, 0)
    assert_stopped_cleanly_after_one_refund(stage)


def test_a_process_that_exits_with_a_run_open_delivers_its_receipt(stage):
    source = """
    console.run(WORKFLOW, "order-1042", version="3").__enter__()
    issue_refund("1042", 4900)
    """
    stage.finish(*stage.script(PRELUDE, source))
    assert_stopped_cleanly_after_one_refund(stage)
    assert list(stage.spool.iterdir()) == []
