"""What the drill makes of its small commands' endings and output."""

from dataclasses import replace

import msgspec
import pytest

from console.drill.masking import masked_report
from console.drill.processes import Processes
from console.drill.shell import Shell
from recovery.domain.drills import report as r
from recovery.readers.drill_files import read_drill_file
from tests.drills.conftest import EXAMPLE
from tests.support.drills import trial_result
from tests.support.journals import START


@pytest.mark.parametrize(
    ("judge", "status"),
    [
        ("exit 1", r.Status.FAIL),
        ('"$DRILL_PYTHON" -c "assert 1 == 2"', r.Status.FAIL),
        ("exit 7", r.Status.NOT_SHOWN),
        ('"$DRILL_PYTHON" -c "import no_such_module"', r.Status.NOT_SHOWN),
        ('"$DRILL_PYTHON" -c "if"', r.Status.NOT_SHOWN),
    ],
)
def test_a_judge_that_breaks_rejects_nothing(tmp_path, judge, status):
    plan = read_drill_file(EXAMPLE / "drill.toml")
    plan = replace(plan, commands=replace(plan.commands, judge=judge))
    assert Shell.of(plan, Processes(tmp_path.name), tmp_path, tmp_path).verdict()[0] == status


def test_a_variables_secret_is_masked_in_a_report_whose_names_stay():
    said = "signed in with tulip-meadow-42"
    told = {"trace": [r.Line(0, "process 1", said)], "effects": [r.Effect(said, "s")], "cost": r.Cost(7, 1, 1)}
    baseline = r.Baseline(workflow="w", run="r", inputs={"a": said}, receipts={"b": [said]}, artifacts={}, **told)
    trials = [trial_result("w", evidence=said)]
    names = {"workflow": "refunds", "version": "3", "status": r.Status.PASS, "boundaries": []}
    report = r.Report(started_at=START, seconds=1, baseline=baseline, trials=trials, **names)

    shown = masked_report(report, {"SHOP_PASSWORD": "tulip-meadow-42", "DB_PASSWORD": "refunds", "API_TOKEN": "pass"})
    assert b"tulip" not in msgspec.json.encode(shown)
    assert (shown.workflow, shown.status, shown.baseline.cost.tokens) == ("refunds", "pass", 7)
