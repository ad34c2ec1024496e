"""A run at one moment: its place in its lineage, whether its worker is alive, and whether it has ended."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from recovery.domain.checkpoints import Checkpoint, checkpoint_under_test
from recovery.domain.facts import RunFacts
from recovery.domain.grants import Grant, GrantKind, grants_of
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.records import Own, Record
from recovery.domain.snapshots import tips
from recovery.domain.times import earliest, format_time, latest

Outage = tuple[datetime, datetime]

# How long a read of the orchestrator may be overdue before the run is queued without it.
READ_GRACE = timedelta(seconds=60)

# Between observations with the same time, the one that blocks wins.
_MOST_BLOCKING_LAST = ("stopped", "waiting", "running", "completed", "cancelled")


class State(StrEnum):
    CLOSED = "closed"
    COMPLETED = "completed"
    UNRECOVERABLE = "unrecoverable"
    RESUMING = "resuming"
    AWAITING_APPROVAL = "awaiting_approval"
    RUNNING = "running"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Ending:
    state: State
    reason: str


@dataclass(eq=False)
class Run:
    facts: RunFacts
    policy: WorkflowPolicy
    now: datetime
    outages: Sequence[Outage] = ()  # When the console was not accepting records, oldest first.
    parent: "Run | None" = field(default=None, repr=False)
    successors: "list[Run]" = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return self.facts.run

    @cached_property
    def ancestry(self) -> "list[Run]":
        """This run, its parent, and so on up. A circle of parents is cut where it closes."""
        chain = {self.name: self}
        run = self
        while run.parent and run.parent.name not in chain:
            run = run.parent
            chain[run.name] = run
        return list(chain.values())

    @cached_property
    def root(self) -> str:
        """The name of the first ancestor, which names the lineage. That run itself may never have been seen."""
        first = self.ancestry[-1]
        if first.parent:
            return min(run.name for run in first.ancestry)
        return first.facts.parent or first.name

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        return checkpoint_under_test(self.facts)

    @property
    def next_key(self) -> str | None:
        """The action that the checkpoint names as the next."""
        return self.checkpoint.get("next_action", {}).get("action") if self.checkpoint else None

    @cached_property
    def owner(self) -> str | None:
        return self.facts.opening.get("owner") or (self.checkpoint.get("owner") if self.checkpoint else None)

    def is_owner(self, *names: str) -> bool:
        owner = (self.owner or "").strip().casefold()
        return bool(owner) and owner in (name.strip().casefold() for name in names)

    @cached_property
    def grants(self) -> list[Grant]:
        return grants_of(self.facts, self.now)

    @property
    def grant(self) -> Grant | None:
        return self.grants[-1] if self.grants else None

    @property
    def stopped_by_a_person(self) -> bool:
        """Someone stopped it, and nobody has let it go on since."""
        fences = self.facts.own_of(Own.FENCED, Own.GRANT_ISSUED)
        decisions = [each for each in fences if not each.get("automatic") and each.get("kind") != GrantKind.REFRESH]
        return bool(decisions) and decisions[-1].type == Own.FENCED and bool(self.fenced_at(self.facts.highest_epoch))

    def observations(self, subject: str) -> list[Record]:
        return self.facts.observed.get(subject, [])

    @cached_property
    def last_sign(self) -> datetime | None:
        epoch = self.facts.epochs.get(self.facts.highest_epoch)
        return epoch.last_sign if epoch else None

    def is_newer(self, observation: Record) -> bool:
        return self.last_sign is None or observation.at > self.last_sign

    @cached_property
    def orchestrator(self) -> Record | None:
        newest = self.observations("orchestrator.state")
        return max(newest, key=lambda record: _MOST_BLOCKING_LAST.index(record["state"]), default=None)

    def orchestrator_says(self, state: str, *, newer: bool = False) -> bool:
        """Whether the newest report, or a future-dated one, gives this state. For states that block."""
        reports = [r for r in (self.orchestrator, *self.facts.ahead) if r and r.type == "orchestrator.state"]
        return any(report["state"] == state and (not newer or self.is_newer(report)) for report in reports)

    def fenced_at(self, epoch: int) -> datetime | None:
        fences = self.facts.own_of(Own.FENCED, Own.ABANDONED, Own.GRANT_ISSUED)
        return earliest(self.facts.replaced_at(epoch), *(fence.at for fence in fences if fence["epoch"] >= epoch))

    @cached_property
    def task_read(self) -> Record | None:
        """The console's newest read of the orchestrator in the worker's present silence."""
        reads = self.observations(Own.TASK_READ)
        return (
            reads[-1] if reads and self.last_sign and reads[-1].get("silence") == format_time(self.last_sign) else None
        )

    @cached_property
    def alive_until(self) -> datetime | None:
        """When the worker counts as gone: once it is silent, and its orchestrator has had time to say otherwise."""
        if not (self.silent_at and self.policy.orchestrator and self.facts.epochs):
            return self.silent_at
        read = self.task_read
        return latest(self.silent_at, read.time("holds_until")) if read else self.silent_at + READ_GRACE

    @cached_property
    def silent_at(self) -> datetime | None:
        """When the worker's last sign of life goes stale. None if it is known to be gone, or was never seen."""
        number = self.facts.highest_epoch
        epoch = self.facts.epochs.get(number)
        if not epoch and (moves := self.facts.own_of(Own.MOVED)):
            fences = self.facts.own_of(Own.FENCED, Own.ABANDONED, Own.GRANT_ISSUED)
            stopped = self._why_completed() or any(fence.at >= moves[-1].at for fence in fences)
            return None if stopped else moves[-1].at + self.policy.stale_after
        if not epoch or not epoch.last_sign or epoch.stopped_at or self.fenced_at(number):
            return None
        report = self.orchestrator
        if report and self.is_newer(report) and report["state"] in ("stopped", "completed", "cancelled"):
            return None
        grace = timedelta() if epoch.has_heartbeat else self.policy.startup_grace
        deadline = epoch.last_sign + self.policy.stale_after + grace
        for start, end in self.outages if epoch.live else ():
            if start < deadline and end > epoch.last_sign:
                deadline += end - max(start, epoch.last_sign)
        return deadline

    @property
    def alive(self) -> bool:
        return self.alive_until is not None and self.now < self.alive_until

    @cached_property
    def stirring(self) -> dict[int, datetime]:
        """The fenced or stopped epochs that were heard from since, and until when that counts."""
        heard = {}
        for number, epoch in sorted(self.facts.epochs.items()):
            # A worker that answers its fence by stopping has gone quiet on purpose.
            silenced_at = epoch.stopped_at or self.fenced_at(number)
            if silenced_at and epoch.last_sign and epoch.last_sign > silenced_at:
                heard[number] = epoch.last_sign + self.policy.stale_after
        return {number: until for number, until in heard.items() if self.now < until}

    @cached_property
    def ending(self) -> Ending | None:
        for state, reason in (
            (State.CLOSED, self._why_closed()),
            (State.COMPLETED, self._why_completed()),
            (State.UNRECOVERABLE, self._why_unrecoverable()),
        ):
            if reason:
                return Ending(state, reason)
        return None

    def _why_closed(self) -> str | None:
        if abandoned := self.facts.own_of(Own.ABANDONED):
            return f"{abandoned[0]['by']} abandoned it"
        if self.successors:
            return f"run {self.successors[0].name} replaced it"
        return "the orchestrator cancelled it" if self.orchestrator_says("cancelled") else None

    def _why_completed(self) -> str | None:
        if self.facts.completed:
            return "its worker reported the end"
        if self.orchestrator_says("completed"):
            return "the orchestrator says so"
        newest = [each.snapshot for each in tips(self.facts.snapshots)]
        # Finished files say nothing of work that a journal shows after them.
        current = all(not self.facts.has_journal or (s.at and s.at >= (self.last_sign or s.at)) for s in newest)
        if newest and current and all(snapshot.status == "completed" for snapshot in newest):
            return "the framework's files show nothing left to do"
        return None

    def _why_unrecoverable(self) -> str | None:
        if self.facts.unrecoverable:
            return f"its worker said so ({self.facts.unrecoverable['reason']})"
        for each in tips(self.facts.snapshots):
            if each.snapshot.status == "unrecoverable":
                return each.snapshot.reason or "the framework's files cannot be read"
        if self.facts.accepted and not self.alive:
            return "its final answer was accepted, and the worker went before saving it"
        return None

    @cached_property
    def has_heir(self) -> bool:
        """Whether this run, or one that replaced it, can still act."""
        waiting, met = [self], {self.name}
        while waiting:
            run = waiting.pop()
            if not run.ending:
                return True
            waiting += [each for each in run.successors if each.name not in met]
            met.update(each.name for each in run.successors)
        return False


def link_runs(
    all_facts: Iterable[RunFacts], policy: WorkflowPolicy, now: datetime, outages: Sequence[Outage] = ()
) -> dict[str, Run]:
    """Runs of one workflow by name, each joined to its parent and successors."""
    runs = {facts.run: Run(facts, policy, now, outages) for facts in sorted(all_facts, key=lambda facts: facts.run)}
    for run in runs.values():
        run.parent = runs.get(run.facts.parent or "")
        if run.parent and run.parent is not run:
            run.parent.successors.append(run)
    return runs
