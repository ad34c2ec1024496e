"""Run facts: a run's records folded into a summary that stays small however long the run gets.

Records can be added in any order. Those in `RESHAPING` change what earlier ones mean, so they need a fresh `fold`.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

import msgspec

from recovery.domain.epochs import Epoch
from recovery.domain.records import Origin, Own, Record
from recovery.domain.snapshots import Seen, oldest_first, seen, tips
from recovery.domain.times import CLOCK_SKEW, earliest, is_future_dated, latest
from recovery.domain.values import JsonObject, as_text, same

RESHAPING = frozenset({"run.started", "run.resumed", Own.REPAIRED, Own.SNAPSHOT})
LIMITS = ("turns", "tokens", "cost")
USAGE = (*LIMITS, "tool_calls")

_PROBING = frozenset({Own.PROBES_ASKED, Own.PROBE_FAILED, Own.TASK_READ})
_OBSERVED = frozenset({"fact.observed", "environment.reported", "orchestrator.state"}) | _PROBING
_ABOUT_THE_RUN = frozenset(
    {Own.TORN, Own.WHOLE, Own.MOVED, Own.REPAIRED, Own.ATTESTED, Own.FENCED, Own.ABANDONED, Own.CREATED}
    | {Own.GRANT_ISSUED, Own.GRANT_CLAIMED, Own.GRANT_FAILED, Own.RESTORED}
)


class RunFacts(msgspec.Struct, omit_defaults=True):
    workflow: str
    run: str
    epochs: dict[int, Epoch] = {}
    started: Record | None = None
    checkpoint: Record | None = None
    stopped: Record | None = None
    unrecoverable: Record | None = None
    accepted: Record | None = None
    completed: Record | None = None
    withdrawn: Record | None = None
    approved: Record | None = None  # The newest grant of an approval.
    usage: dict[str, Decimal] = {}  # Decimal, because a sum of floats depends on its order.
    guardrails: set[str] = set()
    conflicts: set[tuple[int, int]] = set()
    discarded: set[str] = set()
    unseen_checkpoints: set[str] = set()
    observed: dict[str, list[Record]] = {}  # By subject: the newest, and any that share its time.
    ahead: list[Record] = []  # Future-dated observations, kept apart so that they hide no other.
    clock_ahead: bool = False  # A heartbeat or a worker record is future-dated.
    future_until: datetime | None = None  # When the first future-dated record stops being so.
    own: list[Record] = []
    snapshots: list[Seen] = []

    @property
    def highest_epoch(self) -> int:
        return max(self.epochs, default=0)

    @property
    def has_journal(self) -> bool:
        return any(epoch.spans for epoch in self.epochs.values())

    @property
    def held(self) -> bool:
        """Whether it has a client, so that only the console may open its next epoch."""
        return any(epoch.held for epoch in self.epochs.values())

    @property
    def only_files(self) -> bool:
        return bool(self.snapshots) and not self.has_journal

    @property
    def newest_snapshot(self) -> Seen | None:
        return tips(self.snapshots)[-1] if self.snapshots else None

    @property
    def opening(self) -> JsonObject:
        """The run's owner, parent and limits. What the console set when it made the run outranks the worker's word."""
        openings = [record.body for record in (self.started, *self.own_of(Own.CREATED)) if record]
        return {name: body[name] for body in openings for name in ("owner", "parent", "limits") if name in body}

    @property
    def parent(self) -> str | None:
        return self.opening.get("parent")

    def limits_and_usage(self) -> tuple[dict[str, Decimal], dict[str, Decimal]]:
        """The journal's figures, or else those in a framework's files."""
        if self.only_files and (newest := self.newest_snapshot):
            return _amounts(newest.snapshot.limits), _amounts(newest.snapshot.usage)
        return _amounts(self.opening.get("limits", {}), LIMITS), self.usage

    def own_of(self, *types: str) -> list[Record]:
        return [record for record in self.own if record.type in types]

    def replaced_at(self, epoch: int) -> datetime | None:
        return earliest(*(later.resumed_at for number, later in self.epochs.items() if number > epoch))

    def is_late(self, record: Record) -> bool:
        replaced_at = self.replaced_at(record.epoch) if record.epoch and len(self.epochs) > 1 else None
        return replaced_at is not None and record.at > replaced_at

    def add(self, record: Record, now: datetime) -> None:
        """Take in a record that has not been added before."""
        if record.digest in self.discarded:
            return
        if record.type == "approval.granted" and not is_future_dated(record.at, now):
            self.approved = max(self.approved or record, record, key=lambda each: each.moment)
        if record.type in _ABOUT_THE_RUN:
            self.own = sorted([*self.own, record], key=lambda each: each.moment)
        elif record.type == Own.SNAPSHOT:
            self.snapshots.append(seen(record))
        elif record.origin != Origin.CONSOLE or record.epoch or record.type in _OBSERVED:
            self._add_reported(record, now)

    def _add_reported(self, record: Record, now: datetime) -> None:
        future = is_future_dated(record.at, now)
        if future:
            self.future_until = earliest(self.future_until, record.at - CLOCK_SKEW)
        if record.epoch:
            self._add_from_worker(record, future)
        elif record.type == "objective.withdrawn":
            self.withdrawn = min(self.withdrawn or record, record, key=lambda each: each.moment)
        elif record.type in _OBSERVED and future:
            self.ahead = sorted([*self.ahead, record], key=lambda each: each.moment)
        elif record.type in _OBSERVED:
            rivals = sorted([*self.observed.get(subject(record), []), record], key=lambda each: each.moment)
            self.observed[subject(record)] = [each for each in rivals if each.at == rivals[-1].at]

    def _add_from_worker(self, record: Record, future: bool) -> None:
        epoch = self.epochs.setdefault(record.epoch, Epoch())
        epoch.live |= record.origin != Origin.IMPORT
        epoch.held |= record.origin in (Origin.HOLDER, Origin.CONSOLE)
        self.clock_ahead |= future
        if not future:
            epoch.last_sign = latest(epoch.last_sign, record.at)
            epoch.has_heartbeat |= record.type == "heartbeat"
        if record.seq and not epoch.fill(record.seq):
            self.conflicts.add((record.epoch, record.seq))
        if record.type == "usage":
            for name, amount in _amounts(record.body).items():
                self.usage[name] = self.usage.get(name, Decimal()) + amount
        elif record.type == "guardrail.tripped":
            self.guardrails.add(record["guardrail"])
        elif not self.is_late(record):
            self._add_progress(record, epoch, future)

    def _add_progress(self, record: Record, epoch: Epoch, future: bool) -> None:
        if record.type in ("run.stopped", "run.completed") and not future:
            epoch.stopped_at = latest(epoch.stopped_at, record.at)
        match record.type:
            case "checkpoint":
                self.checkpoint = _last(self.checkpoint, record)
                self.unseen_checkpoints.discard(record["checkpoint"])
            case "output.accepted":
                self.accepted = _last(self.accepted, record)
            case "run.completed":
                self.completed = _last(self.completed, record)
            case "run.stopped":
                self.stopped = _last(self.stopped, record)
                if record.get("unrecoverable"):
                    self.unrecoverable = _last(self.unrecoverable, record)


def subject(observation: Record) -> str:
    """What an observation is about. Only the newest for each subject counts."""
    if observation.type == Own.PROBE_FAILED or _is_probed(observation):
        return probe_subject(observation.type, observation["name"])
    return fact_subject(observation["name"]) if observation.type == "fact.observed" else observation.type


def fact_subject(name: str) -> str:
    return f"fact:{name}"


def probe_subject(type: str, name: str) -> str:
    """Kept apart from reported facts, so that nobody's word hides what the console read."""
    return f"probe:{type}:{name}"


def _is_probed(record: Record) -> bool:
    return record.type == "fact.observed" and record.origin == Origin.CONSOLE and "probe" in record.body


def is_news(facts: RunFacts | None, record: Record) -> bool:
    """Whether it moves the evidence, so that a decision made without seeing it must be made again."""
    if record.type == Own.LOOKED_UP or record.type in _PROBING or _is_probed(record):
        return bool(record["news"])
    if record.type in _OBSERVED:
        known = facts.observed.get(subject(record), []) if facts else []
        return not (known and all(same(each.body, record.body) for each in known))
    return record.type not in ("heartbeat", "health.sample") and not record.type.startswith("x.")


def fold(workflow: str, run: str, records: Sequence[Record], now: datetime) -> RunFacts:
    """The facts of one run from all of its records, each given once."""
    facts = RunFacts(workflow, run)
    facts.discarded = {each for record in records if record.type == Own.REPAIRED for each in record.get("discard", [])}
    _open_epochs(facts, (r for r in records if r.type in ("run.started", "run.resumed")))
    for record in records:
        facts.add(record, now)
    facts.snapshots = oldest_first(facts.snapshots)
    return facts


def _open_epochs(facts: RunFacts, openings: Iterable[Record]) -> None:
    for record in sorted(openings, key=lambda each: each.position):
        if record.digest in facts.discarded:
            continue
        epoch = facts.epochs.setdefault(record.epoch, Epoch())
        epoch.version = epoch.version or record.get("workflow_version")
        if record.type == "run.started":
            facts.started = facts.started or record
        else:
            epoch.resumed_at = earliest(epoch.resumed_at, record.at)
            # A refresh that the console grants may start from no checkpoint at all.
            if record.origin != Origin.CONSOLE:
                facts.unseen_checkpoints.add(record["checkpoint"])


def _last(known: Record | None, record: Record) -> Record:
    return record if known is None or record.position > known.position else known


def _amounts(given: JsonObject, names: Sequence[str] = USAGE) -> dict[str, Decimal]:
    return {name: Decimal(as_text(given[name])) for name in names if name in given}
