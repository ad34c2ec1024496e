import pytest

from recovery.models import Action
from tests.services.test_draining import SIGNED, backlog
from tests.services.test_orchestrator import PROBE
from tests.services.test_probes import ASKED, PROBES, RELIES
from tests.support.journals import policy_text
from tests.support.shop import serving
from tests.support.workers import Worker
from tests.web.visitors import address


@pytest.fixture
def shop(world):
    with serving() as shop:
        shop.pages[ASKED] = {"cents": 4900}
        yield shop


def test_an_admin_sees_one_problem_and_tests_the_mended_credential(world, shop, admin, operator, monkeypatch):
    backlog(shop, 5, more=SIGNED)
    world.ask()
    page = admin.open("destinations")
    assert ("Paused" in page.text, page.text.count("RECOVERY_SECRET_SHOP is not set")) == (True, 1)
    assert "2 look-ups due" in page.text
    assert "Its credential does not work" in operator.open("action", Action.objects.last()).text
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "a-token")
    page = page.press("Test connection")
    assert ("Account id acct_1" in page.text, "Paused" in page.text, "a-token" in page.html) == (True, False, False)


def test_only_an_admin_sees_or_tests_destinations(world, shop, admin, operator):
    world.policy(text=shop.toml())
    assert operator.open("destinations").status == 403
    assert operator.client.post(address("test_destination"), {"name": "shop"}).status_code == 403
    assert admin.client.post(address("test_destination"), {"name": "other"}).status_code == 409
    assert shop.requests == []


@pytest.mark.parametrize("kind", ["run", "approval"])
def test_check_again_shows_what_the_probe_read(world, shop, both, auditor, kind):
    world.policy(text=policy_text(tool="approval = true") + PROBES + shop.toml())
    worker = Worker(world).start(**RELIES)
    worker.ask()
    row = worker.run if kind == "run" else worker.run.actions.get()
    assert "Reading now" in both.open(kind, row).press("Check again").text
    shop.pages[ASKED] = {"cents": "<b>5200</b>"}
    world.ask()
    page = both.open(kind, row)
    assert "Changed It was <b>5200</b> just now" in page.text
    shop.refusal = 500, {}
    page.press("Check again")
    world.ask()
    page = auditor.open(kind, row)
    assert ("It could not be read just now: HTTP 500" in page.text, "Check again" in page.buttons) == (True, False)


def test_a_silent_workers_page_says_what_its_orchestrator_said(world, shop, operator):
    world.policy(text=policy_text() + PROBE + shop.toml("tasks"))
    shop.pages["/v1/tasks/order-1042"] = {"data": {"status": "FAILED"}}
    run = Worker(world).start().run
    world.wait(minutes=4)
    world.ask()
    text = operator.open("run", run).text
    assert ("Its worker is silent" in text, "says FAILED, which a second read must confirm" in text) == (True, True)
