"""A process is killed, and a fresh one finishes its run. The ledger pays every request, so it shows any repeat."""

import json
import signal
import stat

import pytest

from examples.live_agent import POINTS
from tests.live.harness import PATIENT, PERMISSIONS, ended
from tests.live.scripts import EXAMPLE, PRELUDE

RUN = "order-1042"


def test_an_agent_killed_at_any_point_pays_exactly_once(stage):
    orders = dict(enumerate(POINTS, 1))
    agents = [stage.start(*EXAMPLE, "start", n, "--kill-at", point, *stage.options) for n, point in orders.items()]
    for agent in agents:
        ended(agent, -signal.SIGKILL)
    assert [len(stage.paid(order)) for order in orders] == [0, 0, 1, 1]

    for order in orders:
        stage.resume(f"order-{order}")
    stage.policy(**PATIENT)
    output = stage.finish(*EXAMPLE, "work", "--grants", len(orders), *stage.options)

    for order in orders:
        (refund,) = stage.paid(order)
        assert f"order {order} about refund {refund['id']}" in output
        run = stage.run(f"order-{order}")
        assert (run["state"], run["damage"], run["needs_a_person"]) == ("completed", [], False)


def test_without_the_client_the_same_kill_pays_twice(stage):
    start = (*EXAMPLE, "start", 1042, "--unprotected", *stage.options)
    stage.killed(*start, "--kill-at", "after-effect")
    stage.finish(*start)
    assert len(stage.paid(1042)) == 2


def test_a_restart_without_a_grant_is_told_what_to_do_and_pays_nothing(stage):
    stage.killed(*EXAMPLE, "start", 1042, "--kill-at", "after-effect", *stage.options)
    output = ended(stage.start(*EXAMPLE, "start", 1042, *stage.options), 1)
    assert "RunExists" in output and "claim the grant" in output and "Traceback" not in output
    assert len(stage.paid()) == 1


FIVE_LINES = """
@console.tool(key="shipping:{order_id}")
def refund_shipping(order_id):
    return pay(f"{order_id}-shipping", 500)

def main(between):
    with console.run(WORKFLOW, "order-1042", version="3") as run:
        issue_refund("1042", 4900)
        run.checkpoint()
        between()
        refund_shipping("1042")
"""


def test_five_lines_are_ready_with_no_attestation_and_may_then_call_an_unplanned_tool(stage):
    tools = {"refund_shipping": {"permission": "payments.refund"}}
    stage.policy(tools=tools)
    stage.killed(*stage.script(PRELUDE, FIVE_LINES, "main(die)"))

    run = stage.ready(RUN)
    assert {check["result"] for check in run["checks"].values()} == {"pass"}
    assert run["permissions"] == PERMISSIONS and "pending_steps" not in run["checkpoint"]

    stage.resume(RUN)
    stage.finish(*stage.script(PRELUDE, FIVE_LINES, "serve(lambda grant: main(lambda: None))"))
    assert [refund["order_id"] for refund in stage.paid()] == ["1042", "1042-shipping"]
    assert stage.run(RUN)["state"] == "completed"


# The receipt is on disk, and the process dies before its background thread can send it.
DIES_WITH_A_RECEIPT = """
import recovery_client.live
recovery_client.live.LINGER_SECONDS = 600
with console.run(WORKFLOW, "order-1042", version="3") as run:
    run.usage(turns=1)
    issue_refund("1042", 4900)
    die()
"""


@pytest.fixture
def spooled(stage):
    stage.policy(lookup=False, **PATIENT)
    stage.killed(*stage.script(PRELUDE, DIES_WITH_A_RECEIPT))
    assert stage.outcomes(RUN) == {"refund:1042": "in_flight"}
    (journal,) = stage.spool.glob("*.jsonl")
    return journal


def test_another_process_delivers_a_spooled_receipt_and_reports_the_stop(stage, spooled):
    assert {stat.S_IMODE(path.stat().st_mode) for path in stage.spool.iterdir()} == {0o600}
    assert stat.S_IMODE(stage.spool.stat().st_mode) == 0o700

    assert stage.client().deliver_spool() == 1

    assert stage.outcomes(RUN) == {"refund:1042": "completed"}
    assert stage.run(RUN)["verdict"] == "ready"
    assert list(stage.spool.iterdir()) == []


def test_the_spool_is_a_journal_that_can_be_imported(stage, spooled):
    secret = json.loads(spooled.with_suffix(".holder").read_text())["process"]
    assert secret not in spooled.read_text()

    stage.site.console.ok("import", stage.spool)

    assert stage.outcomes(RUN) == {"refund:1042": "completed"}
    stage.client().deliver_spool()
    run = stage.run(RUN)
    assert (run["damage"], run["actions"][0]["flags"]) == ([], [])


def arrives(stage, journal):
    """The records reach the console and stay in the spool: a request outlived its process, or a delivery broke off."""
    process = json.loads(journal.with_suffix(".holder").read_text())["process"]
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    assert stage.client().transport.request("/records", records, process=process)["stored"] == 1


@pytest.mark.parametrize("arrival", ["before the grant", "after the grant", "from the next worker"])
def test_a_spooled_receipt_does_not_spoil_the_claim(stage, spooled, arrival):
    (refund,) = stage.paid()
    if arrival == "before the grant":
        arrives(stage, spooled)
        stage.report_gone(RUN)
    else:
        stage.report_gone(RUN)
        stage.decide(RUN, "dispose", action="refund:1042", disposition="happened", receipt=refund["id"])
    stage.resume(RUN)
    if arrival == "after the grant":
        arrives(stage, spooled)

    stage.finish(*EXAMPLE, "work", "--grants", 1, *stage.options)

    assert (stage.run(RUN)["state"], stage.paid()) == ("completed", [refund])
