import pytest

from tests.support.workers import Worker


@pytest.fixture
def worker(world):
    world.policy()
    yield Worker(world).start()
    assert world.differences() == []
