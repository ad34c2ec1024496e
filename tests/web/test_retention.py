from recovery.models import LegalHold, Run
from recovery.services.retention import apply_retention
from tests.services.test_retention import RETAIN, finished
from tests.web.visitors import Visitor, address


def test_an_admin_holds_a_run_sees_the_dry_run_and_releases_it(world, admin):
    assert "Every run is kept for good" in admin.open("retention").text
    world.policy(RETAIN)
    world.load(finished("held"), finished("free"))
    world.wait(days=31)
    admin = Visitor(world.admin)
    refused = admin.open("retention").press("Place hold", workflow="refunds", run="hled", reason="Case 12")
    assert (refused.status, "has no run hled" in refused.text) == (400, True)
    admin.open("retention").press("Place hold", workflow="refunds", run="held", reason="Case 12")
    page = admin.open("retention", **{"dry-run": 1})
    assert ("Would be erased: refunds / free" in page.text, "Kept: refunds / held" in page.text) == (True, True)
    assert not Run.objects.exclude(erased_at=None).exists()
    assert page.press("Release the hold", reason=" ").status == 400
    assert "There are no holds" in page.press("Release the hold", reason="Settled").text


def test_the_pages_of_an_erased_run_say_so_and_show_nothing_of_it(world):
    world.policy(RETAIN)
    run = world.load(finished())
    world.wait(days=31)
    list(apply_retention(actor=world.admin))
    operator = Visitor(world.operator)
    pages = [operator.open("run", run), *(operator.open("action", action) for action in run.actions.all())]
    assert "Retention erased this run" in pages[0].text
    assert [(page.status, "Zebedee" in page.html) for page in pages] == [(200, False)] * 3


def test_only_an_admin_sees_or_changes_holds(world, operator):
    assert operator.open("retention").status == 403
    for path in (address("retention"), address("release_hold", 1)):
        assert operator.client.post(path, {"workflow": "refunds", "reason": "x"}).status_code == 403
        assert (world.last_entry().refused, LegalHold.objects.count()) == (True, 0)
