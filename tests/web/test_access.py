"""What a page shows of its data. tests/access has who may open it."""

from django.template.loader import render_to_string

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.models import Run
from recovery.services import settling
from recovery.services.store import append
from recovery.web.queues import QUEUES
from tests.support.journals import KEY, Journal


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
