"""Each sweep leaves its time in the store. A web process watches that, so that its pages need not ask."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from recovery.models import StoreState
from recovery.selectors.vitals import key_fingerprint, last_sweep, sweep_is_overdue

STARTUP_GRACE = timedelta(seconds=5)


def mark_sweep() -> None:
    StoreState.objects.update(swept_at=timezone.now(), sweepers_key=key_fingerprint())


class Watch:
    def __init__(self) -> None:
        self.overdue = False
        self.swept_at: datetime | None = None
        self._patient_until: datetime | None = None

    def look(self) -> None:
        """Workers that start beside this process are given time for their first sweep."""
        now, self.swept_at = timezone.now(), last_sweep()
        first_sweep = timedelta(seconds=2 * settings.RECOVERY_SWEEP_SECONDS)
        self._patient_until = self._patient_until or now + STARTUP_GRACE + first_sweep
        self.overdue = now > self._patient_until and sweep_is_overdue(self.swept_at, now)


watch = Watch()
