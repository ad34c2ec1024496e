from datetime import UTC, datetime

from hypothesis import assume, given
from hypothesis import strategies as st

from recovery.domain.drafting import draft_policy
from recovery.domain.errors import BadInput
from recovery.domain.policy import Tool
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.readers.policy import parse_policy_text
from tests.support.journals import Journal, interrupted

AWKWARD = st.text(st.sampled_from("a.\"'\\[]#=*? é\u2028\u202e\ufeff😀"), min_size=1, max_size=8)


def drafted(*journals, **options):
    return draft_policy((journal.records for journal in journals), **options)


def test_it_lists_and_counts_but_grants_and_marks_nothing():
    one = interrupted("one").planned().dispatched().planned("read", tool="read_order").approval("requested")
    text = drafted(one, Journal("two").started(workflow_version="4").dispatched())
    policy = parse_policy_text(text).workflows["refunds"]
    assert (policy.versions, policy.permissions) == (["3", "4"], None)
    assert policy.tools == {"issue_refund": Tool(), "read_order": Tool()}
    assert "[workflows.refunds.tools.issue_refund]  # 2 calls in 2 runs" in text
    assert '# permissions = ["orders.read", "payments.refund"]' in text
    assert "# approval = true" in text


def test_only_a_call_that_was_sent_twice_is_offered_as_repeatable():
    assert "repeatable" not in drafted(interrupted().dispatched("a").planned("b"))
    assert "# repeatable = true" in drafted(interrupted().dispatched("a").dispatched("b"))


def test_a_workflow_that_has_a_policy_is_not_replaced():
    text = drafted(interrupted().dispatched(), interrupted(workflow="payroll"), governed={"refunds"})
    assert parse_policy_text(text).workflows.keys() == {"payroll"}
    assert "# [workflows.refunds.tools.issue_refund]" in text


@given(AWKWARD, AWKWARD, AWKWARD)
def test_any_name_comes_back_as_itself(workflow, tool, version):
    try:
        started, _, sent = Journal(workflow=workflow).started(workflow_version=version).dispatched(tool=tool).records
    except BadInput:
        assume(False)
    policy = parse_policy_text(draft_policy([[started, sent]])).workflows[started.workflow]
    assert policy.tools == {sent["tool"]: Tool()}
    assert policy.allows_version(started["workflow_version"])
    assert not policy.allows_version("z"), "a version that looks like a pattern allows only itself"


def test_a_name_that_policy_cannot_hold_does_not_spoil_the_draft():
    calls = [Call("1", "x]\nread_only = true", Shown.UNKNOWN), Call("2", "pay", Shown.UNKNOWN)]
    snapshot = Snapshot("langgraph", "ref", "0", "unfinished", calls, workflow_version="v" * 500)
    record = snapshot_record("w", "r", snapshot, at=datetime(2026, 1, 1, tzinfo=UTC))
    assert parse_policy_text(draft_policy([[record]])).workflows["w"].tools == {"pay": Tool()}
