from datetime import timedelta

from recovery import tasks
from recovery.models import Run
from recovery.services import draining
from tests.support.journals import LATER, interrupted


def test_a_part_of_the_sweep_that_fails_holds_up_no_other(world, monkeypatch, caplog):
    world.policy('resume = "when_ready"')
    world.load(interrupted(start=LATER))
    world.clock.shift(timedelta(minutes=5))
    monkeypatch.setattr(draining, "wake_destinations", lambda: 1 / 0)
    tasks.sweep()
    assert Run.objects.get().state == "resuming"
    assert "ZeroDivisionError" in caplog.text
