"""When the console was not accepting records. That time does not count against a live worker."""

from datetime import datetime, timedelta
from itertools import pairwise

from django.utils import timezone

from recovery.domain.runs import Outage
from recovery.models.statements import aware, select

PULSE = timedelta(seconds=1)
LONGEST_PAUSE = 2.5 * PULSE
STRETCHES_KEPT = 50


Stretch = tuple[datetime, datetime]

_remembered: list[Stretch] = []


def outages() -> list[Outage]:
    """Oldest first. The last may still be going on."""
    stretches = _remembered if _goes_on(_remembered) else _stretches()
    found = [(earlier[1], later[0]) for earlier, later in pairwise(stretches)]
    if stretches and not _goes_on(stretches):
        found.append((stretches[-1][1], timezone.now()))
    return found


def remember_uptime() -> None:
    """Saves requests a query. No outage can be added while the last stretch goes on, so it is never out of date."""
    global _remembered
    _remembered = _stretches()


def _stretches() -> list[Stretch]:
    newest = select("SELECT since, until FROM recovery_uptime ORDER BY id DESC LIMIT {}", STRETCHES_KEPT)
    return [(aware(since), aware(until)) for since, until in reversed(newest)]


def _goes_on(stretches: list[Stretch]) -> bool:
    return bool(stretches) and timezone.now() - stretches[-1][1] <= LONGEST_PAUSE
