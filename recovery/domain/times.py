"""Times and durations, as they are written in journals and policy."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime

from recovery.domain.errors import BadInput
from recovery.domain.values import Json

CLOCK_SKEW = timedelta(minutes=5)
LONGEST_DURATION = timedelta(days=36500)
# Later times are read as this one, so that adding a duration cannot overflow.
END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(
    r"(\d{1,12}(?:\.\d{1,12})?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
)

_LONGEST_TIME = 80
_UNIX_START = datetime(1970, 1, 1, tzinfo=UTC)
# Ten digits of seconds span 2001 to 2286; each finer unit has three more. Other lengths could be compact dates.
_UNIX_TIME = re.compile(r"([1-9]\d{9})((?:\d{3}){0,3})(?:\.(\d+))?", re.ASCII)
_POWERSHELL_TIME = re.compile(r"/DATE\((\d{13})(?:[+-]\d{4})?\)/")
_MAIL_TIME = re.compile(r"(?:[A-Z]{3}, )?\d\d? [A-Z]{3} \d{4} [\d:]+(?: (?:GMT|UTC?|[+-]\d{4}))?")
_LOOSE_TIME = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ](\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?(Z|UTC|GMT)?"
    r"(?:([+-])(\d\d?)(?::?(\d\d))?(?: [A-Z]{3,5}|\[[\w/+-]+\])?)?",
    re.ASCII,
)


def parse_time(value: Json) -> datetime:
    try:
        time = _read_time(value)
    except (ValueError, OverflowError):
        raise BadInput(f"{value!r} is not a time; write it like 2026-03-02T09:00:00Z") from None
    if time.tzinfo is None:
        raise BadInput(f"the time {value!r} has no zone; add Z for UTC, or an offset such as +01:00")
    if time < _UNIX_START:
        raise BadInput(f"the time {value!r} is before 1970")
    return END_OF_TIME if time >= END_OF_TIME else time.astimezone(UTC)


def _read_time(value: Json) -> datetime:
    if isinstance(value, float):
        value = format(Decimal(repr(value)), "f")
    if not isinstance(value, str | int) or len(text := str(value)) > _LONGEST_TIME:
        raise ValueError
    if text[4:5] == "-" and text.endswith("Z") and text[10:11] == "T" and text[17:19] != "60":
        return datetime.fromisoformat(text)
    text = " ".join(text.upper().replace("−", "-").split())
    if match := _POWERSHELL_TIME.fullmatch(text):
        text = match[1]
    if match := _UNIX_TIME.fullmatch(text):
        fraction = (match[2] + (match[3] or "")).ljust(6, "0")[:6]
        return _UNIX_START + timedelta(seconds=int(match[1]), microseconds=int(fraction))
    if _MAIL_TIME.fullmatch(text):
        return parsedate_to_datetime(text.replace("-0000", "+0000"))
    match = _LOOSE_TIME.fullmatch(text)
    return datetime.fromisoformat(_as_iso(*match.groups("")) if match else text)


def _as_iso(*parts: str) -> str:
    year, month, day, hour, minute, second, fraction, utc, sign, zone_hours, zone_minutes = parts
    if second == "60":  # A leap second, which datetime cannot hold.
        second, fraction = "59", ".999999"
    zone = f"{sign}{zone_hours:0>2}:{zone_minutes:0>2}" if sign else utc and "Z"
    return f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute}:{second:0>2}{fraction}{zone}"


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def show_time(time: datetime) -> str:
    """A time for a sentence that a person reads."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def parse_duration(value: Json) -> timedelta:
    text = " ".join(value.lower().split()) if isinstance(value, str) else ""
    if not text or _DURATION_PART.sub("", text):
        raise BadInput(f'{value!r} is not a duration; write it like "90s", "15m", "1h" or "7d"')
    seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in _DURATION_PART.findall(text))
    if seconds > LONGEST_DURATION.total_seconds():
        raise BadInput(f"{value!r} is longer than the limit of {LONGEST_DURATION.days}d")
    return timedelta(seconds=seconds)


def is_future_dated(time: datetime, now: datetime) -> bool:
    return time - now > CLOCK_SKEW


def earliest(*times: datetime | None) -> datetime | None:
    return min((time for time in times if time), default=None)


def latest(*times: datetime | None) -> datetime | None:
    return max((time for time in times if time), default=None)
