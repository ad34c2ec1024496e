import pytest

from tests.api.callers import refusal
from tests.services.test_probes import ASKED, PROBES, RELIES
from tests.support.journals import policy_text
from tests.support.shop import serving
from tests.support.workers import Worker


@pytest.fixture
def shop(api, world):
    with serving() as shop:
        world.policy(text=policy_text() + PROBES + shop.toml())
        yield shop


def test_check_again_has_the_probes_read_a_changed_fact(api, world, shop):
    shop.pages[ASKED] = {"cents": 5200}
    run, unprobed = Worker(world).start(**RELIES).run, Worker(world, "other").start().run
    assert refusal(api.auditor.post(f"runs/{run.pk}/check-again")) == (403, "forbidden")
    assert refusal(api.operator.post(f"runs/{unprobed.pk}/check-again")) == (409, "not_applicable")

    api.approver.send(f"runs/{run.pk}/check-again")
    world.ask()
    assert api.approver.read(f"runs/{run.pk}")["checks"]["evidence"]["result"] == "fail"


def test_only_an_admin_lists_and_tests_destinations(api, shop):
    assert refusal(api.operator.get("destinations")) == (403, "forbidden")
    assert refusal(api.operator.post("destinations/test", {"name": "shop"})) == (403, "forbidden")
    assert refusal(api.admin.post("destinations/test", {"name": "other"})) == (404, "not_found")
    assert shop.requests == []

    tested = api.admin.send("destinations/test", {"name": "shop"})
    assert (tested["condition"], tested["last_test"]["passed"]) == ("healthy", True)
    assert tested in api.admin.read("destinations")["destinations"]
    shop.refusal = 500, {}
    assert not api.admin.send("destinations/test", {"name": "shop"})["last_test"]["passed"]
