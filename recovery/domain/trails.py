"""A trail: what one run's records say of one action, read in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from recovery.domain.approvals import Approval, latest_approval
from recovery.domain.attempts import Attempt, Order, Plan, Signature
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import APPROVALS, PLANS, RESULTS, Origin, Own, Record
from recovery.domain.runs import Run
from recovery.domain.times import is_future_dated, latest

_IGNORED_WHEN_LATE = ("action.planned", "approval.granted")
_NO_EFFECT = ("action.not_sent", "action.failed")


@dataclass(frozen=True)
class Sending:
    """An attempt that may turn out to be one already known, with the approvals as they stood at its place."""

    attempt: Attempt
    could_spend: list[Approval]
    needs_approval: bool

    def count(self) -> Attempt:
        approval = next((each for each in self.could_spend if not each.spent_by), None)
        if approval:
            approval.spent_by = self.attempt.id
        self.attempt.unapproved = self.needs_approval and not approval
        return self.attempt


@dataclass(eq=False)
class Trail:
    run: Run
    key: str
    plan: Plan | None = None  # In force. It starts as an ancestor's.
    planned: Record | None = None  # The record that put those arguments in force.
    signatures: dict[Signature, Order] = field(default_factory=dict)  # When each was last stated.
    attempts: list[Attempt] = field(default_factory=list)
    approvals: dict[str, Approval] = field(default_factory=dict)
    stray_receipts: list[Sending] = field(default_factory=list)  # Without a dispatch in their epoch.
    rulings: list[Record] = field(default_factory=list)  # What people and look-ups said.
    gated: bool = False  # An approval record called for an approval, here or in an ancestor.
    counted: list[Record] = field(default_factory=list)
    _permits: dict[str, Record] = field(default_factory=dict)
    _dispatches: dict[tuple[int, int | None], Attempt] = field(default_factory=dict)
    _epoch_plans: dict[int, Plan] = field(default_factory=dict)

    def read(self, records: list[Record], approval_actions: dict[str, str], not_before: datetime | None) -> None:
        """`approval_actions` gives the one action that each approval id of this run is for."""
        permits = sorted((r for r in records if r.type == Own.PERMIT), key=_weight)
        self._permits = {permit["dispatch"]: permit for permit in permits}
        for record, order in _in_order(self.run, self._that_count(records), not_before):
            self.counted.append(record)
            if record.type in PLANS:
                self._read_plan(record, order)
            elif record.type in RESULTS:
                self._read_result(record, order)
            elif record.type in APPROVALS:
                self._read_approval(record, approval_actions)
            else:
                self.rulings.append(record)
        for attempt in (*self.attempts, *(stray.attempt for stray in self.stray_receipts)):
            if attempt.permit and (spent := self.approvals.get(attempt.permit.get("approval", ""))):
                spent.spent_by = attempt.id
            if not attempt.plan.tool and self.plan:
                attempt.plan = self.plan

    @property
    def denied(self) -> bool:
        newest = latest_approval(list(self.approvals.values()))
        return newest is not None and newest.denial is not None

    def _that_count(self, records: list[Record]) -> Iterator[Record]:
        # By epoch and seq; with no seq, the epoch's latest dispatch.
        unpermitted: dict[tuple[int, int | None], bool] = {}
        for record in sorted(records, key=lambda each: each.position):
            permit = self._permits.get(record.digest)
            if record.type == "action.dispatched":
                denied = permit is not None and permit["answer"] != "go"
                unpermitted[record.epoch, record.seq] = unpermitted[record.epoch, None] = denied
            if record.type == Own.PERMIT or (permit and (permit["answer"] == "refused" or "same_as" in permit.body)):
                continue
            # Giving up on a request that opened no attempt says nothing of an earlier one that did.
            if record.type in _NO_EFFECT and unpermitted.get((record.epoch, record.get("dispatch"))):
                continue
            if not (record.type in _IGNORED_WHEN_LATE and self.run.facts.is_late(record)):
                yield record

    def _read_plan(self, record: Record, order: Order) -> None:
        plan = (self._epoch_plans.get(record.epoch) or self.plan or Plan()).after(record)
        self._epoch_plans[record.epoch] = plan
        if plan.arguments_digest:
            self.signatures[plan.signature] = order
        if not self.run.facts.is_late(record):
            if not (self.planned and self.plan and self.plan.signature == plan.signature):
                self.planned = record
            self.plan = plan
            for approval in self.approvals.values():
                approval.covers = approval.covers or plan
        permit = self._permits.get(record.digest)
        if record.type == "action.dispatched" and (not permit or permit["answer"] == "go"):
            self._note_dispatch(self._sending(record, order, permit).count(), record.seq)

    def _sending(self, record: Record, order: Order, permit: Record | None = None) -> Sending:
        plan = self._epoch_plans.get(record.epoch) or self.plan or Plan()
        attempt = Attempt(record.digest[:20], self.run, record, plan, (permit or record).at, order, permit)
        if permit:
            return Sending(attempt, [], needs_approval=False)
        could_spend = [each for each in self.approvals.values() if each.could_cover(attempt)]
        return Sending(attempt, could_spend, self.gated or self.run.policy.tool(plan.tool).approval)

    def _note_dispatch(self, attempt: Attempt, seq: int) -> None:
        self.attempts.append(attempt)
        self._dispatches[attempt.epoch, seq] = self._dispatches[attempt.epoch, None] = attempt

    def _read_result(self, record: Record, order: Order) -> None:
        attempt = self._dispatches.get((record.epoch, record.get("dispatch")))
        # A future-dated result can block but never clear.
        counts = not (record.epoch and is_future_dated(record.at, self.run.now))
        if not attempt and counts and record.receipt_digest and (record.epoch, None) not in self._dispatches:
            self.stray_receipts.append(self._sending(record, order))
            return
        if not attempt:
            attempt = self._sending(record, order).count()
            self._note_dispatch(attempt, record.get("dispatch", record.seq))
        if record.type == "action.uncertain" or (record.type == "action.completed" and not record.receipt_digest):
            attempt.doubts.append(record)
        elif counts and record.type == "action.completed":
            attempt.reported.append(Receipt(Source.WORKER, record))
        elif counts:
            attempt.denials.append(record)

    def _read_approval(self, record: Record, approval_actions: dict[str, str]) -> None:
        self.gated = True
        id = record["approval"]
        if approval_actions[id] == self.key:
            if record.type == "approval.requested" and id not in self.approvals:
                for earlier in self.approvals.values():
                    earlier.give_way_to(record)
            self.approvals.setdefault(id, Approval(id, self.key, self.run, record.at)).take(record, self.plan)


def _weight(permit: Record) -> tuple[object, ...]:
    """Of several answers to one request, the heaviest stands. A late copy's refusal undoes no attempt, and no plan."""
    return permit["answer"] == "go", permit["answer"] == "needs_approval", permit.moment


def _in_order(run: Run, records: Iterable[Record], not_before: datetime | None) -> list[tuple[Record, Order]]:
    """Journal order, with late records and the console's own placed by their time."""
    return sorted(_ordered(run, records, not_before), key=lambda pair: pair[1])


def _ordered(run: Run, records: Iterable[Record], not_before: datetime | None) -> Iterator[tuple[Record, Order]]:
    depth = len(run.ancestry)
    reached: dict[int, datetime] = {}  # A worker's clock may step back; its records keep their order.
    timely = not_before
    for record in sorted(records, key=lambda each: each.position):
        if record.origin == Origin.CONSOLE:
            yield record, (latest(record.at, not_before) or record.at, depth, -1, record.number, record.digest)
            continue
        late = run.facts.is_late(record)
        time = latest(record.at, reached.get(record.epoch), not_before if late else timely) or record.at
        reached[record.epoch] = time
        timely = timely if late else time
        yield record, (time, depth, record.epoch, record.seq, record.digest)
