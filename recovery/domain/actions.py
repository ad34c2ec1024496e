"""An action as one run sees it, and its outcome."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from recovery.domain.approvals import Approval, Status, latest_approval
from recovery.domain.attempts import UNRECORDED, Attempt, Disposition, Order, Plan, Signature
from recovery.domain.policy import Tool
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Own, Record
from recovery.domain.runs import Run
from recovery.domain.times import earliest, latest


class Outcome(StrEnum):
    SKIPPED = "skipped"
    COMPENSATED = "compensated"
    COMPLETED = "completed"
    NOT_STARTED = "not_started"
    IN_FLIGHT = "in_flight"
    UNKNOWN = "outcome_unknown"
    FAILED = "failed"
    REJECTED = "rejected"
    AWAITING_APPROVAL = "awaiting_approval"


TO_DO = frozenset({Outcome.NOT_STARTED, Outcome.AWAITING_APPROVAL})
NO_ARGUMENTS = "retention erased its arguments, so a worker must plan it again"
IN_DOUBT = frozenset({Outcome.IN_FLIGHT, Outcome.UNKNOWN})
UNFINISHED = TO_DO | IN_DOUBT


@dataclass(frozen=True)
class Flag:
    name: str
    reason: str
    causes: frozenset[str]  # An acknowledgement covers these, so that a new cause raises the flag again.


@dataclass(frozen=True)
class Standing:
    """All that the resume test needs to know of an action."""

    key: str
    tool: str
    step: str | None
    outcome: Outcome
    flags: tuple[str, ...] = ()
    approval: str = ""  # The status of the approval that it waits for.
    sent: bool = False
    disputed: bool = False

    @property
    def bears_on_the_verdict(self) -> bool:
        return self.outcome in UNFINISHED or self.outcome == Outcome.FAILED or bool(self.flags) or self.disputed


@dataclass(eq=False)
class Action:
    key: str
    run: Run
    plan: Plan
    planned: Record  # The record that put its arguments in force.
    attempts: list[Attempt]  # Of every run in its scope, in order.
    signatures: dict[Signature, Order]
    rulings: list[Record]  # What people and look-ups said, oldest first.
    approvals: list[Approval]  # This run's alone: a successor inherits none.
    gated: bool
    claimed: bool  # Its step is claimed as completed.
    shared: bool  # Its scope is the workflow.
    runs: list[Run]  # Those in its scope that name it, and their successors.
    disputed: bool = False  # A framework's files show a result, and the journal no attempt.
    flags: dict[str, Flag] = field(default_factory=dict)

    @property
    def tool(self) -> Tool:
        return self.run.policy.tool(self.plan.tool)

    @property
    def title(self) -> str:
        """Made from its arguments, so only for those who may see them."""
        return self.tool.title.of(self.plan.arguments)

    @property
    def read_only(self) -> bool:
        plans = [attempt.plan for attempt in self.attempts] or [self.plan]
        return all(self.run.policy.tool(plan.tool).read_only for plan in plans)

    @property
    def needs_approval(self) -> bool:
        return self.gated or self.tool.approval

    def rulings_of(self, type: str) -> list[Record]:
        return [record for record in self.rulings if record.type == type]

    @cached_property
    def disposition(self) -> Record | None:
        return next(reversed(self.rulings_of(Own.DISPOSED)), None)

    @cached_property
    def open_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.open]

    @cached_property
    def receipts(self) -> list[Receipt]:
        return [receipt for attempt in self.attempts for receipt in attempt.receipts]

    def asked_in(self, lookup: Record) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.id in lookup["attempts"]]

    def seen_by(self, lookup: Record) -> list[Attempt]:
        """The attempts whose effects that answer can show. A search by stamp misses those with another one."""
        stamps = {attempt.stamp for attempt in self.asked_in(lookup)}
        return [each for each in self.attempts if not lookup.get("by_stamp") or not each.stamp or each.stamp in stamps]

    @property
    def on_a_persons_word(self) -> bool:
        return bool(self.receipts) and all(receipt.source == Source.PERSON for receipt in self.receipts)

    @property
    def granted(self) -> Approval | None:
        return next((approval for approval in self.approvals if approval.status == Status.GRANTED), None)

    @property
    def denied(self) -> bool:
        newest = latest_approval(self.approvals)
        return newest is not None and newest.status == Status.DENIED

    @cached_property
    def outcome(self) -> Outcome:
        said = self.disposition["disposition"] if self.disposition and not self.disposition.get("again") else None
        table = (
            (Outcome.SKIPPED, said == Disposition.SKIP),
            (Outcome.COMPENSATED, said == Disposition.UNDONE),
            (Outcome.COMPLETED, self.receipts),
            (Outcome.NOT_STARTED, self.attempts and self.read_only),
            (Outcome.IN_FLIGHT, len(self.open_attempts) == 1 and self.open_attempts[0].in_flight_until),
            (Outcome.UNKNOWN, self.open_attempts or (self.claimed and not (self.attempts or self.denied))),
            (Outcome.FAILED, self.attempts and self.attempts[-1].refused and not self.attempts[-1].not_applied),
            (Outcome.REJECTED, self.denied),
            (Outcome.AWAITING_APPROVAL, self.needs_approval and not self.granted),
        )
        return next((outcome for outcome, holds in table if holds), Outcome.NOT_STARTED)

    @cached_property
    def request(self) -> Approval | None:
        """The approval that waits for an approver.

        The console's own request, first or after one is spent or mismatched, is derived and not written, so that the
        order in which records arrive cannot change a result. It is written when an approver answers it.
        """
        newest = latest_approval(self.approvals)
        if self.run.ending or self.granted:
            return None
        if newest and newest.status not in (Status.SPENT, Status.MISMATCHED, Status.DENIED):
            return newest if self.outcome in (Outcome.AWAITING_APPROVAL, Outcome.FAILED) else None
        if self.outcome != Outcome.AWAITING_APPROVAL:
            return None
        settled = [r.at for a in self.attempts for r in (a.record, a.disposition, *a.denials, *a.lookups) if r]
        since = latest(self.planned.at, *settled) or self.planned.at
        request = Approval("", self.key, self.run, since, covers=self.plan)
        request.status = request.judge(self.plan)
        return request

    @cached_property
    def in_question(self) -> list[str]:
        """The attempts that a disposition or a look-up would be about."""
        if self.open_attempts:
            return [attempt.id for attempt in self.open_attempts]
        if self.attempts:
            ruled = [r["attempts"] for r in self.rulings if r.type == Own.DISPOSED or r.get("settles")]
            return ruled[-1] if ruled and self.attempts[-1].id in ruled[-1] else [self.attempts[-1].id]
        return [UNRECORDED] if self.outcome == Outcome.UNKNOWN else []

    @property
    def leads(self) -> bool:
        """Whether this is the run under which the action is queued. Other runs in its scope see the same action."""
        own = not self.attempts or self.attempts[-1].run.root == self.run.root
        return (own or bool(self.flags)) and all(run in self.run.ancestry for run in self.run.successors)

    @property
    def running_approval(self) -> Approval | None:
        """The open request or the granted approval that the action's next attempt depends on."""
        approval = self.granted or self.request
        running = approval and approval.status in (Status.PENDING, Status.GRANTED)
        return approval if running and self.outcome in (*TO_DO, Outcome.FAILED) else None

    @property
    def due_at(self) -> datetime | None:
        """When time alone next changes it."""
        running = [a.deadline for a in (*self.approvals, self.request) if a and a.status in ("pending", "granted")]
        return earliest(*running, *(attempt.in_flight_until for attempt in self.open_attempts))

    @property
    def since(self) -> datetime:
        """When its wait for an approver, or its doubt, began."""
        if self.request and not self.flags:
            return self.request.opened_at
        sent = self.open_attempts or self.attempts[-1:]
        return sent[0].at if sent else self.planned.at

    @property
    def standing(self) -> Standing:
        approval = self.request or self.granted or latest_approval(self.approvals)
        return Standing(
            self.key,
            self.plan.tool,
            self.plan.step,
            self.outcome,
            tuple(sorted(self.flags)),
            approval.status.value if approval else "",
            bool(self.attempts),
            self.disputed,
        )
