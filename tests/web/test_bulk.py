"""Bulk as a browser without JavaScript uses it."""

import pytest

from recovery.models import AuditEntry, BulkJob, Lookup, Run, User
from recovery.services.bulk import jobs, working
from tests.support.journals import interrupted
from tests.web.visitors import Visitor, address

TITLE = 'title = "Refund of {amount_cents:cents} EUR, order {order_id}"'


@pytest.fixture
def rows(world):
    world.policy(tool=f"approval = true\n{TITLE}")
    journals = [interrupted(f"run-{n}").planned(arguments={"order_id": f"<b>{n}", "amount_cents": 4900}) for n in "123"]
    return [world.load(journal).actions.get() for journal in journals]


@pytest.fixture
def blocked(world):
    world.policy()
    world.load(*(interrupted(f"run-{n}").dispatched() for n in range(3)))


def results(visitor):
    job = BulkJob.objects.latest("id")
    while working.do_next_run(job.pk):
        pass
    return visitor.open("bulk_job", job)


def test_a_selection_is_previewed_with_its_arguments_and_then_approved(world, approver, rows):
    page = approver.open("queue", "approvals").press("Selected…", operation="grant", selected=[rows[0].pk, rows[2].pk])
    assert "Approve: 2 requests" in page.text
    assert ('order_id"<b>3"' in page.text, "<b>2" in page.text, "<b>" in page.html) == (True, False, False)
    assert "0 of 2 handled" in page.press("Approve: all that are ticked").text
    assert results(approver).text.count("Approved for one attempt") == 2
    assert [bool(world.action(row.run).granted) for row in rows] == [True, False, True]
    assert "Approve: 2 requests" in approver.open("bulk").text


def test_a_request_whose_arguments_changed_is_not_ticked_beforehand(world, approver, rows):
    journal = interrupted("moved").planned().approval("requested").planned(arguments={"amount_cents": 9400})
    moved = world.load(journal)
    page = approver.open("queue", "approvals").press("Whole list…", operation="grant")
    assert "Argument amount_cents was 4900, and is now 9400" in page.text
    page.press("Approve: all that are ticked")
    assert ("3 done 1 left out" in results(approver).text, world.action(moved).granted) == (True, None)


def test_a_blocker_group_is_one_piece_of_work(world, operator, blocked):
    world.load(interrupted("ready"))
    page = operator.open("queue", "stuck_runs", blockers="effects").press("All that match…", operation="abandon")
    refusal = page.press("Abandon: all that are ticked")
    assert (refusal.status, "Give a reason" in refusal.text) == (400, True)
    refusal.press("Abandon: all that are ticked", reason="Retired")
    results(operator)
    assert [run.name for run in Run.objects.exclude(state="closed")] == ["ready"]


def test_the_preview_says_what_would_be_refused_and_why(operator, blocked):
    page = operator.open("queue", "stuck_runs").press("Whole list…", operation="resume")
    assert ("3 would be refused" in page.text, page.text.count("It is blocked by effects")) == (True, 3)
    assert "Resume: all that are ticked" not in page.buttons


def test_a_shared_receipt_is_refused_and_what_was_typed_is_kept(world, operator, doubt):
    world.load(interrupted("another").dispatched())
    page = operator.open("queue", "unknown").press("Whole list…", operation="happened")
    names = [given["name"] for _, given in page.elements if given.get("name", "").startswith("receipt-")]
    page = page.press("Record these receipts", reason="In the ledger", **dict.fromkeys(names, "re_1"))
    assert (page.status, page.element(names[1])["value"], "In the ledger" in page.text) == (400, "re_1", True)
    page.press("Record these receipts", reason="In the ledger", **{names[0]: "re_1", names[1]: ""})
    assert "1 done 1 left out" in results(operator).text


def test_asking_again_makes_each_look_up_due(world, service, operator):
    world.load(interrupted().dispatched(stamp="5" * 32))
    Lookup.objects.update(due_at=None)
    page = operator.open("queue", "unknown").press("Whole list…", operation="ask_again")
    page.press("Ask again: all that are ticked")
    results(operator)
    assert Lookup.objects.get().due_at == world.now


def test_past_the_limit_the_list_can_be_taken_in_parts(approver, rows, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_ITEMS", 2)
    page = approver.open("queue", "approvals").press("Whole list…", operation="deny", scope="all")
    assert (page.status, "limit of 2 items" in page.text) == (400, True)
    assert "Deny: 2 requests" in page.press("Preview the first 2").text


@pytest.mark.parametrize(
    ("query", "typed"),
    [("", {"selected": ["x", "9" * 40]}), ("&approval=nonsense", {"scope": "all"}), ("", {"operation": "abandon"})],
)
def test_bad_input_previews_nothing(approver, rows, query, typed):
    response = approver.client.post(f"{address('bulk')}?queue=approvals{query}", {"operation": "grant"} | typed)
    assert (response.status_code, BulkJob.objects.count()) == (400, 0)


def test_a_job_is_only_for_its_maker_and_their_roles(world, approver, operator, auditor, rows):
    asked = {"operation": "grant", "scope": "all"}
    assert "Whole list…" not in auditor.open("queue", "approvals").buttons
    for visitor, status in ((operator, 403), (Visitor(world.outsider), 400), (approver, 302)):
        assert visitor.client.post(f"{address('bulk')}?queue=approvals", asked).status_code == status
    job = BulkJob.objects.get()
    assert {operator.client.post(address(name, job)).status_code for name in ("bulk_job", "stop_bulk_job")} == {404}
    assert not AuditEntry.objects.filter(kind="bulk.started").exists()


def test_titles_and_arguments_are_hidden_without_the_permission(approver, rows):
    approver.open("queue", "approvals").press("Whole list…", operation="grant")
    pages = [("queue", "approvals"), ("approval", rows[0]), ("action", rows[0]), ("run", rows[0].run)]
    pages.append(("bulk_job", BulkJob.objects.get()))
    assert all("Refund of 49.00 EUR, order <b>1" in approver.open(*page).text for page in pages)
    User.objects.update(sees_arguments=False)
    assert not any("49.00" in (text := approver.open(*page).text) or "<b>1" in text for page in pages)


def test_a_change_of_template_reaches_the_lists(world, approver, rows):
    world.policy(tool='approval = true\ntitle = "Money back for {order_id}"')
    assert "Money back for <b>3" in approver.open("queue", "approvals").text
