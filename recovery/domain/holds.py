"""A live worker's hold on a run: whether its epoch may still act, and with what."""

from collections.abc import Mapping

import msgspec

from recovery.domain.errors import Refused
from recovery.domain.grants import Grant, GrantKind, GrantStatus
from recovery.domain.records import Origin, Record
from recovery.domain.runs import Run

HEARTBEATS_PER_SILENCE = 5


class Hold(msgspec.Struct, frozen=True):
    workflow: str
    run: str
    epoch: int
    fenced: bool
    heartbeat_every: float
    permissions: list[str]
    read_only_tools: list[str]
    last_seq: int  # Lets whoever delivers a dead worker's spool close its epoch at the next position.
    stirring: bool = False  # Tells them to, even if the records had arrived before.


def hold_of(run: Run, epoch: int) -> Hold:
    return Hold(
        run.facts.workflow,
        run.name,
        epoch,
        fenced=bool(why_fenced(run, epoch) or run.ending),
        heartbeat_every=max(run.policy.stale_after.total_seconds() / HEARTBEATS_PER_SILENCE, 0.05),
        permissions=sorted(permissions_of(run, epoch) or ()),
        read_only_tools=sorted(name for name, tool in run.policy.tools.items() if tool.read_only),
        last_seq=run.facts.epochs[epoch].last_seq if epoch in run.facts.epochs else 0,
        stirring=epoch in run.stirring,
    )


def why_fenced(run: Run, epoch: int) -> str | None:
    if run.facts.replaced_at(epoch) or epoch < run.facts.highest_epoch:
        return f"epoch {run.facts.highest_epoch} holds the run now"
    if run.fenced_at(epoch):
        return f"epoch {epoch} was fenced"
    held = run.facts.epochs.get(epoch)
    return f"epoch {epoch} has stopped" if held and held.stopped_at and not run.facts.completed else None


def why_not_admit(runs: Mapping[str, Run], record: Record) -> Refused | None:
    """Neither an import nor another process fences a live epoch."""
    run = runs[record.run]
    opens = record.epoch > run.facts.highest_epoch or (record.type == "run.resumed" and record.origin != Origin.HOLDER)
    if run.facts.held and opens:
        return Refused(
            "not_holder", f"Run {run.name} has a client, so only the console opens its epoch {record.epoch}."
        )
    parent = runs.get(record.get("parent")) if record.type == "run.started" else None
    if parent and parent.facts.held and parent.alive:
        return Refused(
            "not_holder", f"Run {run.name} would replace {parent.name}, whose worker is alive. Stop it first."
        )
    return None


def opening_grant(run: Run, epoch: int) -> Grant | None:
    """The grant whose claim opened this epoch."""
    claimed = (grant for grant in run.grants if grant.status == GrantStatus.CLAIMED)
    return next((grant for grant in claimed if grant.claim and grant.claim.get("epoch") == epoch), None)


def is_refresh(run: Run, epoch: int) -> bool:
    grant = opening_grant(run, epoch)
    return grant is not None and grant.kind == GrantKind.REFRESH


def permissions_of(run: Run, epoch: int) -> set[str] | None:
    """What the epoch was granted and today's policy still allows. None if nothing restricts it."""
    grant, allowed = opening_grant(run, epoch), run.policy.permissions
    if grant and grant.claim and allowed is not None:
        return set(grant.claim["permissions"]).intersection(allowed)
    return None if allowed is None else set(allowed)
