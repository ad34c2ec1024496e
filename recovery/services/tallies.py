"""Counting what enters and leaves the queues, for the overview."""

from collections import defaultdict
from datetime import UTC, date, datetime

from django.db import transaction
from django.db.models import F

from recovery.domain.actions import IN_DOUBT, Action
from recovery.domain.records import Own
from recovery.models import Tally

FOLDED_PER_SWEEP = 5000


class Tallies:
    """What one transaction has to add."""

    def __init__(self) -> None:
        self._sums: dict[tuple[date, str, str], list[int]] = defaultdict(lambda: [0, 0])

    def add(self, day: date, workflow: str, measure: str, count: int = 1, seconds: int = 0) -> None:
        sums = self._sums[day, workflow, measure]
        sums[0] += count
        sums[1] += seconds

    def interrupted(self, workflow: str, at: datetime) -> None:
        self.add(at.astimezone(UTC).date(), workflow, Tally.Measure.INTERRUPTED)

    def settled(self, action: Action, since: datetime) -> None:
        """For an action whose outcome was unknown until now."""
        if action.outcome not in IN_DOUBT:
            now = action.run.now
            seconds = max(int((now - since).total_seconds()), 0)
            self.add(now.astimezone(UTC).date(), action.run.facts.workflow, _settled_by(action), seconds=seconds)

    def rows(self) -> list[Tally]:
        return [
            Tally(day=day, workflow=workflow, measure=measure, count=count, seconds=seconds)
            for (day, workflow, measure), (count, seconds) in self._sums.items()
        ]


def _settled_by(action: Action) -> str:
    rulings = (each for each in reversed(action.rulings) if each.type == Own.DISPOSED or each.get("settles"))
    last = next(rulings, None)
    if not last or (action.attempts and action.attempts[-1].id not in last["attempts"]):
        return Tally.Measure.WORKER
    return str(last.get("disposition", Tally.Measure.LOOKUP))


def fold_tallies() -> None:
    """Leave one row for each day, workflow and measure."""
    loose = Tally.objects.filter(folded=False)
    if not loose.exists():
        return
    with transaction.atomic():
        taken, sums = list(loose.select_for_update(skip_locked=True).order_by("id")[:FOLDED_PER_SWEEP]), Tallies()
        for each in taken:
            sums.add(each.day, each.workflow, each.measure, each.count, each.seconds)
        Tally.objects.filter(pk__in=[each.pk for each in taken]).delete()
        for row in sums.rows():
            # Two sweeps may each make a row, so only the first is added to.
            known = Tally.objects.filter(folded=True, day=row.day, workflow=row.workflow, measure=row.measure)
            first = Tally.objects.filter(pk__in=known.order_by("id").values("pk")[:1])
            if not first.update(count=F("count") + row.count, seconds=F("seconds") + row.seconds):
                row.folded = True
                row.save()
