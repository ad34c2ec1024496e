"""How long to wait after a failure, and when a destination as a whole is left alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

FIRST_DELAY = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=5)
LONGEST_RETRY_AFTER = timedelta(hours=6)
# One refusal may be about one object, and one error may be bad luck.
FAULTS_BEFORE_PAUSING = 3


def back_off(tries: int, longest: timedelta, jitter: float) -> timedelta:
    """Doubles with each try, and never passes `longest`. `jitter` is from 0 to 1."""
    delay: timedelta = min(FIRST_DELAY * 2 ** min(tries, 20), longest)
    return delay * (1 - jitter / 3)


@dataclass(frozen=True)
class Health:
    fault: str = ""
    problem: str = ""
    faults: int = 0  # In a row.
    since: datetime | None = None
    paused_until: datetime | None = None

    def is_paused(self, now: datetime) -> bool:
        return self.paused_until is not None and now < self.paused_until

    @property
    def on_trial(self) -> bool:
        """It was paused, so one look-up at a time finds out whether it is back."""
        return self.paused_until is not None

    def after_success(self, now: datetime) -> "Health":
        """A request that was already under way does not end a pause."""
        return self if self.is_paused(now) else Health()

    def after_fault(
        self, fault: str, problem: str, retry_after: float | None, now: datetime, jitter: float
    ) -> "Health":
        asked = min(timedelta(seconds=retry_after or 0), LONGEST_RETRY_AFTER)
        if self.paused_until and now < self.paused_until:
            # Requests that were under way together are one failure, not several.
            until = max(self.paused_until, now + asked)
            return Health("rate_limit" if asked else self.fault, self.problem, self.faults, self.since, until)
        faults, limited = self.faults + 1, fault == "rate_limit" or bool(asked)
        pause = asked
        if not asked and (limited or faults >= FAULTS_BEFORE_PAUSING):
            pause = back_off(faults - (1 if limited else FAULTS_BEFORE_PAUSING), LONGEST_PAUSE, jitter)
        kind = "rate_limit" if limited else fault
        return Health(kind, problem, faults, self.since or now, now + pause if pause else None)
