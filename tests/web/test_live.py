"""What only a browser shows: pages that keep themselves fresh without disturbing anyone."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from examples import payments
from tests.support.journals import interrupted
from tests.support.world import PASSWORD
from tests.web.visitors import address

STAMP = "5" * 32


@pytest.fixture
def visit(live_server, world, page):
    def visit(actor, name, row):
        page.goto(live_server.url + address(name, row))
        page.get_by_label("User name").fill(actor.name)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    yield visit
    page.goto("about:blank")
    assert problems == []


def test_answers_and_counts_arrive_without_disturbing_a_half_typed_form(visit, world, service, page):
    journal = interrupted(start=world.now - timedelta(seconds=5)).dispatched(stamp=STAMP)
    row = world.load(journal.add("orchestrator.state", state="stopped")).actions.get()
    visit(world.operator, "action", row)
    page.get_by_label("It happened", exact=True).check()
    page.get_by_label("Receipt").fill("re_1")
    reason = page.get_by_label("Reason")
    reason.fill("Half a thou")
    page.get_by_role("button", name="Ask again").click()
    reason.focus()
    payments.refund(service.url, "1042", 9400, STAMP)
    world.ask()
    world.load(interrupted("another").dispatched())
    expect(page.get_by_text("amount_cents is 9400, not 4900")).to_be_visible()
    expect(page.get_by_role("link", name="Outcome unknown 2")).to_be_visible()
    expect(page.get_by_role("link", name="another")).to_be_visible()
    expect(reason).to_be_focused()

    page.get_by_role("link", name="Show it afresh").click()
    expect(page.get_by_text("This has changed")).to_be_hidden()
    expect(reason).to_have_value("Half a thou")
    page.get_by_role("button", name="Record and open next").click()
    expect(page.get_by_text("Recorded “It happened”")).to_be_visible()


def test_an_open_approval_never_changes_under_its_approver(visit, world, page):
    world.policy(tool="approval = true")
    journal = interrupted().planned()
    visit(world.approver, "approval", world.load(journal).actions.get())
    page.get_by_label("Reason").wait_for()
    world.load(journal.planned(arguments={"amount_cents": 9400}))
    expect(page.get_by_text("This has changed")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Your decision was not recorded")).to_be_visible()
