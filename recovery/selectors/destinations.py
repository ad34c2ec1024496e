"""Each destination's health, and what waits to be read there."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.db import connection
from django.db.models import Count, Min, Q
from django.utils import timezone

from recovery.domain.pacing import Health
from recovery.domain.policy import Destination
from recovery.models import Action, DestinationState, Lookup, ProbeErrand, Run
from recovery.models.statements import fetch, for_update, moment, select
from recovery.selectors.policy import current_policy

E = TypeVar("E", Lookup, ProbeErrand)
Also = tuple[str, ...]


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


def count_live_slots(name: str, now: datetime) -> int:
    return len(select("SELECT 1 FROM recovery_slot WHERE destination = {} AND until > {}", name, moment(now)))


def due(
    model: type[E],
    name: str,
    now: datetime,
    most: int,
    *,
    also: Also = ("",),
    order: str = "due_at",
    take: bool = False,
) -> list[E]:
    """Those that nobody has taken. `also` is more of the condition, with its values, and `take` locks them."""
    taken = "SELECT lease FROM recovery_slot WHERE destination = {} AND until > {}"
    where = f"destination = {{}} AND due_at <= {{}} AND lease NOT IN ({taken}) {also[0]}"
    lock = for_update("SKIP LOCKED") if take else ""
    time = moment(now)
    return fetch(model, f"{where} ORDER BY {order} LIMIT {most:d} {lock}", name, time, name, time, *also[1:])


def lookups_of(action_ids: Collection[int]) -> list[Lookup]:
    """Oldest first, each with its action and its run."""
    actions = {row.pk: row for row in fetch(Action, "id {}", action_ids)}
    runs = {row.pk: row for row in fetch(Run, "id {}", {row.run_id for row in actions.values()})}
    found = fetch(Lookup, "action_id {} ORDER BY due_at", actions)
    for lookup in found:
        lookup.action = actions[lookup.pk]
        lookup.action.run = runs[lookup.action.run_id]
    return found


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
    known = fetch(DestinationState, "name = {} AND settings = {}", destination.name, destination.digest)
    return known[0] if known else DestinationState(name=destination.name)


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
    busy = count_live_slots(name, now)
    return Overview(destination, state, state.health.is_paused(now), busy, probes_due=probes, **backlog)
