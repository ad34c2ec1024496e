"""An approver on a phone, on the Monday after a weekend."""

from datetime import timedelta

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.models import BulkJob, StoredRecord
from recovery.services import settling
from recovery.services.bulk import working
from tests.support.journals import KEY, START, interrupted
from tests.support.world import PASSWORD
from tests.web.visitors import address

WCAG = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
FRIDAY = START - timedelta(days=3)


def request(order, cents=4900, start=FRIDAY):
    arguments = {"order_id": str(order), "amount_cents": cents}
    return interrupted(f"order-{order}", start=start).planned(arguments=arguments).approval("requested")


def fits_and_passes_axe(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert [each["id"] for each in Axe().run(page, options=WCAG).response["violations"]] == []


def test_an_approver_clears_a_weekend_from_a_phone(live_server, world, page):
    world.policy(tool='approval = true\ntitle = "Refund of {amount_cents:cents} EUR, order {order_id}"')
    world.load(*(request(order) for order in range(100, 125)))
    urgent = world.load(request(7, start=START)).actions.get()
    doubt = world.load(interrupted("doubt").dispatched())
    proposal = world.do(settling.dispose, doubt, key=KEY, choice=Choice(Disposition.SKIP))
    page.set_viewport_size({"width": 390, "height": 844})
    page.clock.install()
    page.goto(live_server.url + address("approval", urgent))
    page.get_by_label("User name").fill(world.approver.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()

    approve = page.get_by_role("button", name="Approve", exact=True)
    for needed in (page.get_by_role("heading", name="Refund of 49.00 EUR, order 7"), approve):
        expect(needed).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("heading", name="Expires in")).to_be_visible()
    fits_and_passes_axe(page)
    world.wait(hours=1)
    page.clock.fast_forward("01:00:00")
    expect(page.get_by_text("This page approves nothing now")).to_be_visible()
    expect(approve).to_be_disabled()

    page.goto(live_server.url + address("queue", "expired"))
    page.get_by_role("checkbox", name="Select").last.check()
    world.load(request(125))
    page.clock.fast_forward(5000)
    expect(page.get_by_role("checkbox", name="Select")).to_have_count(27)
    page.get_by_label("What to do with several").select_option("Deny")
    page.get_by_role("button", name="1 selected").click()
    page.get_by_label("Reason").fill("Paid by hand")
    page.get_by_role("button", name="Deny: all that are ticked").click()
    see_it_through(page, "1 done")
    assert world.action(urgent.run).denied

    page.get_by_role("link", name="Back to the list").click()
    page.get_by_role("button", name="Whole list").click()
    expect(page.get_by_role("heading", name="Approve: 26 requests")).to_be_visible()
    expect(page.get_by_text('"124"', exact=True)).to_be_visible()
    changed = world.load(request(125).planned(arguments={"order_id": "125", "amount_cents": 490000}))
    page.get_by_role("button", name="Approve: all that are ticked").click()
    see_it_through(page, "25 done")
    expect(page.get_by_text("It changed after the preview")).to_be_in_viewport()
    assert (StoredRecord.objects.filter(type="approval.granted").count(), world.action(changed).granted) == (25, None)

    page.goto(live_server.url + address("proposal", proposal))
    page.get_by_role("button", name="Second this decision").click()
    expect(page.get_by_text("Seconded. The decision is in force.")).to_be_visible()
    page.goto("about:blank")


def see_it_through(page, words):
    expect(page.get_by_role("progressbar")).to_be_visible()
    while working.do_next_run(BulkJob.objects.latest("id").pk):
        pass
    expect(page.get_by_text(words, exact=True)).to_be_visible()
