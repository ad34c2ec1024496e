import json

import pytest

import recovery_client
from recovery_client.live import LiveLink

REAL, DRILLS = "http://127.0.0.1:1", "http://127.0.0.1:2"  # Neither is ever asked anything.


def test_without_a_drill_a_run_gets_the_ordinary_link(tmp_path):
    link = recovery_client.Console(REAL, "token", spool_folder=tmp_path).link("process", "refunds", "order-1")
    assert (type(link), link.filed_under) == (LiveLink, "refunds")


def test_a_drilled_agent_cannot_reach_the_console_that_its_code_names(tmp_path, monkeypatch):
    orders = {"url": DRILLS, "workflow": "refunds", "trial_workflow": "trial", "trace": "unused", "stop": None}
    monkeypatch.setenv("RECOVERY_DRILL", json.dumps(orders))
    monkeypatch.setenv("RECOVERY_TOKEN", "the-trials")
    monkeypatch.setenv("RECOVERY_SPOOL", str(tmp_path))
    console = recovery_client.Console(REAL, "token", spool_folder=tmp_path / "real")

    assert console.transport.url.startswith(DRILLS)
    assert console.spool_folder == tmp_path
    assert console.link("process", "refunds", "order-1").filed_under == "trial"
    with pytest.raises(recovery_client.UsageError, match="the drill is of workflow refunds"):
        console.link("process", "payouts", "order-1")


def test_a_switch_that_no_drill_set_is_refused(monkeypatch):
    monkeypatch.setenv("RECOVERY_DRILL", "1")
    with pytest.raises(recovery_client.UsageError, match="unset it"):
        recovery_client.Console(REAL, "token")
