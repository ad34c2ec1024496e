import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_promise_has_a_condition_a_limit_and_tests_that_exist():
    page = (ROOT / "docs" / "guarantees.md").read_text()
    promises = [section for section in page.split("\n## ") if section[0].isdigit()]
    assert len(promises) == 8
    for promise in promises:
        assert all(part in promise for part in ("**Holds if**", "**Stops at**", "**Tests:** `test_")), promise
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    assert set(re.findall(r"`(test_\w+)`", page)) - set(re.findall(r"def (test_\w+)\(", sources)) == set()
