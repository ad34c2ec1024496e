import random
from datetime import timedelta

import pytest

from recovery.domain.assessment import assess
from recovery.domain.report import run_report
from recovery.readers.policy import parse_policy_text
from tests.support.histories import POLICIES, random_records
from tests.support.journals import LATER


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_order_and_repetition_never_change_a_result(first_seed):
    for seed in range(first_seed, first_seed + 100):
        rng, records = random.Random(seed), random_records(seed)
        policy, now = parse_policy_text(rng.choice(POLICIES)), LATER + timedelta(minutes=rng.choice([-25, 0, 90]))
        mixed = rng.sample(records * 2, len(records) * 2)
        expected, got = ([run_report(each) for each in assess(given, policy, now)] for given in (records, mixed))
        assert got == expected, f"seed {seed}"


def test_the_random_histories_reach_every_outcome_flag_and_status():
    policy = parse_policy_text(POLICIES[0])
    runs = [run_report(each) for seed in range(150) for each in assess(random_records(seed), policy, LATER)]
    actions = [action for run in runs for action in run["actions"]]
    assert len({action["outcome"] for action in actions}) == 7  # All but the two that only a person can give.
    assert len({flag for action in actions for flag in action["flags"]}) == 6
    assert len({approval["status"] for run in runs for approval in run["approvals"]}) >= 8
