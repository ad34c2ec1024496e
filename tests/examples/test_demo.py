import re
import socket

import httpx
import pytest

from examples import payments
from examples.demo.processes import port_or_any
from tests.examples.running import RunningDemo, ready_demo
from tests.support.console import Console
from tests.support.processes import free_port, wait_for

# Before anyone signs in, there is no live agent, and the killed LangGraph run is not imported.
SETTLED = {
    "return-2087": ([], ["not_started"]),
    "return-2093": (["effects"], ["outcome_unknown"]),
    "stock-report": (["effects"], ["outcome_unknown"]),
    "return-2051": (["approvals"], ["awaiting_approval"]),
    "invoice-7731": (["authority"], ["not_started"]),
    "sales-report": (["evidence"], ["not_started"]),
    "return-2064": ([], ["not_started"]),
}


def blockers_and_outcomes(console):
    return {
        run["run"]: (
            sorted(name for name, check in run["checks"].items() if check["result"] in ("fail", "unknown")),
            [action["outcome"] for action in run["actions"]],
        )
        for run in console.json("runs")["runs"]
    }


def test_each_run_is_stuck_in_its_own_way_and_the_users_own_console_is_untouched(tmp_path):
    own = tmp_path / "own"
    own.mkdir()
    shell = {
        "RECOVERY_HOME": own,
        "DATABASE_URL": f"sqlite:///{own}/console.sqlite3",
        "REDIS_URL": f"redis://127.0.0.1:{free_port()}/0",
    }
    with ready_demo(tmp_path, **shell) as demo:
        (home,) = demo.temporary.glob("*/home")
        demo.wait_for(lambda: blockers_and_outcomes(Console(home)) == SETTLED, "the look-ups")
        paid = [(each["order_id"], each["amount_cents"]) for each in payments.list_refunds(demo.payments_url)]
        assert paid == [("1042", 4900), ("2093", 9400)]
        assert "Sign in to the console as operator" in httpx.get(demo.payments_url, trust_env=False).text
        assert demo.stop() == 0
    demo.assert_nothing_is_left()
    assert list(own.iterdir()) == []


@pytest.mark.slow
def test_the_monthly_report_is_really_drilled_against_the_demos_console(tmp_path):
    with ready_demo(tmp_path, with_drill=True) as demo:
        (home,) = demo.temporary.glob("*/home")
        token = Console(home).ok("token", "add", "auditor", "--kind", "user").strip()
        api = httpx.Client(
            base_url=f"{demo.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        )
        with api:
            wait_for(lambda: re.search("passed its drill|drill ended", demo.output), "the drill", seconds=600)
            drill = api.get("drills/1").json()
        assert (drill["summary"]["status"], drill["statement"]["untested"]) == ("pass", []), demo.output
        assert demo.stop() == 0
    demo.assert_nothing_is_left()


def test_ctrl_c_while_it_is_starting_leaves_nothing(tmp_path):
    with RunningDemo(tmp_path) as demo:
        demo.wait_for(lambda: list(demo.temporary.glob("*/home/console.sqlite3")), "creating its database")
        assert demo.interrupt() == 0
    demo.assert_nothing_is_left()


def test_a_port_that_is_taken_gives_way_to_any_other():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert port_or_any(port) == 0
    assert port_or_any(port) == port
