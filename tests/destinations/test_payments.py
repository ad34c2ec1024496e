"""The HTTP kind against the example payment service, judged by its ledger."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from examples import payments
from tests.destinations.asking import STAMP, ask, payments_tables, unmet
from tests.support.processes import Process


@pytest.fixture
def service(tmp_path):
    with payments.serve(tmp_path / "ledger.db") as service:
        yield service


@pytest.mark.parametrize("stamp", [STAMP, None])
def test_a_paid_refund_is_found_and_asking_pays_nothing(service, stamp):
    payments.refund(service.url, "7", 4900)
    paid = payments.refund(service.url, 1042, 4900, stamp)
    evidence = ask(*payments_tables(service.url), stamp=stamp)
    assert (evidence.answer, evidence.receipt, evidence.result) == ("found", paid["id"], paid)
    assert len(service.ledger.refunds()) == 2


def test_a_refund_that_never_arrived_is_absent_only_by_stamp(service):
    assert ask(*payments_tables(service.url)).answer == "absent"
    assert ask(*payments_tables(service.url), stamp=None).answer == "unknown"


def test_a_refund_that_lands_late_is_never_absent(service):
    tables, quiet_at = payments_tables(service.url), datetime.now(UTC) + timedelta(hours=1)
    for early in (ask(*tables, quiet_at=None), ask(*tables, quiet_at=quiet_at)):
        assert (early.answer, early.summary) == ("unknown", "not found (too early to be sure)")
    payments.refund(service.url, "1042", 4900, STAMP)
    assert ask(*tables, quiet_at=quiet_at, now=quiet_at).answer == "found"


def test_a_repeat_is_paid_twice_and_shows_as_two_effects_across_pages(service):
    paid = [payments.refund(service.url, "1042", 4900, STAMP)["id"] for _ in range(2)]
    destination, lookup = payments_tables(service.url)
    evidence = ask(destination, lookup | {"by_stamp": "/refunds?stamp={stamp}&limit=1"})
    assert (evidence.answer, evidence.effects, evidence.receipts) == ("conflict", 2, paid)


def test_a_refund_whose_stamp_was_dropped_is_not_absent(service):
    payments.refund(service.url, "1042", 4900)
    assert unmet(ask(*payments_tables(service.url))) == ["kept"]


def test_a_misspelt_stamp_field_does_not_give_absent(service):
    payments.refund(service.url, "1042", 4900, STAMP)
    destination, lookup = payments_tables(service.url)
    evidence = ask(destination, lookup | {"stamp": "stmap", "by_fields": None, "business_fields": None})
    assert unmet(evidence) == ["authoritative", "kept"]


def test_the_client_lists_every_page(service, monkeypatch):
    monkeypatch.setattr(payments, "PAGE_SIZE", 2)
    paid = [payments.refund(service.url, order % 2, 100) for order in range(5)]
    assert payments.list_refunds(service.url) == paid
    assert payments.list_refunds(service.url, order_id=0) == paid[::2]


def test_a_bad_refund_is_refused_and_not_paid(service):
    with pytest.raises(HTTPError, match="400"):
        payments.refund(service.url, "1042", -1)
    assert service.ledger.refunds() == []


def test_the_page_shows_the_ledger_as_text(service):
    payments.refund(service.url, "<b>1042", 4900)
    with urlopen(service.url) as reply:
        assert "<td>&lt;b&gt;1042</td><td>49.00 EUR</td>" in reply.read().decode()


def test_the_ledger_outlives_the_process(tmp_path):
    command = [sys.executable, "-m", "examples.payments", "--port", "0", "--ledger", tmp_path / "ledger.db"]
    with Process(command, tmp_path / "log", cwd=Path(__file__).parents[2]) as process:
        process.wait_for_output("\n")
        paid = payments.refund(process.output.strip(), "1042", 4900)
    assert payments.Ledger(tmp_path / "ledger.db").refunds() == [paid]
