import pytest
from django.template.loader import render_to_string
from django.urls import reverse

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.models import AuditEntry, Run, StoredRecord
from recovery.selectors.runs import view_of
from recovery.services import settling
from recovery.services.store import append
from recovery.web.queues import QUEUES
from recovery.web.urls import urlpatterns
from tests.support.journals import KEY, Journal
from tests.web.visitors import Visitor, address

OPERATORS = "dispose acknowledge ask_again window attest repair stop resume refresh new_run abandon claim"
APPROVERS = "grant renew deny revoke second decline"
DECISIONS = [*OPERATORS.split(), *APPROVERS.split(), "export"]
CHECKS = ["check_run", "check_approval"]  # Open to both roles.
TYPED = {"disposition": "skip", "reason": "Why", "since": "2026-03-02T09:00", "until": "2026-03-02T09:10"}


@pytest.fixture
def addresses(world, doubt):
    """Of every route that names a row."""
    proposal = world.do(settling.dispose, doubt.run, key=KEY, choice=Choice(Disposition.SKIP))
    rows = {"actions": doubt, "approvals": doubt, "proposals": proposal, "runs": doubt.run}
    routes = ((each.name, str(each.pattern).partition("/")[0]) for each in urlpatterns)
    return {name: address(name, rows[start]) for name, start in routes if start in rows}


def test_every_decision_is_covered_here(addresses):
    assert set(addresses) == {*DECISIONS, *CHECKS, "action", "approval", "proposal", "run"}


def test_every_page_needs_a_login(db):
    for route in urlpatterns:
        if route.name not in ("login", "setup", "logout", "second_step", "provider", "openid_connect_callback"):
            path = reverse(route.name, args=[1] * len(route.pattern.converters))
            assert Visitor().client.get(path).url == f"/login/?next={path}"


@pytest.mark.parametrize("decision", DECISIONS)
def test_a_wrong_role_is_forbidden_and_logged(world, addresses, doubt, decision):
    actor = world.approver if decision in OPERATORS.split() else world.user("another", "operator").actor
    response = Visitor(actor).client.post(addresses[decision], TYPED | {"version": view_of(doubt.run).version})
    assert (response.status_code, "This needs the" in response.text) == (403, True)
    assert (world.last_entry().refused, world.last_entry().actor) == (True, actor.name)


def test_only_a_post_decides(world, addresses, doubt):
    client = Visitor(world.user("all", "operator", "approver", "auditor").actor).client
    before = AuditEntry.objects.count(), StoredRecord.objects.count()
    for decision in DECISIONS:
        assert client.get(addresses[decision], TYPED | {"version": view_of(doubt.run).version}).status_code == 302
        assert client.put(addresses[decision]).status_code == 405
    assert client.post(addresses["run"]).status_code == 405
    assert (AuditEntry.objects.count(), StoredRecord.objects.count()) == before


def test_a_post_without_its_token_is_refused(operator, addresses):
    operator.client.handler.enforce_csrf_checks = True
    response = operator.client.post(addresses["stop"], TYPED)
    assert (response.status_code, "out of date" in response.text) == (403, True)


def test_another_workflows_items_are_not_found(world, addresses):
    outsider = Visitor(world.outsider)
    for name, path in addresses.items():
        response = outsider.client.post(path, TYPED) if name in DECISIONS else outsider.client.get(path)
        assert (response.status_code, "Not found" in response.text) == (404, True)
    assert not any("order-1042" in outsider.open("queue", name).html for name in QUEUES)


@pytest.mark.parametrize("name", ["audit", "import", "policy", "users"])
def test_a_roles_own_page_is_closed_to_others(approver, name):
    assert approver.open(name).status == 403


def every_page(visitor):
    pages = [visitor.open("queue", name) for name in QUEUES]
    for run in Run.objects.all():
        pages += [visitor.open("run", run), *(visitor.open("proposal", each) for each in run.proposals.all())]
        pages += [visitor.open(name, action) for action in run.actions.all() for name in ("action", "approval")]
    assert {page.status for page in pages} == {200}
    return pages


def test_arguments_and_results_are_hidden_without_the_permission(world, service, operator, auditor):
    arguments = {"order_id": "PRIVATE-order", "amount_cents": 1}
    journal = Journal().started().checkpoint().dispatched(arguments=arguments)
    journal.add("action.uncertain", action=KEY, error="PRIVATE-error")
    journal.dispatched("done", arguments={"a": 1}).completed("done", result="PRIVATE-result")
    journal.planned("asked", arguments={"to": "PRIVATE-old"}).approval("requested", key="asked")
    run = world.load(journal.planned("asked", arguments={"to": "PRIVATE-new"}))
    calls = [Call("c1", "issue_refund", Shown.COMPLETED, {}, result="PRIVATE-receipt")]
    append([snapshot_record("refunds", "files", Snapshot("langgraph", "r", "ab", "unfinished", calls), at=world.now)])
    world.ask()
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
    seen = "".join(page.html for page in every_page(operator))
    assert all(f"PRIVATE-{each}" in seen for each in ("order", "error", "result", "old", "new", "receipt"))
    hidden = "".join(page.html for page in (*every_page(auditor), auditor.open("audit")))
    assert ("PRIVATE" in hidden, "Not found by" in hidden, "Not found by" in seen) == (False, False, True)


def test_markup_shows_as_text_and_nothing_is_inline(world, both, auditor):
    mark = '"><blink>`<blink>`/x'
    journal = Journal(mark, mark).started(owner=mark)
    journal.checkpoint(mark, objective=mark, completed_steps=[mark], permissions=[mark], decisions=[mark, {mark: mark}])
    run = world.load(journal.dispatched(mark, tool=mark, arguments={mark: mark, "items": 1}))
    world.do(settling.dispose, run, key=mark, choice=Choice(Disposition.SKIP), reason=mark)
    pages = [*every_page(both), auditor.open("audit")]
    elements = [element for page in pages for element in page.elements]
    assert mark in pages[0].text
    assert not {"blink", "style"} & {tag for tag, _ in elements}
    assert not [name for _, given in elements for name in given if name == "style" or name.startswith("on")]
    assert all("src" in given for tag, given in elements if tag == "script")
    assert "default-src 'self'" in pages[0].response["Content-Security-Policy"]


def test_the_error_page_needs_neither_a_request_nor_the_database():
    assert "Something went wrong" in render_to_string("500.html")
