"""A run that keeps a journal file is imported, decided on, and goes on from the console's decision file."""

import pytest

import recovery_client as rc
from examples import payments
from tests.live.scripts import EXAMPLE

RUN = "order-1042"
CALL = rc.Tool("issue_refund", key="refund:{order_id}").call({"order_id": "1042", "amount_cents": 4900})


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal.jsonl"


def upload(stage, journal):
    reply = stage.site.request("POST", "/imports", files={"files": (journal.name, journal.read_bytes())})
    assert reply.is_success, reply.text


def decision_file(stage):
    stage.resume(RUN)
    grant = stage.decide(RUN, "claim")["run"]["grant"]["grant"]
    path = stage.folder / "decision.json"
    path.write_bytes(stage.site.request("GET", f"/grants/{grant}/decision-file").content)
    return path


def refund(stage, run):
    return run.call(CALL, lambda: payments.refund(stage.payments_url, "1042", 4900, rc.stamp()))


@pytest.mark.parametrize("point", ["after-permit", "after-effect"])
def test_a_doubt_is_settled_in_the_console_and_the_run_pays_once(stage, journal, point):
    stage.policy(stale_after="0.1s", startup_grace="0.1s", action_timeout="0.5s")
    start = (*EXAMPLE, "start", 1042, "--kill-at", point, *stage.options)
    stage.killed(*start, RECOVERY_URL="", RECOVERY_JOURNAL=journal)
    upload(stage, journal)
    decision, console = decision_file(stage), rc.Console(journal=journal)

    with console.apply_decision(decision, version="3"), console.run(stage.workflow, RUN, version="3") as run:
        run.stop("interrupted again, before it could use the answer")
    with pytest.raises(rc.UsageError, match="was applied"), console.apply_decision(decision, version="3"):
        pass
    with console.run(stage.workflow, RUN, version="3") as run:
        result = refund(stage, run)

    assert [result["id"]] == [each["id"] for each in stage.paid()]
    upload(stage, journal)
    run = stage.run(RUN)
    assert (run["state"], run["damage"], run["actions"][0]["flags"]) == ("completed", [], [])


def test_an_approval_given_in_the_console_lets_the_call_through(stage, journal):
    console = rc.Console(journal=journal)
    with pytest.raises(rc.ApprovalPending), console.run(stage.workflow, RUN, version="3") as run:
        run.await_approval(CALL)
    upload(stage, journal)
    stage.approve(RUN)

    decision = decision_file(stage)
    with console.apply_decision(decision, version="3"), console.run(stage.workflow, RUN, version="3") as run:
        assert run.await_approval(CALL).status == "granted"
        refund(stage, run)

    upload(stage, journal)
    assert ([each["status"] for each in stage.run(RUN)["approvals"]], len(stage.paid())) == (["spent"], 1)
