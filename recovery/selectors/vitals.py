"""The figures by which a console is watched. None costs more for finished runs, however many there are."""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Min
from django.utils.crypto import salted_hmac

from recovery.models import Actor, Counter, Lookup, Role, StoreState
from recovery.selectors import queues

LOOKUPS, PERMITS, PERMIT_MICROSECONDS = "lookups", "permits", "permit_microseconds"
PERMIT_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, math.inf)
SWEEPS_MISSED = 5
SHORTEST_LAPSE = timedelta(seconds=30)

_MONITORING = Actor.system("the monitoring", Role.AUDITOR)

Backlog = tuple[int, datetime | None]  # How many wait, and since when the oldest has.


def last_sweep() -> datetime | None:
    return StoreState.objects.values_list("swept_at", flat=True).first()


def sweep_is_overdue(swept_at: datetime | None, now: datetime) -> bool:
    allowed = max(SHORTEST_LAPSE, timedelta(seconds=SWEEPS_MISSED * settings.RECOVERY_SWEEP_SECONDS))
    return swept_at is None or now - swept_at > allowed


def key_fingerprint() -> str:
    """Tells whether two machines have the same secret key, and nothing else about it."""
    return salted_hmac("recovery.fingerprint", "", algorithm="sha256").hexdigest()[:16]


def backlogs(now: datetime) -> dict[str, Backlog]:
    waiting = {
        "unknown": (queues.unknown_queue(_MONITORING), "since"),
        "approvals": (queues.approval_queue(_MONITORING), "since"),
        "stuck_runs": (queues.stuck_queue(_MONITORING), "since"),
        "proposals": (queues.second_person_queue(_MONITORING), "at"),
        "lookups": (Lookup.objects.filter(due_at__lte=now), "due_at"),
    }
    found = {name: rows.aggregate(depth=Count("*"), oldest=Min(time)) for name, (rows, time) in waiting.items()}
    return {name: (each["depth"], each["oldest"]) for name, each in found.items()}


def totals() -> dict[str, int]:
    return dict(Counter.objects.values_list("name", "value"))
