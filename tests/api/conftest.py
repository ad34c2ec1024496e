import pytest


@pytest.fixture
def api(world):
    """The cast's API clients, under the refunds policy."""
    from tests.api.callers import Callers

    world.policy()
    return Callers(world)
