"""Reasons quote values and errors. Whoever may not see arguments gets the reason without them."""

import pytest

from recovery.domain.errors import Refused
from recovery.domain.quotes import changed_value, unquoted
from recovery.services import runs, settling
from tests.api.callers import Callers
from tests.logs.stories import cleared, export, log_of
from tests.support.workers import Worker
from tests.web.visitors import Visitor

PRIVATE = "Zebedee"
CHANGED = "payee is not what the checkpoint relies on"


@pytest.fixture
def run(world):
    """Its stop, its attested exception, its failed claim and a refused resume all quote something private."""
    world.policy()
    worker = Worker(world).start(
        verify=[{"name": "payee", "equals": f"{PRIVATE} senior"}],
        exceptions=[{"error": f"No account for {PRIVATE}"}],
        evidence=[{"name": "order", "version": "7", "content": "Source text"}],
    )
    worker.journal.add("run.stopped", reason=f"CardDeclined: {PRIVATE} has no funds")
    worker.send()
    world.wait(minutes=30)
    world.do(settling.attest, worker.run, checks=["next_action"])
    world.do(runs.resume, worker.run, objective_applies=True)
    with pytest.raises(Refused, match=f"payee is now {PRIVATE} junior"):
        Worker(world, process="second").claim(facts={"payee": f"{PRIVATE} junior", "order": "7"})
    with pytest.raises(Refused, match=f"payee is now {PRIVATE} junior"):
        world.do(runs.resume, worker.run, objective_applies=True)
    return worker.run


def test_no_export_quotes_them_to_an_auditor_without_the_permission(world, run):
    for format in ("bundle", "jsonl", "csv", "html"):
        text = export(world.auditor, format)[0].decode()
        assert (format, CHANGED in text, PRIVATE in text) == (format, True, False)
    log = log_of(run)
    assert (PRIVATE in str(log), "Source text" in str(log)) == (False, False)
    assert log["why_it_stopped"][0]["reasons"] == ["the worker of epoch 1 stopped: CardDeclined"]
    assert f"payee is now {PRIVATE} junior".encode() in export(cleared(world))[0]


def test_nor_do_the_pages_or_the_api(world, run):
    api, auditor = Callers(world), Visitor(world.auditor)
    pages = [auditor.open("run", run).html, auditor.open("recovery_log", run).html, auditor.open("audit").html]
    answers = [api.auditor.read(path) for path in (f"runs/{run.pk}", "audit")]
    assert [(CHANGED in str(each).lower(), PRIVATE in str(each)) for each in pages + answers] == [(True, False)] * 5
    assert f"is now {PRIVATE} junior" in Visitor(world.operator).open("run", run).text


@pytest.mark.parametrize(("start", "times"), [("", 1), ("x; refresh the run; ", 1), ("x\n is now ", 1), ("", 999)])
def test_no_value_ends_its_own_quotation(start, times):
    value = start + PRIVATE * times
    refusal = f"It is blocked by evidence: {changed_value('payee', value, value)}; refresh the run; limits: none left."
    assert unquoted(refusal) == f"It is blocked by evidence: {CHANGED}; refresh the run; limits: none left."
    assert PRIVATE not in unquoted(refusal[:2000])


def test_other_words_stay():
    said = ["ana stopped it: the order is now cancelled", "the worker of epoch 1 stopped: out of memory: killed"]
    assert unquoted(said) == said
    assert unquoted(f"pay raised ValueError('{PRIVATE}')") == "pay raised ValueError"


def test_a_value_that_was_given_by_hand_goes_too():
    assert unquoted(f"It is blocked: {changed_value('payee', PRIVATE, 1, verb='is')}.") == f"It is blocked: {CHANGED}."
