"""An operator's day in Chromium: by keyboard alone, beside a colleague, and over a bad connection."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from examples import payments
from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import Comment
from recovery.services import settling
from tests.support.journals import KEY, START, interrupted
from tests.support.world import PASSWORD
from tests.web.visitors import address

STAMP = "5" * 32


@pytest.fixture
def sign_in(live_server):
    def sign_in(page, actor, path=None):
        if path:
            page.on("pageerror", problems.append)
            page.goto(live_server.url + path)
            pages.append(page)
        page.get_by_label("User name").focus()
        type_fields(page, actor.name, PASSWORD)
        go(page, "Enter")

    pages, problems = [], []
    yield sign_in
    for page in (each for each in pages if not each.is_closed()):
        page.goto("about:blank")
    assert problems == []


def type_fields(page, first, *rest):
    page.keyboard.insert_text(first)
    for text in rest:
        page.keyboard.press("Tab")
        page.keyboard.insert_text(text)


def go(page, *keys):
    """Keys of which the last opens another page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def test_an_operator_works_a_day_by_keyboard_alone(sign_in, world, service, page):
    first = world.load(interrupted("first", start=START - timedelta(minutes=5)).dispatched(stamp=STAMP))
    paid = payments.refund(service.url, "1042", 9400, STAMP)
    world.ask()
    world.load(interrupted("second").dispatched(arguments={"order_id": "7731"}))
    world.load(interrupted("third", start=START + timedelta(minutes=5)).dispatched(arguments={}))
    item, keyboard = page.locator("#item"), page.keyboard
    sign_in(page, world.operator, "/")

    go(page, "o")
    go(page, "e", "h", "Enter")  # The three keys that settle an item from its evidence, and open the next.
    expect(item).to_contain_text("Run second")
    said = world.action(first).disposition
    assert (said["receipt"], "“conflict”" in said["reason"], "9400" in said["reason"]) == (paid["id"], True, False)

    keyboard.press("x")
    keyboard.press("j")
    expect(item).to_contain_text("Run third")
    expect(page.locator("input[name=selected]:checked")).to_have_count(1)
    go(page, "m")
    expect(item).to_contain_text("Assigned to you")
    keyboard.press("c")
    keyboard.type("just ask Jo?")
    go(page, "Control+Enter")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("")
    assert Comment.objects.get().text == "just ask Jo?"
    keyboard.press("k")
    expect(item).to_contain_text("Run second")

    keyboard.press("/")
    keyboard.type("first")
    go(page, "Enter")
    go(page, "j", "Enter")
    go(page, "r", "Space", "Enter")
    assert world.assessment(first).run.grant.outstanding

    keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Assign to me")
    for key in ("Tab", "Space", "Escape", "/"):
        keyboard.press(key)
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("searchbox")).not_to_be_focused()
    assert len(service.ledger.refunds()) == 1


def test_of_two_people_deciding_one_item_the_second_sees_the_first_and_keeps_their_text(
    sign_in, world, doubt, page, browser
):
    with browser.new_context() as context:
        other = context.new_page()
        sign_in(other, world.user("dana", "operator").actor, address("action", doubt))
        other.wait_for_event("response", lambda response: response.url.endswith("/here/"))
        sign_in(page, world.operator, address("action", doubt))
        expect(page.get_by_text("dana also has this open")).to_be_visible()
        page.keyboard.type("sNot worth chasing")
        other.keyboard.press("h")
        type_fields(other, "re_1", "", "In the dashboard")
        go(other, "Control+Enter")
    expect(page.locator("#moved")).to_contain_text("Disposition by dana")
    go(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("by dana.*In the dashboard.*not recorded", re.S))
    expect(page.get_by_label("Reason")).to_have_value("Not worth chasing")
    assert (world.action(doubt.run).disposition["by"], doubt.run.proposals.count()) == ("dana", 0)


def test_neither_a_lost_connection_nor_signing_in_again_loses_text(sign_in, world, doubt, page):
    sign_in(page, world.operator, address("action", doubt))
    page.keyboard.type("sHalf a thou")
    page.context.set_offline(True)
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    page.keyboard.press("Control+Enter")
    page.context.clear_cookies()
    page.context.set_offline(False)
    expect(page.get_by_text("You are signed out")).to_be_visible()
    with page.expect_navigation():
        page.get_by_role("link", name="Sign in again").click()
    sign_in(page, world.operator)
    expect(page.get_by_label("Reason")).to_have_value("Half a thou")


def test_a_row_that_cannot_be_fetched_leaves_the_open_item_in_use(sign_in, world, doubt, page):
    world.load(interrupted("later", start=START + timedelta(minutes=5)).dispatched(arguments={}))
    sign_in(page, world.operator, address("action", doubt))
    page.context.set_offline(True)
    with page.expect_event("requestfailed", lambda request: request.headers.get("hx-target") == "item"):
        page.keyboard.press("j")
    expect(page.locator(f"#row-{doubt.pk}")).to_have_attribute("aria-current", "true")
    page.keyboard.type("sStill here")
    expect(page.get_by_label("Reason")).to_have_value("Still here")


@pytest.mark.parametrize("by_key", [True, False])
@pytest.mark.parametrize(("kind", "said"), [("approval", "Denied"), ("proposal", "Declined")])
def test_a_reason_to_refuse_never_agrees(sign_in, world, doubt, page, kind, said, by_key):
    if kind == "proposal":
        row = world.do(settling.dispose, doubt.run, key=KEY, choice=Choice(Disposition.SKIP))
    else:
        row = world.load(interrupted("asks").planned().approval("requested")).actions.get()
    sign_in(page, world.approver, address(kind, row))
    if by_key:
        page.keyboard.type("dToo much")
        go(page, "Control+Enter")
    else:
        page.get_by_label("Reason").fill("Too much")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("group", name="Choose an answer")).to_be_focused()
        go(page, "d", "Enter")
    expect(page.locator(".flash")).to_contain_text(said)
    assert world.last_entry().detail["reason"] == "Too much"
