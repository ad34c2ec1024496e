"""When the console was not accepting records. That time does not count against a live worker."""

from datetime import timedelta
from itertools import pairwise

from django.utils import timezone

from recovery.domain.runs import Outage
from recovery.models.statements import aware, select

PULSE = timedelta(seconds=1)
LONGEST_PAUSE = 2.5 * PULSE
STRETCHES_KEPT = 50


def outages() -> list[Outage]:
    """Oldest first. The last may still be going on."""
    newest = select("SELECT since, until FROM recovery_uptime ORDER BY id DESC LIMIT {}", STRETCHES_KEPT)
    stretches = [(aware(since), aware(until)) for since, until in reversed(newest)]
    found = [(earlier[1], later[0]) for earlier, later in pairwise(stretches)]
    if stretches and timezone.now() - stretches[-1][1] > LONGEST_PAUSE:
        found.append((stretches[-1][1], timezone.now()))
    return found
