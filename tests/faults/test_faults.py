"""The shortest form of two of `make soak`'s trials."""

import pytest

from tests.faults import trials
from tests.faults.sites import NoDisk

pytestmark = pytest.mark.slow


def test_nothing_is_lost_or_repeated_when_each_process_is_killed(tmp_path):
    report = trials.kill_production(tmp_path, len(trials.PROCESSES))
    assert report.problems == []
    assert all(report.counts[f"kills of {name}"] == 1 for name in trials.PROCESSES)


def test_work_goes_on_once_a_full_disk_has_room_again(tmp_path):
    try:
        report = trials.fill_sqlite(tmp_path, 1)
    except NoDisk as error:
        pytest.skip(str(error))
    assert report.problems == []
