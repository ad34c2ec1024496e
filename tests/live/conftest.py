import pytest

from tests.live import harness


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A console on SQLite. A module that needs another defines its own `site`."""
    with harness.site(tmp_path_factory.mktemp("site")) as started:
        yield started


@pytest.fixture
def stage(site, tmp_path):
    with harness.stage(site, tmp_path) as made:
        yield made
