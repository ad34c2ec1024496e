"""Each destination's health, and what waits to be read there."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.db import connection
from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from recovery.domain.pacing import Health
from recovery.domain.policy import Destination
from recovery.models import DestinationState, Lookup, ProbeErrand, Slot
from recovery.selectors.policy import current_policy

E = TypeVar("E", Lookup, ProbeErrand)


@dataclass(frozen=True)
class Overview:
    destination: Destination
    state: DestinationState
    paused: bool
    in_progress: int
    due: int
    later: int
    oldest_due_at: datetime | None
    probes_due: int

    @property
    def condition(self) -> str:
        if self.state.faults:
            return "paused" if self.state.health.on_trial else "failing"
        return "healthy" if self.state.answered_at or self.state.test_passed else "not_asked_yet"


def live_slots(name: str, now: datetime) -> QuerySet[Slot]:
    return Slot.objects.filter(destination=name, until__gt=now)


def due(model: type[E], name: str, now: datetime) -> QuerySet[E]:
    """Those that nobody has taken."""
    taken = live_slots(name, now).values("lease")
    return model.objects.filter(destination=name, due_at__lte=now).exclude(lease__in=taken).order_by("due_at")


def with_errands_due(names: Collection[str], now: datetime) -> set[str]:
    """In one query however many there are, and from one entry of an index for each."""
    if not names:
        return set()
    tables = (model._meta.db_table for model in (Lookup, ProbeErrand))
    tests = " OR ".join(
        f"(SELECT MIN(due_at) FROM {t} WHERE destination = column1 AND due_at IS NOT NULL) <= %s" for t in tables
    )
    with connection.cursor() as cursor:
        time = connection.ops.adapt_datetimefield_value(now)
        listed = ", ".join(["(%s)"] * len(names))
        cursor.execute(f"SELECT column1 FROM (VALUES {listed}) AS given WHERE {tests}", [*names, time, time])
        return {name for (name,) in cursor.fetchall()}


def state_of(destination: Destination) -> DestinationState:
    known = DestinationState.objects.filter(name=destination.name, settings=destination.digest).first()
    return known or DestinationState(name=destination.name)


def pause_of(destination: Destination | None) -> Health | None:
    health = state_of(destination).health if destination else None
    return health if health and health.on_trial else None


def count_paused() -> int:
    return DestinationState.objects.filter(paused_until__isnull=False).count()


def overviews() -> list[Overview]:
    return [_overview(each, timezone.now()) for _, each in sorted(current_policy().rules.destinations.items())]


def _overview(destination: Destination, now: datetime) -> Overview:
    name, state, is_due = destination.name, state_of(destination), Q(due_at__lte=now)
    backlog = Lookup.objects.filter(destination=name, due_at__isnull=False).aggregate(
        due=Count("pk", filter=is_due), later=Count("pk", filter=~is_due), oldest_due_at=Min("due_at", filter=is_due)
    )
    probes = ProbeErrand.objects.filter(is_due, destination=name).count()
    busy = live_slots(name, now).count()
    return Overview(destination, state, state.health.is_paused(now), busy, probes_due=probes, **backlog)
