from datetime import timedelta

import pytest

from examples import payments
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.models import Action, Lookup, Proposal
from recovery.services.store import append
from tests.support.journals import ARGUMENTS, KEY, interrupted
from tests.web.visitors import address

RECORD = "Record and open next"
HAPPENED = {"disposition": "happened", "receipt": "re_1", "reason": "Seen in the dashboard"}
STAMP = "5" * 32


@pytest.mark.parametrize(("typed", "result"), [('{"id": 7}', {"id": 7}), ("All done", "All done"), ("", None)])
def test_it_happened_takes_a_result_as_json_or_text(world, operator, doubt, typed, result):
    operator.open("action", doubt).press(RECORD, **HAPPENED, result=typed)
    assert [(each.value, each.result) for each in world.action(doubt.run).receipts] == [("re_1", result)]
    assert "On a person’s word" in operator.open("action", doubt).text


def test_the_next_item_opens_and_after_the_last_the_empty_queue(world, operator, doubt):
    other = world.load(interrupted("a/b?c").dispatched("x/y")).actions.get()
    page = operator.open("action", doubt).press(RECORD, **HAPPENED)
    assert (page.path, "Recorded “It happened”" in page.text) == (address("action", other), True)
    assert "No action is in doubt" in page.press(RECORD, **HAPPENED).text


def test_an_action_opened_from_its_run_leads_back_to_it(operator, doubt):
    page = operator.open("action", doubt, queue="stuck_runs").press(RECORD, **HAPPENED)
    assert (page.path, "Ready to resume" in page.text) == (address("run", doubt.run), True)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"receipt": ""}, "Give the receipt"), ({"result": "{broken"}, "like JSON"), ({"disposition": "?"}, "Choose")],
)
def test_bad_input_is_shown_and_keeps_what_was_typed(world, operator, doubt, wrong, message):
    page = operator.open("action", doubt).press(RECORD, **HAPPENED | wrong)
    assert (page.status, message in page.text, "Seen in the dashboard</textarea>" in page.html) == (400, True, True)
    assert world.action(doubt.run).outcome == "outcome_unknown"


def test_a_repeat_is_stale_and_the_page_it_gets_can_correct_the_first(world, operator, doubt):
    page = operator.open("action", doubt)
    page.press(RECORD, **HAPPENED)
    again = page.press(RECORD, **HAPPENED)
    assert (again.status, "has changed since you saw it" in again.text) == (409, True)
    assert (again.element("dispose-receipt")["value"], "Correct the disposition" in again.text) == ("re_1", True)
    again.press(RECORD, disposition="undone", reference="rev_1", reason="Reversed")
    assert world.action(doubt.run).outcome == "compensated"


def test_did_not_happen_is_closed_with_a_countdown_until_nothing_can_land(world, operator):
    world.policy()
    row = world.load(interrupted(start=world.now - timedelta(minutes=7)).dispatched()).actions.get()
    page = operator.open("action", row)
    assert ("disabled" in page.element("is-did_not_happen"), "It opens in 8 min" in page.text) == (True, True)
    world.wait(minutes=9)
    assert "disabled" not in operator.open("action", row).element("is-did_not_happen")


@pytest.fixture
def proposal(operator, doubt):
    page = operator.open("action", doubt).press(RECORD, disposition="did_not_happen", reason="Not in the ledger")
    assert "when a second person agrees" in page.text
    return Proposal.objects.get()


def test_a_second_person_makes_a_risky_disposition_count_once(world, approver, proposal):
    page = approver.open("queue", "proposals")
    assert "the effect may be repeated" in page.text
    page.press("Second this decision")
    assert world.action(proposal.run).outcome == "not_started"
    assert page.press("Second this decision").status == 409


def test_a_proposal_is_declined_with_a_reason_and_only_once(world, approver, proposal):
    page = approver.open("proposal", proposal)
    assert [page.press("Decline", reason=reason).status for reason in ("", "No", "No")] == [400, 200, 409]
    assert (world.action(proposal.run).outcome, "proposals" in world.counts()) == ("outcome_unknown", False)


def test_its_maker_can_take_a_proposal_back_but_not_second_it(world, operator, proposal):
    page = operator.open("proposal", proposal)
    assert ("Second this decision" in page.buttons, "someone else must second" in page.text) == (False, True)
    page.press("Decline", reason="My mistake")
    assert "proposals" not in world.counts()


def test_a_proposal_whose_evidence_moved_says_so(world, approver, proposal):
    world.load(interrupted().dispatched().completed())
    page = approver.open("proposal", proposal)
    assert ("Second this decision" in page.buttons, "evidence has moved since" in page.text) == (False, True)


def test_someone_who_works_alone_confirms_by_typing(world, both, operator, doubt):
    world.policy("second_person = false")
    assert "I accept" not in operator.open("action", doubt).text
    page = both.open("action", doubt)
    assert "Type “I accept”" in page.text
    assert page.press(RECORD, disposition="skip", reason="Paid by hand").status == 409
    page.press(RECORD, disposition="skip", reason="Paid by hand", confirmation="I accept")
    assert world.action(doubt.run).outcome == "skipped"


def test_acknowledging_a_flag_takes_the_action_out_of_the_queue(world, operator):
    world.policy(tool="approval = true")
    page = operator.open("action", world.load(interrupted().dispatched().completed()).actions.get())
    assert "Unapproved" in page.text
    assert [page.press("Acknowledge", reason="Approved by phone").status for _ in range(2)] == [200, 409]
    assert "unknown" not in world.counts()


def test_answers_show_their_conditions_and_differences(world, service, operator):
    journal = interrupted(start=world.now - timedelta(seconds=5)).dispatched(stamp=STAMP)
    row = world.load(journal.add("orchestrator.state", state="stopped")).actions.get()
    world.ask()
    page = operator.open("action", row)
    assert "Too late to landNot met" in page.text
    payments.refund(service.url, "1042", 9400, STAMP)
    assert all("Asking now" in page.press("Ask again").text for _ in range(2))
    assert Lookup.objects.get().due_at == world.now
    world.ask()
    assert "amount_cents49009400" in operator.open("action", row).text
    assert len(service.ledger.refunds()) == 1


def test_where_the_files_give_no_time_the_page_asks_for_a_window(world, service, operator):
    payments.refund(service.url, "1042", 4900, None)
    snapshot = Snapshot(
        "openai-agents", "r1", "ab", "unfinished", [Call(KEY, "issue_refund", Shown.UNKNOWN, ARGUMENTS)]
    )
    append([snapshot_record("refunds", "files", snapshot, at=world.now)])
    row = Action.objects.get()
    page = operator.open("action", row)
    sinces = ("", "soon", "2026-03-02T09:00", "2026-03-02T09:00")
    sent = [page.press("Look it up in this window", since=since, until="2026-03-02T09:30:00") for since in sinces]
    assert [each.status for each in sent] == [400, 400, 200, 409]
    world.ask()
    assert world.action(row.run).outcome == "completed"
