import pytest

from recovery.domain.assessment import assess
from recovery.domain.times import parse_time
from recovery.readers.base import ReadOptions
from recovery.readers.files import read_paths
from recovery.readers.policy import parse_policy_text
from tests.support.scenarios import SCENARIOS, assert_as_expected, expectation


@pytest.mark.parametrize("case", SCENARIOS, ids=lambda case: case.name)
def test_the_rules_judge_the_scenario_as_expected(case):
    options = ReadOptions(parse_policy_text((case / "policy.toml").read_text()), parse_time(expectation(case)["at"]))
    records = [record for batch in read_paths([case / "journal.jsonl"], options, print) for record in batch.records]
    assert_as_expected(case, assess(records, options.policy, options.now))
