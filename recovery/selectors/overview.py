"""The last thirty days, and the stuck runs as pieces of work."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta
from typing import Any

from django.db.models import Count, Min, Q, QuerySet, Sum
from django.utils import timezone

from recovery.models import Actor, Tally
from recovery.selectors.queues import MOST_COUNTED, stuck_queue

DAYS = 30


@dataclass
class Period:
    day: date  # Its first, in UTC.
    interruptions: int = 0
    ways: Counter[str] = field(default_factory=Counter)  # In which doubts were settled.
    seconds: int = 0

    @property
    def settled(self) -> int:
        return self.ways.total()

    @property
    def time_to_settle(self) -> timedelta:
        """The mean."""
        return timedelta(seconds=self.seconds / (self.settled or 1))

    def add(self, measure: str, count: int, seconds: int) -> None:
        if measure == Tally.Measure.INTERRUPTED:
            self.interruptions += count
        else:
            self.ways[measure] += count
            self.seconds += seconds


def recent_days(actor: Actor) -> tuple[list[Period], Period]:
    """Each day up to today, and all of them together."""
    today = timezone.now().astimezone(UTC).date()
    first = today - timedelta(days=DAYS - 1)
    days, total = [Period(first + timedelta(days=number)) for number in range(DAYS)], Period(first)
    tallies = Tally.objects.filter(day__range=(first, today))
    if (workflows := actor.workflows()) is not None:
        tallies = tallies.filter(workflow__in=workflows)
    for day, *sums in tallies.values_list("day", "measure").annotate(Sum("count"), Sum("seconds")):
        for period in (days[(day - first).days], total):
            period.add(sums[0], int(sums[1]), int(sums[2]))
    return days, total


def blocker_groups(actor: Actor) -> QuerySet[Any, Any]:
    """Blocked runs of one workflow that fail the same checks, the largest group first."""
    groups = stuck_queue(actor).exclude(blockers="").values("workflow", "blockers")
    return groups.annotate(runs=Count("id"), oldest=Min("since")).order_by("-runs", "oldest", "workflow", "blockers")


def oldest_stuck(actor: Actor) -> Q:
    """Keeps the oldest stuck runs, as many as are counted. Grouping them all would take longer with every run."""
    for since, pk in stuck_queue(actor).values_list("since", "id")[MOST_COUNTED : MOST_COUNTED + 1]:
        return Q(since__lte=since) & (Q(since__lt=since) | Q(id__lte=pk))
    return Q()
