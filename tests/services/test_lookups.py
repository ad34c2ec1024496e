import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from recovery import destinations
from recovery.domain.asking import inquiry_for
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import Refused
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.models import Lookup, Run
from recovery.selectors.runs import view_of
from recovery.services import draining, lookups, settling
from recovery.services.store import append
from tests.support.journals import ARGUMENTS, KEY, policy_text
from tests.support.refunds import STAMP, answers, pay, paying, sent


@pytest.fixture
def service(world):
    with paying(world) as service:
        yield service


def test_an_effect_that_is_found_settles_the_action_and_is_never_replayed(world, service):
    receipt, run = pay(service), world.load(sent(world, stamp=STAMP))
    world.ask()
    action = world.action(run)
    assert (action.outcome, action.receipts[0].value, world.blockers(run)) == ("completed", receipt, {})
    assert (world.last_entry().kind, len(service.ledger.refunds())) == ("action.looked_up", 1)


def test_a_miss_is_absence_only_once_nothing_can_land(world, service):
    run = world.load(sent(world, stamp=STAMP))
    version = view_of(run).version
    for _ in range(14):
        world.ask()
        world.wait(minutes=1)
    assert set(answers(world, run)) == {"unknown"}
    assert (len(answers(world, run)) < 10, view_of(run).version) == (True, version), "it backs off, and is no news"
    world.wait(minutes=1)
    world.ask()
    assert (answers(world, run)[-1], world.action(run).outcome) == ("absent", "not_started")


def test_an_error_is_never_absence(world, service):
    run = world.load(sent(world, stamp=STAMP))
    service.shutdown()
    service.server_close()
    world.wait(hours=1)
    world.ask()
    assert (answers(world, run), world.action(run).outcome) == (["unknown"], "outcome_unknown")
    assert Lookup.objects.get().due_at > world.now


def test_another_amount_stays_with_a_person_who_can_ask_again(world, service):
    pay(service, 9400)
    run = world.load(sent(world, stamp=STAMP))
    world.ask()
    with pytest.raises(Refused, match="operator role"):
        lookups.ask_again(actor=world.auditor, run=run, key=KEY)
    lookups.ask_again(actor=world.operator, run=run, key=KEY)
    world.ask()
    assert (answers(world, run), world.counts()["unknown"]) == (["conflict", "conflict"], 1)


def test_a_doubled_message_asks_once_and_a_lost_one_is_sent_again(world, service):
    run = world.load(sent(world, stamp=STAMP))
    assert draining.wake_destinations() == draining.wake_destinations() == ["payments"]
    draining.drain("payments")
    draining.drain("payments")
    assert draining.wake_destinations() == []
    assert len(answers(world, run)) == 1


def test_a_killed_workers_lease_runs_out(world, service, monkeypatch):
    pay(service)
    run = world.load(sent(world, stamp=STAMP))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(destinations, "look_up_many", lambda *_, **__: exit())
        world.ask()
    world.ask()
    assert answers(world, run) == []
    world.wait(minutes=5)
    world.ask()
    assert answers(world, run) == ["found"]


def test_an_answer_is_void_if_the_attempts_changed_while_it_was_asked(world, service, monkeypatch):
    journal = sent(world, stamp=STAMP)
    run, look_up = world.load(journal), destinations.look_up_many
    world.wait(hours=1)

    def slowly(*arguments, **options):
        evidence = look_up(*arguments, **options)
        monkeypatch.undo()
        world.load(journal.resumed().dispatched(stamp=STAMP))
        return evidence

    monkeypatch.setattr(destinations, "look_up_many", slowly)
    world.ask()
    told = [(r["answer"], r["settles"], len(r["attempts"])) for r in world.action(run).rulings_of("action.looked_up")]
    assert told == [("absent", False, 1), ("absent", True, 2)], "it is asked again at once, about both attempts"


def test_one_effect_found_by_business_fields_settles_only_one_action(world, service):
    pay(service, stamp=None)
    both = [world.load(sent(world, name)) for name in ("first", "second")]
    world.ask()
    assert sorted(world.action(run).outcome for run in both) == ["completed", "outcome_unknown"]


@pytest.mark.parametrize(("table", "answer"), [("debits", "found"), ("credits", "conflict")])
def test_a_rows_id_is_held_only_within_its_table(world, table, answer):
    with closing(sqlite3.connect(path := world.folder / "shop.db")) as shop:
        shop.executescript(f"CREATE TABLE {table} AS SELECT 17 AS id, '{STAMP}' AS stamp, 5 AS n")
    text = policy_text() + f'\n[destinations.shop]\nkind = "sql"\nurl = "sqlite:///{path}"\n'
    for tool, name in {"first": "credits", "second": table}.items():
        text += f'[workflows.refunds.tools.{tool}]\ndestination = "shop"\n'
        text += f'lookup = {{ table = "{name}", id = "id", stamp = "stamp", match = {{ n = "n" }} }}\n'
    world.policy(text=text)
    world.load(sent(world, "earlier", tool="first").completed(receipt="17"))
    run = world.load(sent(world, tool="second", arguments={"n": 5}, stamp=STAMP))
    world.ask()
    assert answers(world, run) == [answer]


def test_an_effect_that_was_undone_does_not_settle_a_redo_with_the_same_stamp(world, service):
    journal = sent(world, stamp=STAMP).completed(receipt=pay(service))
    run = world.load(journal)
    world.wait(minutes=20)
    choice = Choice(Disposition.UNDONE, reference="rev_1", again=True)
    if proposal := world.do(settling.dispose, run, key=KEY, choice=choice):
        settling.second(actor=world.approver, proposal=proposal, version=view_of(run).version)
    world.load(journal.wait(minutes=21).resumed().dispatched(stamp=STAMP).add("orchestrator.state", state="stopped"))
    world.wait(hours=1)
    world.ask()
    assert (answers(world, run), world.action(run).outcome) == (["conflict"], "outcome_unknown")


def test_a_typed_receipt_is_checked(world, service):
    receipt, run = pay(service), world.load(sent(world, stamp=STAMP))
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.HAPPENED, receipt))
    assert world.action(run).on_a_persons_word
    world.ask()
    assert (world.action(run).on_a_persons_word, world.action(run).flags) == (False, {})


@pytest.mark.parametrize("paid", [False, True])
def test_a_look_up_never_overrides_a_person_but_flags_the_disagreement(world, service, paid):
    run = world.load(sent(world, stamp=STAMP))
    if paid:
        pay(service)
    world.wait(minutes=20)
    choice = Choice(Disposition.DID_NOT_HAPPEN) if paid else Choice(Disposition.HAPPENED, "re_made_up")
    if proposal := world.do(settling.dispose, run, key=KEY, choice=choice):
        settling.second(actor=world.approver, proposal=proposal, version=view_of(run).version)
    world.ask()
    action = world.action(run)
    assert (action.outcome, list(action.flags)) == ("not_started" if paid else "completed", ["contradiction"])


@pytest.mark.parametrize("retried", [False, True])
def test_a_doubt_that_is_reported_after_absence_is_looked_up_again(world, service, retried):
    journal = sent(world, stamp=STAMP)
    run, woken = world.load(journal), {"action": KEY, "error": "timed out", "epoch": 1, "seq": journal.seq + 1}
    world.wait(minutes=20)
    world.ask()
    assert world.action(run).outcome == "not_started"
    if retried:
        world.load(journal.wait(minutes=20).resumed().dispatched(stamp=STAMP).completed(receipt=pay(service)))
        world.wait(minutes=20)
        world.ask()
    world.wait(minutes=1)
    pay(service)
    journal.time = world.now - timedelta(seconds=1)
    world.load(journal.add("action.uncertain", **woken))
    assert "effects" in world.blockers(run)
    world.wait(minutes=20)
    world.ask()
    action = world.action(run)
    assert (action.outcome, "duplicate" in action.flags) == ("completed", retried)


def test_an_effect_that_a_person_set_aside_still_counts_towards_a_duplicate(world, service):
    journal = sent(world, stamp="first")
    run, woken = world.load(journal), {"action": KEY, "epoch": 1, "seq": journal.seq + 1}
    world.wait(minutes=20)
    world.ask()
    world.load(journal.wait(minutes=20).resumed().dispatched(stamp=STAMP).add("orchestrator.state", state="stopped"))
    pay(service)
    world.wait(minutes=20)
    proposal = world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
    settling.second(actor=world.approver, proposal=proposal, version=view_of(run).version)
    world.ask()
    world.load(journal.wait(minutes=19).add("action.completed", receipt=pay(service, stamp="first"), **woken))
    assert "duplicate" in world.action(run).flags


def test_the_search_for_a_retry_reaches_back_to_the_first_attempt_with_its_stamp(world, service):
    journal = sent(world, stamp=STAMP)
    run = world.load(journal)
    world.wait(hours=1)
    world.ask()
    world.load(journal.wait(hours=1).resumed().dispatched(stamp=STAMP).add("orchestrator.state", state="stopped"))
    world.wait(hours=1)
    first, retry = (action := world.action(run)).attempts
    inquiry = inquiry_for(action)
    assert (inquiry.attempt_ids, inquiry.question(timedelta()).since) == ([retry.id], first.at)


def test_where_the_files_give_no_time_the_operator_gives_the_window(world, service):
    pay(service, stamp=None)
    calls = [Call(KEY, "issue_refund", Shown.UNKNOWN, ARGUMENTS)]
    append(
        [snapshot_record("refunds", "files", Snapshot("openai-agents", "r1", "ab", "unfinished", calls), at=world.now)]
    )
    run = Run.objects.get()
    world.ask()
    assert world.action(run).outcome == "outcome_unknown"
    window = {"since": world.now - timedelta(hours=1), "until": world.now}
    settling.set_window(actor=world.operator, run=run, version=view_of(run).version, key=KEY, **window)
    world.ask()
    assert world.action(run).outcome == "completed"
