"""The overview's charts, as shares of a drawing's width and height."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from math import ceil

from recovery.selectors.overview import Period
from recovery.web.words import duration

WAYS = {
    "lookup": "A look-up",
    "worker": "The worker’s late word",
    "happened": "It happened",
    "did_not_happen": "It did not happen",
    "skip": "Skipped",
    "undone": "Undone",
}
LOWEST_BAR = 2  # So that a small value does not look like none.


@dataclass(frozen=True)
class Bar:
    x: float
    height: float
    words: str

    @property
    def y(self) -> float:
        return 100 - self.height


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    peak: str


def _chart(days: list[Period], value_of: Callable[[Period], int], say: Callable[[int], str]) -> Chart:
    values = [value_of(day) for day in days]
    peak = max(values)
    bars = [
        Bar(100 * index / len(days), max(100 * value / peak, LOWEST_BAR), f"{day.day.day} {day.day:%B}: {say(value)}")
        for index, (day, value) in enumerate(zip(days, values, strict=True))
        if value
    ]
    return Chart(bars, say(peak) if peak else "")


def interruptions(days: list[Period]) -> Chart:
    return _chart(days, lambda day: day.interruptions, str)


def time_to_settle(days: list[Period]) -> Chart:
    return _chart(days, lambda day: ceil(day.time_to_settle.total_seconds()), lambda s: duration(timedelta(0, s)))


def ways(total: Period) -> list[tuple[str, int, float]]:
    """Each with its count, and its share in per cent."""
    return [(words, total.ways[name], 100 * total.ways[name] / (total.settled or 1)) for name, words in WAYS.items()]
