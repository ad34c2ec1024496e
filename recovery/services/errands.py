"""Scheduling the look-ups and probes that the derived state calls for."""

from recovery import models
from recovery.destinations import can_look_up
from recovery.domain.actions import Action
from recovery.domain.asking import Inquiry, first_time, inquiry_for
from recovery.domain.times import parse_time
from recovery.models.statements import chunks, execute
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import CurrentPolicy
from recovery.services.waking import wake

BATCH = 500
FEW_RUNS = 5


def inquiry_of(action: Action, policy: CurrentPolicy) -> Inquiry | None:
    """What to ask about an action, if policy says how."""
    destination = policy.rules.destination_of(action.run.facts.workflow, action.plan.tool)
    return inquiry_for(action) if can_look_up(destination, action.tool) else None


def schedule_lookups(changed: list[tuple[models.Action, Action]], policy: CurrentPolicy) -> None:
    wanted = []
    for row, action in changed:
        if inquiry := inquiry_of(action, policy):
            due_at = first_time(inquiry, policy.settle(row.workflow, row.tool))
            wanted.append(models.Lookup(action=row, destination=action.tool.destination or "", due_at=due_at))
    for chunk in chunks(row.pk for row, _ in changed if not row.lookup_basis):
        execute("DELETE FROM recovery_lookup WHERE action_id {}", chunk)
    fields = ["destination", "due_at", "tries", "failing", "lease"]
    models.Lookup.objects.bulk_create(
        wanted, BATCH, update_conflicts=True, unique_fields=["action"], update_fields=fields
    )


def schedule_probes(row: models.Run, lineages: Lineages) -> None:
    times = {name: parse_time(at) for name, at in row.probe_times.items()}
    row.probe_errands.exclude(destination__in=times).delete()
    errands = [models.ProbeErrand(run=row, destination=name, due_at=at) for name, at in times.items()]
    models.ProbeErrand.objects.bulk_create(
        errands, update_conflicts=True, unique_fields=["run", "destination"], update_fields=["due_at"]
    )
    # Somebody may be waiting for one run's probes. Those of many runs can wait for the sweep.
    for name in (name for name, at in times.items() if at <= lineages.now and len(lineages.rows) <= FEW_RUNS):
        wake("drain", name)
