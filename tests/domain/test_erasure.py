from datetime import timedelta

import pytest

from recovery.domain.assessment import assess
from recovery.domain.erasure import erased
from recovery.domain.report import run_report
from recovery.readers.policy import parse_policy_text
from tests.support.histories import POLICIES, random_records
from tests.support.journals import LATER, Journal


def test_erasure_changes_no_state_or_outcome_and_is_the_same_twice():
    def outcomes(records, policy):
        assessed = assess(records, policy, LATER + timedelta(days=40))
        return [(run_report(each)["state"], each.standings) for each in assessed]

    for seed in range(100):
        records, policy = random_records(seed), parse_policy_text(POLICIES[seed % len(POLICIES)])
        left = [erased(record, []) for record in records]
        assert outcomes(left, policy) == outcomes(records, policy), f"seed {seed}"
        assert [erased(record, []) for record in left] == left


@pytest.mark.parametrize(
    ("receipt", "left"),
    [
        ("re_1", "re_1"),
        (77, "77"),
        ("<a1@mail.example>", "<a1@mail.example>"),
        ("Refunded 49.00 to jo_4@example.com, 12 Main St, as re_3Pq.", "re_3Pq"),
        ({"id": "re_1", "paid": "jo", "to": {"name": "Jo 2", "customerId": "c7"}}, ["re_1", "c7"]),
        ({"number": "A-17", "note": "Jo"}, "A-17"),  # A person's receipt names it.
        ({"status": "sent"}, "[erased]"),
    ],
)
def test_only_the_ids_of_a_receipt_are_left(receipt, left):
    (record,) = Journal().completed(receipt=receipt).records
    once = erased(record, ["A-17"])
    assert (once["receipt"], once.receipt_digest, erased(once, ["A-17"])) == (left, record.receipt_digest, once)
