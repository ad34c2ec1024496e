"""Cases that the scenarios leave open."""

from datetime import timedelta

import pytest

from recovery.domain.assessment import assess
from recovery.domain.report import run_report, run_warnings
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.domain.times import format_time
from recovery.readers.policy import parse_policy_text
from tests.support.journals import ARGUMENTS, KEY, LATER, START, Journal, interrupted, policy_text

AHEAD = format_time(LATER + timedelta(minutes=6))
RECENT = format_time(LATER - timedelta(minutes=1))
TRUSTING = policy_text("trust_reported_approvals = true")


def judge(*sources, policy=TRUSTING, now=LATER, run="order-1042"):
    records = [record for each in sources for record in (each.records if isinstance(each, Journal) else [each])]
    return next(each for each in assess(records, parse_policy_text(policy), now) if each.run.name == run)


def blockers(assessment):
    return {check.name: check.result for check in assessment.verdict.blockers}


def files(*calls, ref="r1", ancestors=(), status="unfinished"):
    snapshot = Snapshot("langgraph", ref, "ab", status, list(calls), list(ancestors), at=START)
    return snapshot_record("refunds", "order-1042", snapshot, at=LATER)


def call(shown, **fields):
    return Call("call-1", "issue_refund", shown, ARGUMENTS, at=START, **fields)


def test_a_deadline_has_passed_at_its_very_instant():
    journal = interrupted()
    deadline = journal.time + timedelta(seconds=240)
    assert [judge(journal, now=now).run.alive for now in (deadline - timedelta(microseconds=1), deadline)] == [
        True,
        False,
    ]


def test_a_future_dated_receipt_clears_nothing_until_its_time():
    journal = interrupted().dispatched().completed(at=AHEAD)
    assert blockers(judge(journal)) == {"worker": "unknown", "effects": "fail"}
    assert run_warnings(judge(journal))
    assert blockers(judge(journal, now=LATER + timedelta(hours=1))) == {}


@pytest.mark.parametrize(
    ("present", "ahead", "result"), [("1", "2", "fail"), ("2", "1", "fail"), (None, "1", "deferred")]
)
def test_a_future_dated_fact_can_block_but_neither_clears_nor_hides(present, ahead, result):
    journal = Journal().started().checkpoint(evidence=[{"name": "price", "version": "1"}])
    journal.add("fact.observed", name="price", value=ahead, at=AHEAD)
    if present:
        journal.add("fact.observed", name="price", value=present, at=RECENT)
    assert judge(journal).verdict.checks["evidence"].result == result


@pytest.mark.parametrize(("rule", "value", "result"), [(1, 1.0, "pass"), (1, True, "fail"), (1, "1", "fail")])
def test_a_verify_rule_compares_json_values(rule, value, result):
    journal = Journal().started().checkpoint(verify=[{"name": "n", "equals": rule}])
    assert (
        judge(journal.add("fact.observed", name="n", value=value, at=RECENT)).verdict.checks["evidence"].result
        == result
    )


def test_between_observations_with_the_same_time_the_one_that_blocks_wins():
    journal = interrupted().add("orchestrator.state", state="running", at=RECENT)
    assert blockers(judge(journal.add("orchestrator.state", state="stopped", at=RECENT))) == {"worker": "unknown"}


def test_a_stopped_epoch_that_is_heard_from_again_blocks_for_a_while():
    journal = interrupted().add("run.stopped", reason="deploy").add("heartbeat", at=RECENT)
    assert blockers(judge(journal)) == {"worker": "unknown"}
    assert blockers(judge(journal, now=LATER + timedelta(minutes=3))) == {}


@pytest.mark.parametrize("receipt", [None, "", " ", {}, []])
def test_an_empty_receipt_is_uncertain(receipt):
    journal = interrupted().dispatched().completed(receipt=receipt).add("action.failed", action=KEY, error="no")
    assert judge(journal).actions[KEY].outcome == "outcome_unknown"


def test_a_result_can_name_its_dispatch():
    journal = interrupted().dispatched().dispatched().add("action.failed", action=KEY, error="no", dispatch=3)
    assert [attempt.state for attempt in judge(journal).actions[KEY].attempts] == ["refused", "open"]


def test_a_successors_receipt_closes_its_parents_attempt():
    successor = Journal("next").started(parent="order-1042").checkpoint().completed()
    action = judge(interrupted().dispatched(), successor, run="next").actions[KEY]
    assert (action.outcome, len(action.attempts), action.flags) == ("completed", 1, {})


def test_unrelated_runs_do_not_share_a_key():
    assert judge(interrupted("other").dispatched(), interrupted().planned()).verdict.ready


def test_an_approval_id_covers_only_its_first_action():
    journal = interrupted().planned().approval("granted").planned("b", arguments={}).approval("granted", key="b")
    assert [action.outcome for action in judge(journal).actions.values()] == ["not_started", "awaiting_approval"]


def test_the_owners_own_approval_is_neither_trusted_nor_spent():
    action = judge(interrupted().planned().approval("granted", by="Support").dispatched().completed()).actions[KEY]
    assert (action.approvals[0].status, list(action.flags)) == ("untrusted", ["unapproved"])


@pytest.mark.parametrize(
    "journal",
    [
        interrupted().resumed("never-written"),
        interrupted().add("run.resumed", epoch=3, seq=1, checkpoint="cp-1"),
        interrupted().add("usage", epoch=2, seq=1),
        interrupted().add("usage", epoch=2**31 - 1, seq=2**31 - 1),
        Journal().started(parent="order-1042").checkpoint(),
    ],
)
def test_a_broken_chain_of_epochs_or_parents_fails_history(journal):
    assert blockers(judge(journal)) == {"history": "fail"}


def test_costs_add_up_exactly():
    journal = Journal().started(limits={"cost": 0.8}).checkpoint().add("usage", cost=0.1).add("usage", cost=0.7)
    assert blockers(judge(journal)) == {"limits": "fail"}


def test_a_descendant_snapshot_supersedes_its_ancestor():
    later = files(call(Shown.COMPLETED, result="re_1"), ref="r2", ancestors=["r1"], status="completed")
    report = run_report(judge(later, files(call(Shown.UNKNOWN))))
    assert (report["state"], report["actions"][0]["outcome"], report["needs_a_person"]) == (
        "completed",
        "completed",
        False,
    )


def test_snapshots_that_diverge_leave_history_unknown_and_keep_the_doubt():
    assessment = judge(files(call(Shown.UNKNOWN)), files(call(Shown.REJECTED), ref="r2"))
    assert (blockers(assessment)["history"], assessment.actions["call-1"].outcome) == ("unknown", "outcome_unknown")


def test_a_journals_outcome_beats_the_files():
    assessment = judge(interrupted().dispatched(call_id="call-1").completed(), files(call(Shown.UNKNOWN)))
    assert (list(assessment.actions), assessment.verdict.ready) == ([KEY], True)


def test_a_result_in_the_files_that_the_journal_never_sent_is_a_disagreement():
    assessment = judge(interrupted().planned(call_id="call-1"), files(call(Shown.COMPLETED, result="re_1")))
    assert blockers(assessment) == {"history": "unknown"}


def test_plain_steps_match_no_other():
    steps = [Call(id, "send_report", Shown.COMPLETED, plain_step=True, at=START) for id in ("task-1", "task-2")]
    assert not any(action.flags for action in judge(files(*steps)).actions.values())


@pytest.mark.parametrize(
    ("journal", "flags"),
    [
        (interrupted().planned().completed().approval("granted"), ["unapproved"]),
        (interrupted().planned().approval("granted").completed().approval("revoked"), []),
        (interrupted().planned().approval("granted").completed().planned(arguments={}), ["contradiction"]),
    ],
)
def test_a_receipt_with_no_dispatch_is_judged_at_its_own_place(journal, flags):
    policy = policy_text("trust_reported_approvals = true", "approval = true")
    assert list(judge(journal, policy=policy).actions[KEY].flags) == flags


def test_what_a_parent_was_denied_is_no_doubt_for_its_successor():
    parent = interrupted().planned(step="refund").approval("denied").add("step.completed", step="refund")
    assert judge(parent, Journal("next").started(parent="order-1042").checkpoint(), run="next").verdict.ready


def test_unknown_fields_are_kept_whatever_they_hold():
    journal = Journal().started(limits={"tool_calls": "many"}).checkpoint(next_action=[])
    assert judge(journal).verdict.ready
