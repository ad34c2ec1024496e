import pytest

from examples import payments
from tests.support.journals import interrupted, policy_text
from tests.web.visitors import Visitor


@pytest.fixture
def operator(world):
    return Visitor(world.operator)


@pytest.fixture
def approver(world):
    return Visitor(world.approver)


@pytest.fixture
def auditor(world):
    return Visitor(world.auditor)


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


@pytest.fixture
def both(world):
    return Visitor(world.user("both", "operator", "approver").actor)


@pytest.fixture
def doubt(world):
    """An action that was sent and has no receipt."""
    world.policy()
    return world.load(interrupted().dispatched()).actions.get()


@pytest.fixture
def service(world):
    """The payment service, which policy says how to ask."""
    with payments.serve(world.folder / "ledger.sqlite") as service:
        tool = 'destination = "payments"' + payments.lookup_toml("refunds")
        world.policy(text=policy_text(tool=tool) + payments.destination_toml(service.url, settle="5m"))
        yield service
