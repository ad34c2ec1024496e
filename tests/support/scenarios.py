"""The cases in tests/data/scenarios: a journal, a policy, and what must be said of them."""

import json
from pathlib import Path

from recovery.domain.report import run_report

SCENARIOS = sorted((Path(__file__).parents[1] / "data" / "scenarios").iterdir())


def expectation(case):
    return json.loads((case / "expected.json").read_text())


def assert_as_expected(case, assessments):
    expected = expectation(case)
    (run,) = (run_report(each) for each in assessments if each.run.name == expected["run"])
    checks = {name: check["result"] for name, check in run["checks"].items()}
    blockers = {name: result for name, result in checks.items() if result in ("fail", "unknown")}
    assert (run["state"], run["verdict"]) == (expected["state"], expected["verdict"])
    assert blockers == expected.get("blockers", blockers)
    assert all(run["checks"][name]["reasons"] for name in blockers)
    for field in ("completed_steps", "permissions"):
        assert sorted(run[field]) == sorted(expected.get(field, run[field]))
    for field, got in {
        "checks": checks,
        "actions": {action["action"]: action["outcome"] for action in run["actions"]},
        "flags": {action["action"]: action["flags"] for action in run["actions"]},
        "approvals": {approval["approval"]: approval["status"] for approval in run["approvals"]},
    }.items():
        assert {key: got.get(key) for key in expected.get(field, {})} == expected.get(field, {})
