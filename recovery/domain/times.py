"""Times and durations, as they are written in journals and policy."""

import re
from datetime import UTC, datetime, timedelta

from recovery.domain.errors import BadInput
from recovery.domain.values import Json

CLOCK_SKEW = timedelta(minutes=5)
LONGEST_DURATION = timedelta(days=36500)
# Later times are read as this one, so that adding a duration cannot overflow.
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"(\d{1,12}(?:\.\d+)?)([dhms])")


def parse_time(value: Json) -> datetime:
    try:
        time = datetime.fromisoformat(value.strip().upper())
        if time.tzinfo is not None and time.year >= 1970:
            return END_OF_TIME if time.year >= END_OF_TIME.year else time.astimezone(UTC)
    except (AttributeError, ValueError):
        raise BadInput(f"{value!r} is not a time; write it like 2026-03-02T09:00:00Z") from None
    if time.tzinfo is None:
        raise BadInput(f"the time {value!r} has no zone; add Z for UTC, or an offset such as +01:00")
    raise BadInput(f"the time {value!r} is before 1970")


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def show_time(time: datetime) -> str:
    """A time for a sentence that a person reads."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def parse_duration(value: Json) -> timedelta:
    text = "".join(value.lower().split()) if isinstance(value, str) else ""
    if not text or _DURATION_PART.sub("", text):
        raise BadInput(f'{value!r} is not a duration; write it like "90s", "15m", "1h" or "7d"')
    seconds = sum(float(count) * _UNITS[unit] for count, unit in _DURATION_PART.findall(text))
    if seconds > LONGEST_DURATION.total_seconds():
        raise BadInput(f"{value!r} is longer than the limit of {LONGEST_DURATION.days}d")
    return timedelta(seconds=seconds)


def is_future_dated(time: datetime, now: datetime) -> bool:
    return time - now > CLOCK_SKEW


def earliest(*times: datetime | None) -> datetime | None:
    return min((time for time in times if time), default=None)


def latest(*times: datetime | None) -> datetime | None:
    return max((time for time in times if time), default=None)
