"""Many doubts at one destination: shared scans, pacing, and one fault for all."""

import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from examples import payments
from recovery.destinations import look_up, look_up_many, shares_scans, try_connection
from recovery.destinations.plans import Plan
from recovery.domain.policy import Destination, Tool
from tests.destinations.asking import payments_tables, policy_of
from tests.destinations.services.stripe import error
from tests.destinations.services.web import reply

DOUBTS = 1000


def doubts(subject, count, **changes):
    """Sent a second apart, with a stamp and an order each."""
    now, blank = datetime.now(UTC), subject.question()
    for number in range(count):
        sent, arguments = now - timedelta(seconds=count - number), {"payment_intent": f"pi_{number}", "amount": 100}
        question = replace(blank, arguments=arguments, stamp=f"{number:032x}", since=sent, until=sent)
        yield replace(question, **changes), lambda receipt: False


def as_generic_http(subject):
    path = "/v1/refunds?created[gte]={since_unix}&created[lte]={until_unix}&limit=100"
    destination = {key: subject.destination[key] for key in ("url", "secret_env", "retention")}
    destination |= {"kind": "http", "control": {"path": "/v1/account", "expect": {"id": "acct_shop"}}}
    lookup = {key: subject.lookup[key] for key in ("business_fields", "match")}
    lookup |= {"by_stamp": path, "by_fields": path, "id": "id", "stamp": "metadata.action_id", "time": "created"}
    lookup |= {"items": "data", "paging": {"style": "after", "more": "has_more", "parameter": "starting_after"}}
    return replace(subject, destination=destination | {"promise": {"by": "us"}}, lookup=lookup)


@pytest.mark.parametrize(("kind", "scans"), [("stripe", 1), ("http", 2)])
def test_a_thousand_doubts_share_a_scan_and_cost_no_more_each(stripe_api, monkeypatch, kind, scans):
    subject = stripe_api.subject if kind == "stripe" else as_generic_http(stripe_api.subject)
    asks, paced, made, hit = list(doubts(subject, DOUBTS)), [], [], Plan.hit
    for question, _ in asks[::2]:
        created, metadata = int(question.since.timestamp()), {"action_id": question.stamp}
        stripe_api.add("refund", **question.arguments, created=created, metadata=metadata)
    monkeypatch.setattr(Plan, "hit", lambda *given: made.append(1) or hit(*given))

    answers = look_up_many(*subject.policy(), asks, pace=lambda: paced.append(len(stripe_api.reads)))

    assert shares_scans(*subject.policy())
    assert [each.receipt for each in answers[::2]] == [each["id"] for each in stripe_api.objects]
    assert {each.answer for each in answers[1::2]} == {"absent"}
    assert paced == list(range(len(stripe_api.reads))) == list(range(scans * 5 + 1))
    assert len(made) <= DOUBTS


def test_doubts_without_stamps_share_a_scan_too(stripe_api):
    asks = list(doubts(stripe_api.subject, 50, stamp=None))
    stripe_api.add("refund", **asks[7][0].arguments)
    answers = look_up_many(*stripe_api.subject.policy(), asks)
    assert (Counter(each.answer for each in answers), answers[7].answer) == ({"unknown": 49, "found": 1}, "found")
    assert len(stripe_api.reads) == 2


def test_an_old_doubt_on_a_busy_account_is_found_and_keeps_no_new_one_from_settling(stripe_api):
    subject, now = stripe_api.subject, datetime.now(UTC)
    (old, held), (missing, _), new = doubts(subject, 3)
    old, missing = (
        replace(each, since=now - timedelta(days=2), until=now - timedelta(days=2)) for each in (old, missing)
    )
    stripe_api.add("refund", **old.arguments, created=int(old.since.timestamp()), metadata={"action_id": old.stamp})
    for _ in range(10):
        stripe_api.add("refund", payment_intent="pi_x", amount=1, created=int(now.timestamp()) - 86_400)
    stripe_api.page_size = 2
    answers = look_up_many(*subject.policy({"max_pages": 1}), [(old, held), (missing, held), new])
    assert [each.answer for each in answers] == ["found", "unknown", "absent"]


def test_a_question_that_cannot_be_asked_or_judged_spoils_no_other(stripe_api):
    (timeless, held), (broken, _), sound = doubts(stripe_api.subject, 3)
    stripe_api.add("refund", **broken.arguments, metadata={"action_id": broken.stamp})
    asks = [(replace(timeless, since=None, until=None), held), (broken, lambda receipt: 1 / 0), sound]
    assert [each.summary for each in look_up_many(*stripe_api.subject.policy(), asks)] == [
        "not asked: the attempt has no window to search in",
        "could not be read: unexpected ZeroDivisionError",
        "not there, and too late to arrive",
    ]


def test_after_a_fault_of_the_destination_nothing_more_is_sent(stripe_api, store):
    stripe_api.trouble = lambda request: error(429, "Too many requests")
    store.trouble, store.reads = lambda request: reply("", 429), []
    for service in (stripe_api, store):
        asks = [(service.subject.question(stamp=f"{number:032x}"), lambda receipt: False) for number in range(20)]
        assert {each.fault for each in look_up_many(*service.subject.policy(), asks)} == {"rate_limit"}
        assert len(service.reads) == 1


def test_waiting_for_the_rate_limit_uses_none_of_the_timeout(stripe_api, monkeypatch):
    waited, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(waited))
    subject = as_generic_http(stripe_api.subject)
    assert subject.ask(pace=lambda: waited.append(3600)).answer == "absent"
    assert len(waited) == 3


def test_a_search_that_names_the_action_shares_no_scan_and_still_answers_many(tmp_path, stripe_api):
    with payments.serve(tmp_path / "ledger.db") as service:
        policy = policy_of(*payments_tables(service.url))
        destination, tool = policy.destinations["shop"], policy.workflow("w").tool("t")
        asks = list(doubts(stripe_api.subject, 2, arguments={"order_id": "1", "amount_cents": 1}))
        payments.refund(service.url, "1", 1, asks[1][0].stamp)
        assert not shares_scans(destination, tool)
        assert look_up_many(destination, tool, asks) == [look_up(destination, tool, *each) for each in asks]
        assert look_up_many(destination, tool, []) == []


def test_a_destination_that_is_written_wrongly_raises_nothing():
    destination = Destination("shop", "htpp")
    assert not shares_scans(destination, Tool())
    assert "did you mean `http`" in try_connection(destination).detail
