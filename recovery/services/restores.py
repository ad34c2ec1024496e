"""Fencing after a restore. The store has forgotten what was sent, claimed, spent or taken back since its backup."""

import logging
from datetime import datetime
from itertools import groupby
from weakref import WeakSet

from django.contrib.sessions.models import Session
from django.db import connection, transaction

from recovery.domain.approvals import Status
from recovery.domain.records import Own
from recovery.domain.runs import State
from recovery.models import Actor, Run, StoreState
from recovery.selectors.places import places
from recovery.services import audit
from recovery.services.deciding import Decision
from recovery.services.locks import lock_job, retry_on_deadlock
from recovery.services.store import Store

RESTORE = Actor.system("the restore")
RUNS_PER_TRANSACTION = 100
ELSEWHERE = "elsewhere"  # A place where no store lies.

logger = logging.getLogger(__name__)
_checked_sessions: WeakSet[object] = WeakSet()


def fence_if_restored() -> int:
    """Returns when it is safe to go on, with the number of runs that this call put in doubt."""
    recorded, place = places()
    if recorded is None:
        StoreState.objects.bulk_create([StoreState(id=1, place=place)], ignore_conflicts=True)
    if recorded in (None, place):
        return 0
    logger.warning("the store was restored from a backup, so every unfinished run is being fenced and put in doubt")
    count = 0
    while fenced := _fence_some(place):
        count += fenced
    return count


def check_new_session() -> None:
    """A restore ends PostgreSQL's sessions, so each is checked once. SQLite is restored only while nothing runs."""
    if connection.vendor == "postgresql":
        connection.ensure_connection()
        if connection.connection not in _checked_sessions:
            fence_if_restored()
            _checked_sessions.add(connection.connection)


def declare_restore() -> int:
    """For a restore that leaves no trace, such as a disk's snapshot."""
    StoreState.objects.update_or_create(id=1, defaults={"place": ELSEWHERE, "fencing_for": ""})
    return fence_if_restored()


@retry_on_deadlock
@transaction.atomic
def _fence_some(place: str) -> int:
    """Any number of processes may help, and one that is killed leaves the rest to the next."""
    lock_job("restore")
    state = StoreState.objects.get()
    if state.place == place:
        return 0
    if state.fencing_for != place:
        state.fencing_for, state.fenced_to = place, 0
        Session.objects.all().delete()  # Some may have been ended since.
        audit.record("store.restored", RESTORE, {"known_until": state.swept_at and state.swept_at.isoformat()})
    unfinished = Run.objects.filter(pk__gt=state.fenced_to).exclude(state__in=[State.CLOSED, State.COMPLETED])
    batch = list(unfinished.order_by("pk").values_list("workflow", "name", "pk")[:RUNS_PER_TRANSACTION])
    for workflow, runs in groupby(sorted(batch), key=lambda run: run[0]):
        _fence(workflow, [name for _, name, _ in runs], state.swept_at)
    if batch:
        state.fenced_to = batch[-1][2]
    else:
        state.place, state.fencing_for = place, ""
    state.save()
    return len(batch)


def _fence(workflow: str, names: list[str], known_until: datetime | None) -> None:
    store = Store(workflow)
    store.include(names)
    store.read_whole(names)
    assessments = store.assess()
    decisions = [Decision(RESTORE, store, name, assessments[name], {"automatic": True}) for name in names]
    for decision in decisions:
        _put_in_doubt(decision, known_until)
    store.take([record for decision in decisions for record in decision.records])
    store.save()
    for decision in decisions:
        detail = decision.detail | {"records": [record.digest for record in decision.records]}
        audit.record("run.restored", RESTORE, detail, run=store.rows[decision.name])


def _put_in_doubt(decision: Decision, known_until: datetime | None) -> None:
    run, reason = decision.assessment.run, decision.reason("The store was restored from a backup")
    epoch = run.facts.highest_epoch
    decision.write(Own.RESTORED, {"epoch": epoch, "known_until": known_until})
    # A worker that only writes files never hears of a fence, and its later work would be flagged for nothing.
    if any(each.live for each in run.facts.epochs.values()) or (run.grant and run.grant.outstanding):
        decision.write(Own.FENCED, {"epoch": epoch, "reason": reason})
    for key, action in decision.assessment.actions.items():
        for approval in action.approvals:
            if approval.status == Status.GRANTED:
                why = f"{reason}. This approval may have been spent or revoked since."
                decision.write("approval.revoked", {"action": key, "approval": approval.id, "reason": why})
