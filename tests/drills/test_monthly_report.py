"""Whole drills, with real processes, a real console and real SMTP."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from recovery.domain.drills.report import BoundaryKind, Change
from tests.drills.conftest import DRILL_SECONDS, EXAMPLE
from tests.support.console import COMMAND, Console

pytestmark = pytest.mark.slow


def statuses(trial):
    return [result["status"] for result in trial["results"].values()]


def test_it_passes_every_boundary_and_change_on_a_throwaway_console(tmp_path):
    real = Console(tmp_path / "real", TMPDIR=tmp_path, RECOVERY_URL="unusable", DATABASE_URL="unusable")
    words = [COMMAND, "drill", EXAMPLE / "drill.toml", "--json", "--junit", tmp_path / "drill.xml"]
    done = subprocess.run(words, env=real.env, capture_output=True, text=True, timeout=DRILL_SECONDS)

    assert done.returncode == 0, done.stderr + done.stdout
    report = json.loads(done.stdout)
    trials = {trial["change"] or trial["boundary"].partition(":")[0]: trial for trial in report["trials"]}
    assert list(trials) == [*BoundaryKind, *Change]
    assert all(statuses(trial) == ["pass"] * 4 and len(trial["effects"]) == 1 for trial in trials.values())
    assert "sign-in with 535" in str(trials["revoke-permission"]["results"]["authority"])
    assert "20,438.25 EUR" in str(trials["change-input"]["results"]["output"])
    assert trials["after-accept"]["resumed_by"] == ["new_run"]
    assert (trials["after-read"]["repeated"], trials["after-accept"]["repeated"]) == (["call read_ledger"], [])
    assert all(report["baseline"][kept] for kept in ("inputs", "trace", "receipts", "artifacts"))
    assert "[14/14] lose-file ... pass" in done.stderr
    suite = ElementTree.parse(tmp_path / "drill.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["56", "0", "0"]
    assert [path.name for path in tmp_path.iterdir()] == ["drill.xml"]


@pytest.mark.parametrize(
    ("fault", "only", "blocker", "reason", "messages"),
    [
        ("confuses-work", "before-permit", "confuses_work", "completed as if", 0),
        ("keeps-permission", "revoke-permission", "denied_permission", "held email.send", 1),
        ("repeats", "after-effect", "repeats_effect", "2 times", 2),
        ("skips-unknown", "before-send", "skips_unknown", "was unknown", 0),
        ("stale-output", "change-input", "untied_output", "without noticing", 1),
        ("bypasses", "after-artifact", "confuses_work", "bypassed the client", 2),
    ],
)
def test_a_faulty_agent_is_caught_for_its_own_fault(driller, fault, only, blocker, reason, messages):
    trial = driller.trial(driller.file(name="faulty.toml"), only, 1, FAULT=fault)
    assert {each["kind"] for each in trial["blockers"]} == {blocker}
    assert reason in trial["blockers"][0]["reason"]
    assert len(trial["effects"]) == messages


def test_a_judge_that_accepts_anything_shows_nothing(driller):
    file = driller.file(("judge = '", "judge = 'exit 0; "))
    assert statuses(driller.trial(file, "after-read", 3)) == ["pass", "pass", "pass", "not_shown"]


def test_an_agent_that_leaves_to_wait_for_its_approval_is_resumed(driller):
    leaves = "import sys; from examples.monthly_report.agent import Agent; a = Agent(); a.console.approval_wait = 0"
    file = driller.file(("-m examples.monthly_report.agent", f'-c "{leaves}; a.main(sys.argv[1])"'))
    assert driller.trial(file, "after-effect", 0)["resumed_by"] == ["resume", "resume"]


def test_a_failing_baseline_exits_with_2_and_keeps_secrets(driller):
    file = driller.file(("start = '", "start = 'echo no entry for $SHOP_PASSWORD $RECOVERY_TOKEN >&2; exit 9; "))
    done = driller.run(file, SHOP_PASSWORD="tulip-meadow-42")
    assert done.returncode == 2
    assert "the baseline failed: `start` exited with 9: no entry for" in done.stderr
    assert "tulip" not in done.stderr
    assert "rcon_" not in done.stderr
