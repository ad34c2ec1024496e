from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recovery.domain.lookups import (
    MISSING,
    Check,
    Difference,
    Evidence,
    Finding,
    Hit,
    Question,
    Reading,
    agree,
    agreement_key,
    judge,
)
from recovery.domain.values import MASK

SENT = datetime(2026, 3, 2, 9, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
STAMP = "a" * 32
ARGUMENTS = {"order": "1042", "amount": 4900}
MET, UNMET = Check("checked", "seen"), Check("not_met", "not seen")

STAMPED = Question("refund", ARGUMENTS, STAMP, None, SENT, SENT, SENT + 15 * MINUTE, (), SENT + 60 * MINUTE)
UNSTAMPED = replace(STAMPED, stamp=None)
CLEAN = Reading(
    by_stamp=True, business_fields=["order"], settle=MINUTE, complete=True, authoritative=MET, control=MET, kept=MET
)


def hit(id="re_1", *, status=Finding.FOUND, time=SENT, stamp=STAMP, **fields):
    return Hit(id, status, ARGUMENTS | fields, time, stamp, {"id": id})


def ask(question, *hits, held=(), **reading):
    return judge(question, replace(CLEAN, hits=hits, **reading), lambda receipt: receipt in held)


def test_a_stamped_hit_with_matching_arguments_is_found():
    evidence = ask(STAMPED, hit(), hit("re_2", stamp="b" * 32))
    assert (evidence.answer, evidence.receipt, evidence.result, evidence.effects) == (
        "found",
        "re_1",
        {"id": "re_1"},
        1,
    )


def test_another_amount_is_a_conflict_shown_as_a_difference():
    evidence = ask(STAMPED, hit(amount=9400))
    assert (evidence.answer, evidence.summary) == ("conflict", "found re_1, but amount is 9400, not 4900")
    assert evidence.differences == [Difference("amount", 4900, 9400)]
    assert msgspec.json.decode(msgspec.json.encode(evidence), type=Evidence) == evidence


@pytest.mark.parametrize("question", [STAMPED, UNSTAMPED])
@pytest.mark.parametrize(
    ("arguments", "shown"), [({"amount": MASK}, "4242 4242"), ({}, 4900), ({"amount": 4900}, MISSING)]
)
def test_an_argument_that_cannot_be_compared_settles_nothing_and_is_not_shown(question, arguments, shown):
    evidence = ask(replace(question, arguments={"order": "1042"} | arguments), hit(amount=shown))
    assert (evidence.answer, evidence.receipt) == ("unknown", "re_1")
    assert b"4242" not in msgspec.json.encode(evidence)


@pytest.mark.parametrize("question", [STAMPED, UNSTAMPED])
def test_two_effects_are_a_conflict_and_are_counted(question):
    evidence = ask(question, hit(), hit("re_2"))
    assert (evidence.answer, evidence.effects, evidence.receipts) == ("conflict", 2, ["re_1", "re_2"])


def test_a_failed_attempt_beside_a_good_one_is_one_effect():
    evidence = ask(STAMPED, hit(status=Finding.FAILED), hit("re_2"))
    assert (evidence.answer, evidence.receipt, evidence.effects) == ("found", "re_2", 1)


@pytest.mark.parametrize("status", [Finding.PENDING, Finding.FAILED, Finding.UNKNOWN])
def test_a_hit_that_is_not_done_is_no_effect(status):
    evidence = ask(STAMPED, hit(status=status))
    assert (evidence.answer, evidence.effects, evidence.result) == (status, 0, None)


def test_failed_waits_until_no_other_attempt_can_land():
    assert ask(replace(STAMPED, quiet_at=None), hit(status=Finding.FAILED)).answer == "unknown"
    assert ask(STAMPED, hit(status=Finding.FAILED), complete=False).answer == "unknown"


def test_a_stamped_hit_that_another_action_holds_is_a_conflict():
    assert ask(STAMPED, hit(), held={"re_1"}).answer == "conflict"


def test_a_miss_under_all_five_conditions_is_absent():
    evidence = ask(STAMPED)
    assert evidence.answer == "absent"
    assert list(evidence.conditions) == ["stamped", "quiet", "authoritative", "control", "kept"]


@pytest.mark.parametrize(
    ("condition", "question", "reading"),
    [
        ("stamped", {"stamp": None}, {}),
        ("stamped", {}, {"by_stamp": False}),
        ("quiet", {"quiet_at": None}, {}),
        ("quiet", {"quiet_at": STAMPED.now + MINUTE}, {}),
        ("quiet", {}, {"at_rest": UNMET}),
        ("authoritative", {}, {"complete": False}),
        ("authoritative", {}, {"authoritative": UNMET}),
        ("control", {}, {"control": UNMET}),
        ("kept", {}, {"kept": UNMET}),
        ("kept", {}, {"retention": 62 * MINUTE}),
        ("kept", {"since": None}, {"retention": 999 * MINUTE}),
    ],
)
def test_a_miss_is_unknown_when_any_one_condition_fails(condition, question, reading):
    evidence = ask(replace(STAMPED, **question), **reading)
    assert evidence.answer == "unknown"
    assert [name for name, check in evidence.conditions.items() if check.state == "not_met"] == [condition]


def test_a_kind_that_vouches_for_nothing_never_gives_absent():
    assert judge(STAMPED, Reading(by_stamp=True, complete=True), lambda _: False).answer == "unknown"


@pytest.mark.parametrize("stamp", [None, "made up by an SDK"])
def test_an_effect_that_may_have_lost_its_stamp_prevents_absent(stamp):
    evidence = ask(STAMPED, hit(stamp=stamp))
    assert (evidence.answer, evidence.receipts) == ("unknown", ["re_1"])
    assert ask(STAMPED, hit(stamp=stamp), held={"re_1"}).answer == "absent"


@pytest.mark.parametrize(("minutes", "answer"), [(-6, "unknown"), (-5, "found"), (6, "found"), (7, "unknown")])
def test_business_fields_count_only_in_the_window_padded_for_skew_and_settling(minutes, answer):
    assert ask(UNSTAMPED, hit(time=SENT + minutes * MINUTE)).answer == answer


def test_business_fields_pass_over_other_orders_and_receipts_that_are_held():
    assert ask(UNSTAMPED, hit(), held={"re_1"}).answer == "unknown"
    assert ask(UNSTAMPED, hit(), hit("re_2"), hit("re_3", order="7"), held={"re_1"}).receipt == "re_2"


def test_business_fields_settle_nothing_without_a_time_or_a_whole_read():
    assert ask(UNSTAMPED, hit(time=None)).answer == "unknown"
    assert ask(UNSTAMPED, hit(), complete=False).answer == "unknown"
    evidence = ask(replace(UNSTAMPED, since=None, until=None), hit())
    assert (evidence.answer, evidence.final, evidence.receipts) == ("unknown", True, ["re_1"])


hits = st.lists(
    st.builds(
        hit,
        st.sampled_from(["re_1", "re_2", "re_3"]),
        status=st.sampled_from([Finding.FOUND, Finding.PENDING, Finding.FAILED, Finding.UNKNOWN]),
        time=st.sampled_from([None, SENT, SENT - 60 * MINUTE]),
        stamp=st.sampled_from([None, STAMP, "other"]),
        amount=st.sampled_from([4900, 9400]),
    ),
    max_size=3,
    unique_by=lambda each: each.id,
)


@given(hits, st.sampled_from([STAMPED, UNSTAMPED]))
def test_no_set_of_hits_in_any_order_settles_wrongly(hits, question):
    evidence = ask(question, *hits)
    assert evidence.answer == ask(question, *reversed(hits)).answer
    if evidence.answer in ("absent", "failed"):
        assert question.stamp
        assert all(each.status is Finding.FAILED for each in hits if each.stamp == STAMP)
    if evidence.answer == "found":
        assert [(h.status, h.fields) for h in hits if h.id == evidence.receipt] == [(Finding.FOUND, ARGUMENTS)]


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [("1042", 1042, True), (49, "49.00", True), ("007", 7, False), ("1.0", "1", False), (True, 1, False)],
)
def test_a_number_agrees_with_its_own_text_only(left, right, expected):
    assert agree(left, right) is expected


def test_values_that_agree_have_the_same_key():
    values = [1042, "1042", 1042.0, "1042.00", "01042", 1, True, "true", None, "null", 0.1, "0.10", 1e22, [1], {"a": 1}]
    agreeing = [(left, right) for left in values for right in values if agree(left, right)]
    assert len(agreeing) > len(values)
    assert all(agreement_key(left) == agreement_key(right) for left, right in agreeing)
    assert agreement_key(1) != agreement_key(True)
