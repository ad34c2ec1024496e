"""Working through what is due at a destination: probes first, since a worker may be waiting, and then look-ups."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from django.db import transaction
from django.utils import timezone

from recovery import destinations
from recovery.domain.pacing import Health
from recovery.domain.policy import Destination, Policy
from recovery.models import DestinationState, Lookup, ProbeErrand
from recovery.models.sending import written_together
from recovery.models.statements import select
from recovery.selectors.destinations import due, with_errands_due
from recovery.selectors.policy import current_policy
from recovery.services import counters, lookups, probes
from recovery.services.turns import Turn, free_slots, lock_state
from recovery.services.waking import wake

LOOKUPS_PER_SCAN = 1000

Work = Callable[[Turn], None]


def wake_destinations() -> list[str]:
    """One message for each turn that could start now."""
    now, states, woken = timezone.now(), DestinationState.objects.in_bulk(), []
    named = current_policy().rules.destinations
    if dropped := states.keys() - named.keys():
        # Nothing could end the pause of a destination that policy no longer has.
        DestinationState.objects.filter(name__in=dropped).delete()
    wanted = with_errands_due(named, now)
    for name, destination in named.items():
        state = states.get(name) or DestinationState()
        if state.settings != destination.digest:
            with transaction.atomic():
                state = lock_state(destination)
            wanted.add(name)
        kinds = _kinds_of_errand(state.health, now) if name in wanted else []
        if waiting := sum(len(due(kind, name, now, destination.concurrency)) for kind in kinds):
            woken += [name] * min(waiting, free_slots(destination, state.health, now))
    for name in woken:
        wake("drain", name)
    return woken


def _kinds_of_errand(health: Health, now: datetime) -> list[type]:
    """A probe of a paused destination sends nothing, and records the problem on its run."""
    if not health.is_paused(now):
        return [ProbeErrand, Lookup]
    return [] if health.fault == "rate_limit" else [ProbeErrand]


def drain(name: str) -> None:
    """Until nothing is due, the destination is paused, or its other turns fill its limit."""
    while taken := _take(name):
        turn, work = taken
        try:
            work(turn)
        except Exception:
            turn.end()
            raise
        turn.end()
    counters.save_counts()


@transaction.atomic
def _take(name: str) -> tuple[Turn, Work] | None:
    policy = current_policy().rules
    if not (destination := policy.destinations.get(name)):
        return None
    health, now = lock_state(destination).health, timezone.now()
    kinds = _kinds_of_errand(health, now)
    if not kinds or free_slots(destination, health, now) <= 0:
        return None
    if errands := due(ProbeErrand, name, now, 1, take=True):
        return _turn(destination, now, errands), partial(probes.read_probes, errand=errands[0])
    if Lookup in kinds and (asked := _next_lookups(policy, destination, health, now)):
        return _turn(destination, now, asked), partial(lookups.look_up, action_ids=[each.pk for each in asked])
    return None


def _turn(destination: Destination, now: datetime, errands: Sequence[Lookup | ProbeErrand]) -> Turn:
    with written_together():  # Every other worker waits for the destination's state meanwhile.
        turn = Turn(destination, now)
        turn.take(errands)
    return turn


def _next_lookups(policy: Policy, destination: Destination, health: Health, now: datetime) -> list[Lookup]:
    """The oldest, with all that can share its scan."""
    waiting = partial(due, Lookup, destination.name, now, take=True)
    # On trial, those that failed come last, in case the fault lay with them.
    if not (first := waiting(1, order="failing, due_at" if health.on_trial else "due_at")) or health.on_trial:
        return first
    [(workflow, tool)] = select("SELECT workflow, tool FROM recovery_action WHERE id = {}", first[0].pk)
    if not destinations.shares_scans(destination, policy.workflow(workflow).tool(tool)):
        return first
    alike = "AND EXISTS (SELECT 1 FROM recovery_action WHERE id = action_id AND workflow = {} AND tool = {})"
    return waiting(LOOKUPS_PER_SCAN, also=(alike, workflow, tool))
