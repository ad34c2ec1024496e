import pytest

from tests.live import harness
from tests.support.stack import Stack


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), RECOVERY_SWEEP_SECONDS=0.5) as started:
        yield started


@pytest.fixture(scope="module")
def site(stack):
    with harness.site_on(stack) as made:
        yield made


@pytest.fixture
def stage(site, tmp_path):
    with harness.stage(site, tmp_path) as made:
        made.policy(**harness.PATIENT)
        yield made
