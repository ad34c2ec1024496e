"""The console's own outages."""

from recovery.selectors import outages
from recovery.services import uptime


def test_an_outage_does_not_count_against_a_live_worker(world, worker):
    uptime.pulse()
    world.wait(hours=1)
    assert world.counts() == {}
    for _ in range(125):
        uptime.pulse()
        world.clock.shift(2)
    world.wait(seconds=0)
    assert world.counts() == {"stuck_runs": 1, "ready": 1}


def test_remembered_uptime_spares_a_query_and_hides_no_outage(world, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(outages, "_remembered", [])
    uptime.pulse()
    outages.remember_uptime()
    with django_assert_num_queries(0):
        assert outages.outages() == []
    world.clock.shift(60)
    uptime.pulse()  # By another process.
    [(since, until)] = outages.outages()
    assert round((until - since).total_seconds()) == 60
