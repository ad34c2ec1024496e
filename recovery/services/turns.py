"""Taking turns at a destination. Its limits and its health are in the database, so they hold across workers."""

import random
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.utils import timezone

from recovery.destinations.errors import Unreadable
from recovery.domain.pacing import FAULTS_BEFORE_PAUSING, Health
from recovery.domain.policy import Destination
from recovery.models import DestinationState, Lookup, ProbeErrand, Slot
from recovery.models.sending import written_together
from recovery.models.statements import execute_soon, fetch, for_update, moment
from recovery.readers.redaction import mask_text
from recovery.selectors.destinations import count_live_slots, state_of

LEASE = timedelta(seconds=90)  # Longer than any one request may take.
RENEW_AFTER = timedelta(seconds=10)
UNFINISHED_DELAY = timedelta(seconds=30)
ANSWER_NOTED_EVERY = timedelta(seconds=1)


def lock_state(destination: Destination) -> DestinationState:
    """Until the transaction ends. New settings get a fresh start."""
    known = fetch(DestinationState, f"name = {{}} {for_update()}", destination.name)
    state = known[0] if known else DestinationState.objects.select_for_update().get_or_create(name=destination.name)[0]
    if state.settings != destination.digest:
        state = DestinationState(destination.name, destination.digest, state.next_request_at)
        state.save()
        _retry_failures(destination.name)
    return state


def free_slots(destination: Destination, health: Health, now: datetime) -> int:
    return (1 if health.on_trial else destination.concurrency) - count_live_slots(destination.name, now)


def change_health(destination: Destination, change: Callable[[Health], Health]) -> None:
    with transaction.atomic():
        before = lock_state(destination).health
        after = change(before)
        DestinationState.objects.filter(name=destination.name).update(**asdict(after))
    if before.faults >= FAULTS_BEFORE_PAUSING and not after.faults:
        _retry_failures(destination.name)


def _retry_failures(name: str) -> None:
    now = timezone.now()
    for model in (Lookup, ProbeErrand):
        model.objects.filter(destination=name, failing=True, due_at__gt=now).update(due_at=now)


def wait_for_the_rate(destination: Destination, before_waiting: Callable[[datetime], None] = lambda _: None) -> None:
    """Book the next free moment, and sleep until it comes."""
    if not destination.spacing:
        return
    with transaction.atomic():
        state, now = lock_state(destination), timezone.now()
        booked = max(now, state.next_request_at or now)
        DestinationState.objects.filter(name=state.name).update(next_request_at=booked + destination.spacing)
        before_waiting(booked)
    _give_back_the_connection()
    time.sleep(max((booked - timezone.now()).total_seconds(), 0))


def _give_back_the_connection() -> None:
    """A pool is shared with the sweep, so nobody sits on a connection while waiting for a destination."""
    if connection.settings_dict["OPTIONS"].get("pool") and not connection.in_atomic_block:
        connection.close()


class Turn:
    """A slot at a destination. Make one while its state is locked."""

    def __init__(self, destination: Destination, now: datetime) -> None:
        self.destination = destination
        self.lease = secrets.token_hex(16)
        self.held_back_by: Health | None = None  # The pause that stopped a request from being sent.
        self._sent = False
        self._until = now + LEASE
        self._errands: Sequence[Lookup | ProbeErrand] = ()
        execute_soon("DELETE FROM recovery_slot WHERE destination = {} AND until <= {}", destination.name, moment(now))
        slot = self.lease, destination.name, moment(self._until)
        execute_soon("INSERT INTO recovery_slot (lease, destination, until) VALUES ({}, {}, {})", *slot)

    def take(self, errands: Sequence[Lookup | ProbeErrand]) -> None:
        """All of one kind, and locked."""
        self._errands = errands
        self._set("lease = {}", "", self.lease)

    def _set(self, columns: str, condition: str, *values: str) -> None:
        table, ids = self._errands[0]._meta, [each.pk for each in self._errands]
        sql = f"UPDATE {table.db_table} SET {columns} WHERE {condition} {table.pk.column} {{}}"
        execute_soon(sql, *values, ids)

    def renew(self, since: datetime | None = None) -> None:
        until = (since or timezone.now()) + LEASE
        if until > self._until + RENEW_AFTER:
            self._until = until
            Slot.objects.filter(lease=self.lease).update(until=until)

    def pace(self) -> None:
        """Before each request."""
        self._stop_if_paused()
        if self.destination.spacing:
            wait_for_the_rate(self.destination, self.renew)
            self._stop_if_paused()
        self.renew()
        self._sent = True
        _give_back_the_connection()

    def _stop_if_paused(self) -> None:
        health = state_of(self.destination).health
        if health.is_paused(timezone.now()):
            self.held_back_by = health
            raise Unreadable(health.problem, fault="unreachable")

    def failed(self, fault: str, problem: str, retry_after: float | None) -> None:
        if not self.held_back_by:
            told, now, jitter = mask_text(problem), timezone.now(), random.random()
            change_health(self.destination, lambda health: health.after_fault(fault, told, retry_after, now, jitter))

    def succeeded(self) -> None:
        """The destination answered, if only to say that it has no such thing."""
        if not self._sent:
            return
        now, known = timezone.now(), state_of(self.destination)
        # Every worker would otherwise queue for this one row, and for its commit, at every answer.
        if not known.faults and known.answered_at and now - ANSWER_NOTED_EVERY < known.answered_at <= now:
            return
        state = DestinationState.objects.filter(name=self.destination.name)
        if not state.filter(faults=0).update(answered_at=now):
            state.update(answered_at=now)
            change_health(self.destination, lambda health: health.after_success(now))

    def end(self) -> None:
        """Whatever was taken and not finished goes behind the rest, so that it cannot hold them up."""
        now = timezone.now()
        with written_together():
            if self._errands:
                values = moment(now + UNFINISHED_DELAY), self.lease, moment(now)
                self._set("lease = '', due_at = {}", "lease = {} AND due_at <= {} AND", *values)
            execute_soon("DELETE FROM recovery_slot WHERE lease = {}", self.lease)
