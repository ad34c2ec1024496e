"""Real processes race on a console that stores in PostgreSQL."""

import signal

import pytest

from tests.live import harness
from tests.live.harness import PATIENT, PERMISSIONS, ended
from tests.live.scripts import EXAMPLE, PRELUDE
from tests.support.processes import wait_for

RUN = "order-1042"


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    with harness.site(tmp_path_factory.mktemp("site"), DATABASE_URL=postgres.new_database()) as started:
        yield started


def stopped_run(stage):
    with stage.client().run(stage.workflow, RUN, version="3") as run:
        run.stop("a deploy")


# It holds its claim back until the file appears.
CLAIMANT = """
import logging
logging.basicConfig(level=logging.WARNING)
logging.getLogger("recovery_client").setLevel(logging.INFO)

def at_the_signal(offer):
    print("about to claim")
    wait_for_file(os.environ["SIGNAL"])
    return credentials(offer)

def resume(grant):
    with console.run(WORKFLOW, grant.run, version="3"):
        issue_refund("1042", 4900)
    print("finished")

serve(resume, grants=None, credentials=at_the_signal)
"""


def claimants(stage, count):
    started = [stage.start(*stage.script(PRELUDE, CLAIMANT), SIGNAL=stage.folder / "go") for _ in range(count)]
    for each in started:
        each.wait_for_output("about to claim")
    return started


def let_go(stage, workers):
    """What each worker printed, once it has won or lost."""
    (stage.folder / "go").touch()
    for each in workers:
        each.wait_for(lambda each=each: "finished" in each.output or "not claimed" in each.output, "its claim")
    return [each.output for each in workers]


def test_of_two_workers_that_claim_one_grant_one_wins(stage):
    stage.policy(**PATIENT)
    stopped_run(stage)
    stage.resume(RUN)
    outputs = let_go(stage, claimants(stage, 2))
    assert sorted(("finished" in each, "already_claimed" in each) for each in outputs) == [(False, True), (True, False)]
    assert (stage.run(RUN)["state"], len(stage.paid())) == ("completed", 1)


def test_a_permission_revoked_between_decision_and_claim_fails_the_claim(stage):
    stage.policy(**PATIENT)
    stopped_run(stage)
    stage.resume(RUN)
    workers = claimants(stage, 1)
    stage.policy(permissions=[each for each in PERMISSIONS if each != "payments.refund"], **PATIENT)
    (output,) = let_go(stage, workers)
    assert "claim_failed" in output and "payments.refund" in output
    assert (stage.run(RUN)["state"], stage.paid()) == ("interrupted", [])


def test_an_approval_that_expires_between_decision_and_claim_fails_the_claim(stage):
    stage.policy(approval=True, **PATIENT)
    asks = (
        'console.approval_wait = 0\nwith console.run(WORKFLOW, "order-1042", version="3"): issue_refund("1042", 4900)'
    )
    assert "ApprovalPending" in ended(stage.start(*stage.script(PRELUDE, asks)), 1)
    stage.approve(RUN)
    stage.resume(RUN)
    workers = claimants(stage, 1)
    stage.policy(approval=True, approval_ttl="0.1s", approval_wait="1h", **PATIENT)
    stage.wait(RUN, lambda run: run["approvals"][0]["status"] == "expired")
    (output,) = let_go(stage, workers)
    assert "claim_failed" in output and "expired" in output
    assert (stage.run(RUN)["state"], stage.paid()) == ("awaiting_approval", [])


@pytest.mark.parametrize("point", ["before-permit", "after-effect"])
def test_a_frozen_worker_that_wakes_after_the_fence_does_nothing_more(stage, point):
    stage.policy(**PATIENT)
    frozen = stage.start(*EXAMPLE, "start", 1042, "--pause-at", point, *stage.options)
    frozen.wait_for_output("paused at")
    frozen.popen.send_signal(signal.SIGSTOP)
    stage.policy(stale_after="0.5s", startup_grace="0.1s")
    stage.resume(RUN)
    stage.policy(**PATIENT)
    stage.finish(*EXAMPLE, "work", "--grants", 1, *stage.options)

    frozen.popen.send_signal(signal.SIGCONT)
    frozen.popen.send_signal(signal.SIGUSR1)

    output = ended(frozen, 1)
    assert "Fenced" in output and "told the customer" not in output
    run = stage.run(RUN)
    assert (run["state"], run["damage"], len(stage.paid())) == ("completed", [], 1)
    assert not any(action["flags"] for action in run["actions"])
    late_receipts = [each for each in stage.records(RUN, type="action.completed") if each["epoch"] == 1]
    assert len(late_receipts) == (point == "after-effect")


def test_runs_that_ask_at_once_for_one_workflow_scoped_key_share_one_refund(stage):
    source = """
    refund_once = console.tool(key="refund:{order_id}", name="issue_refund", scope="workflow")(pay)
    with console.run(WORKFLOW, f"ticket-{os.getpid()}", version="3"):
        print("started")
        wait_for_file(os.environ["SIGNAL"])
        print(refund_once("1042", 4900)["id"])
    """
    stage.policy(**PATIENT)
    agents = [stage.start(*stage.script(PRELUDE, source), SIGNAL=stage.folder / "go") for _ in range(3)]
    for agent in agents:
        agent.wait_for_output("started")
    (stage.folder / "go").touch()
    printed = {ended(agent, 0).split()[-1] for agent in agents}
    assert [*printed] == [refund["id"] for refund in stage.paid()]


ASKS = """
def ask(run, call_id, amount_cents, key):
    call = recovery_client.Tool("issue_refund", key=key).call(
        {"order_id": "1042", "amount_cents": amount_cents}, call_id=call_id
    )
    try:
        print(run.call(call, lambda: pay("1042", amount_cents))["id"])
    except (recovery_client.NotPermitted, recovery_client.InDoubt) as error:
        print(error.code)

def first():
    with console.run(WORKFLOW, "order-1042", version="3") as run:
        ask(run, "call-1", 4900, "refund:{order_id}")
        run.flush()
        die()

def again(grant):
    with console.run(WORKFLOW, grant.run, version="3") as run:
        ask(run, "call-2", 4900, "refund:{order_id}")
        ask(run, "call-4", 4900, "a-key-of-its-own")
"""


def test_a_model_that_asks_again_under_a_new_call_id_or_key_is_not_paid_again(stage):
    stage.policy(**PATIENT)
    stage.killed(*stage.script(PRELUDE, ASKS, "first()"))
    stage.report_gone(RUN)
    stage.resume(RUN)
    output = stage.finish(*stage.script(PRELUDE, ASKS, "serve(again)"))
    (refund,) = stage.paid()
    assert output.split()[:2] == [refund["id"], "flagged"]


def test_a_model_that_asks_again_with_another_amount_is_refused_aloud(stage):
    source = """
    def more(grant):
        with console.run(WORKFLOW, grant.run, version="3") as run:
            ask(run, "call-2", 9400, "refund:{order_id}")
    serve(more)
    """
    stage.policy(**PATIENT)
    stage.killed(*stage.script(PRELUDE, ASKS, "first()"))
    stage.report_gone(RUN)
    stage.resume(RUN)
    assert stage.finish(*stage.script(PRELUDE, ASKS, source)).split() == ["arguments_changed"]
    assert [refund["amount_cents"] for refund in stage.paid()] == [4900]


FLEET = """
# Each run rests at a point that depends on its number, until the deploy comes.
def handle(number, version, rest):
    def refund():
        rest(number % 50 == 0)
        paid = pay(number, 4900)
        rest(number % 50 == 1)
        return paid

    with console.run(WORKFLOW, f"order-{number}", version=version) as run:
        rest(number % 50 > 1 and number % 2 == 0)
        run.call(recovery_client.Tool("issue_refund", key="refund:{order_id}").call({"order_id": number}), refund)
        run.flush()
        rest(True)

def old(numbers):
    resting = threading.Semaphore(0)

    def rest(here):
        if here:
            resting.release()
            time.sleep(600)

    for number in numbers:
        threading.Thread(target=handle, args=(number, "3", rest), daemon=True).start()
        resting.acquire()
    print("all resting")
    time.sleep(600)

def new():
    def resume(grant):
        handle(int(grant.run.removeprefix("order-")), "4", lambda here: None)
        print("finished")

    serve(resume, grants=None, version="4", poll_every=0.3)
"""


def test_after_a_deploy_four_new_workers_finish_every_clean_run_and_only_real_doubts_are_queued(stage):
    numbers = range(300)
    doubtful = {number for number in numbers if number % 50 < 2}
    stage.policy(lookup=False, resume="when_ready", **PATIENT)
    fleet = [stage.start(*stage.script(PRELUDE, FLEET, f"old(range({n}, 300, 3))")) for n in range(3)]
    patiently(lambda: len(stage.paid()), sum(number % 2 for number in numbers))
    for process in fleet:
        process.wait_for_output("all resting")
    for process in fleet:
        process.stop()
    while alive := [run["name"] for run in stage.runs(state="running")]:
        stage.report_gone(*alive)

    workers = [stage.start(*stage.script(PRELUDE, FLEET, "new()")) for _ in range(4)]
    patiently(lambda: sum(worker.output.count("finished") for worker in workers), 300 - len(doubtful))

    assert sorted(int(refund["order_id"]) for refund in stage.paid()) == [n for n in numbers if n % 50]
    assert len(stage.runs(state="completed")) == 300 - len(doubtful)
    queued = stage.site.get("/queues/unknown", workflow=stage.workflow)["results"]
    assert {each["action"] for each in queued} == {f"refund:{number}" for number in doubtful}
    assert {run["name"] for run in stage.runs(stuck="true")} <= {f"order-{number}" for number in doubtful}
    assert all("finished" in worker.output for worker in workers)
    assert [worker.popen.terminate() or worker.popen.wait() for worker in workers] == [0] * 4


def patiently(count, goal):
    """Waits for as long as the count keeps rising."""
    while (reached := count()) < goal:
        wait_for(lambda reached=reached: count() > reached, f"more than {reached} of {goal}")
