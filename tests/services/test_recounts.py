"""After a retry, a look-up finds the effect of an attempt that was taken for absent."""

from datetime import timedelta

import pytest

from recovery import destinations
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.logs import effects
from recovery.domain.lookups import Evidence, Finding
from recovery.models import Lookup
from recovery.selectors.runs import view_of
from recovery.services import lookups, settling
from recovery.web.panes import action as pane
from tests.support.journals import KEY
from tests.support.refunds import STAMP, answers, pay, paying, sent


@pytest.fixture
def service(world):
    with paying(world) as service:
        yield service


def stop(world, journal):
    world.load(journal.add("orchestrator.state", state="stopped"))


def ask_later(world):
    world.wait(minutes=20)
    world.ask()


def settle(world, run, choice):
    proposal = world.do(settling.dispose, run, key=KEY, choice=choice)
    settling.second(actor=world.approver, proposal=proposal, version=view_of(run).version)


def refused_then_sent(journal, refused, fresh):
    journal.wait(minutes=20).resumed().dispatched(stamp=refused).add("action.failed", action=KEY, error="declined")
    return journal.dispatched(stamp=fresh)


def three_stamps(world, service):
    """Attempts 1 and 3 are found absent, 2 and 4 are refused, and 5 has the receipt. Its worker lives on."""
    journal = sent(world, stamp="first")
    run = world.load(journal)
    ask_later(world)
    stop(world, refused_then_sent(journal, "first", "second"))
    ask_later(world)
    assert world.action(run).outcome == "not_started"
    world.load(refused_then_sent(journal, "second", STAMP).completed(receipt=pay(service)))
    return run, journal


def stamps_in_the_population(world, run):
    return sorted(effect.attempt.stamp for effect in effects._effects(world.action(run)))


def test_after_a_retry_one_more_look_up_catches_a_late_first_attempt(world, service):
    journal = sent(world, stamp=STAMP)
    run = world.load(journal)
    world.wait(minutes=20)
    world.ask()
    pay(service)
    world.load(journal.wait(minutes=20).resumed().dispatched(stamp=STAMP).completed(receipt=pay(service)))
    world.wait(minutes=20)
    world.ask()
    assert list(world.action(run).flags) == ["duplicate"]
    assert Lookup.objects.get().due_at is None


@pytest.mark.parametrize("late", [[], ["first"], ["second"], ["first", "second"]])
def test_a_late_attempt_is_caught_although_refusals_have_changed_the_stamp_since(world, service, late):
    run, journal = three_stamps(world, service)
    world.ask()  # Too early to be the last word.
    receipts = [pay(service, stamp=stamp) for stamp in late]
    stop(world, journal)
    ask_later(world)
    action = world.action(run)
    assert (action.outcome, list(action.flags)) == ("completed", ["duplicate"] if late else [])
    assert answers(world, run)[-2:] == ["found" if stamp in late else "absent" for stamp in ("first", "second")]
    assert action.rulings[-1]["summary"].endswith("(checking for a late effect of attempts 3 and 4)")
    assert pane._quote(action)["receipt"] == ["", *receipts][-1]
    assert stamps_in_the_population(world, run) == [STAMP, *late]
    assert Lookup.objects.get().due_at is None


@pytest.mark.parametrize("paid", [[], ["first"], ["second"], ["first", "second"]])
def test_open_attempts_with_different_stamps_are_each_settled_by_their_own(world, service, paid):
    journal = sent(world, stamp="first")
    run, woken = world.load(journal), {"action": KEY, "error": "timed out", "epoch": 1, "seq": journal.seq + 1}
    ask_later(world)
    stop(world, refused_then_sent(journal, "first", "second"))
    world.wait(minutes=1)
    journal.time = world.now - timedelta(seconds=1)
    world.load(journal.add("action.uncertain", **woken))
    for stamp in paid:
        pay(service, stamp=stamp)
    world.ask()
    assert len(world.action(run).open_attempts) == 2, "either may still land"
    ask_later(world)
    action = world.action(run)
    states = ["has_receipt" if stamp in paid else "not_applied" for stamp in ("first", "second")]
    assert ([each.state for each in action.attempts[::2]], "duplicate" in action.flags) == (states, len(paid) == 2)


def test_asking_again_searches_every_stamp_and_a_third_effect_is_news(world, service):
    run, journal = three_stamps(world, service)
    stop(world, journal)
    ask_later(world)
    version = view_of(run).version
    lookups.ask_again(actor=world.operator, run=run, key=KEY)
    world.ask()
    assert view_of(run).version == version
    for count, stamp in enumerate(["first", "second"], 2):
        pay(service, stamp=stamp)
        lookups.ask_again(actor=world.operator, run=run, key=KEY)
        world.ask()
        assert world.action(run).flags["duplicate"].reason == f"the destination shows {count} effects"
        world.do(settling.acknowledge, run, key=KEY, flag="duplicate")


@pytest.mark.parametrize(
    "stuck",
    [
        Evidence(Finding.PENDING, "not final"),
        Evidence(Finding.UNKNOWN, "unreadable", error=True),
        Evidence(Finding.UNKNOWN, "no answer", error=True, fault="unreachable"),
    ],
)
def test_a_stamp_with_no_answer_is_asked_again_and_holds_up_no_other(world, service, monkeypatch, stuck):
    run, journal = three_stamps(world, service)
    stop(world, journal)
    pay(service, stamp="second")
    real = destinations.look_up_many
    monkeypatch.setattr(destinations, "look_up_many", lambda *given, **more: [stuck, *real(*given, **more)[1:]])
    ask_later(world)
    assert (list(world.action(run).flags), Lookup.objects.get().due_at is None) == (["duplicate"], False)


@pytest.mark.parametrize("late", [False, True])
def test_a_search_by_business_fields_counts_the_retry_once(world, late):
    with paying(world, by_stamp=False) as service:
        journal = sent(world, stamp="first")
        run = world.load(journal)
        world.wait(minutes=20)
        settle(world, run, Choice(Disposition.DID_NOT_HAPPEN))
        for stamp in [STAMP, "first"][: 1 + late]:
            pay(service, stamp=stamp)
        stop(world, refused_then_sent(journal, "first", STAMP).completed(receipt="ok"))
        ask_later(world)
        assert (answers(world, run), list(world.action(run).flags)) == (
            (["conflict"], ["duplicate"]) if late else (["found"], [])
        )


@pytest.mark.parametrize("late", [False, True])
def test_an_undone_effect_with_another_stamp_neither_hides_a_duplicate_nor_makes_one(world, service, late):
    journal = sent(world, stamp="first")
    run, receipt = world.load(journal), pay(service, stamp="first")
    world.wait(minutes=20)
    settle(world, run, Choice(Disposition.UNDONE, receipt, reference="reversal", again=True))
    stop(world, journal.wait(minutes=20).resumed().dispatched(stamp=STAMP))
    world.wait(minutes=20)
    settle(world, run, Choice(Disposition.DID_NOT_HAPPEN))
    if late:
        pay(service)
    stop(world, journal.wait(minutes=20).resumed().dispatched(stamp=STAMP).completed(receipt=pay(service)))
    ask_later(world)
    assert ("duplicate" in world.action(run).flags) == late
    assert len(stamps_in_the_population(world, run)) == len(service.ledger.refunds())
