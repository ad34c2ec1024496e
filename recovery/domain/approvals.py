"""An approval: leave for one attempt of one action, with given arguments, for a limited time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from recovery.domain.attempts import Attempt, Plan, Signature
from recovery.domain.records import Origin, Record
from recovery.domain.runs import Run
from recovery.domain.times import earliest, is_future_dated


class Status(StrEnum):
    SPENT = "spent"
    DENIED = "denied"
    REVOKED = "revoked"
    WITHDRAWN = "withdrawn"
    MISMATCHED = "mismatched"
    UNTRUSTED = "untrusted"
    EXPIRED = "expired"
    GRANTED = "granted"
    PENDING = "pending"


@dataclass(eq=False)
class Approval:
    id: str
    action: str
    run: Run
    opened_at: datetime
    covers: Plan | None = None
    request: Record | None = None
    grant: Record | None = None
    denial: Record | None = None
    revocation: Record | None = None
    spent_by: str | None = None
    replaced_at: datetime | None = None
    status: Status = Status.PENDING

    def take(self, record: Record, plan: Plan | None) -> None:
        """Note one of its records. Only the first of each type counts."""
        # The console states what its approver saw, since it and the worker keep different clocks.
        stated = record.get("covers") if record.origin == Origin.CONSOLE else None
        if stated and not self.grant:
            self.covers = Plan(**stated)
        elif record.type in ("approval.requested", "approval.granted") and not (self.request or self.grant):
            self.covers = plan
        match record.type:
            case "approval.requested":
                self.request = self.request or record
            case "approval.granted":
                self.grant = self.grant or record
            case "approval.denied":
                self.denial = self.denial or record
            case "approval.revoked":
                self.revocation = self.revocation or record

    def give_way_to(self, request: Record) -> None:
        """Once the console asks again for the same arguments, no change of policy brings this one back."""
        stated = request.get("covers") if request.origin == Origin.CONSOLE else None
        if stated and self._is_for(Plan(**stated).signature):
            self.replaced_at = self.replaced_at or request.at

    @property
    def renews(self) -> str | None:
        return self.request.get("renews") if self.request and self.request.origin == Origin.CONSOLE else None

    @property
    def deadline(self) -> datetime:
        """When the request stops waiting or, if it was answered in time, when the grant lapses."""
        policy = self.run.policy
        answer_by = _capped(self.request, policy.approval_wait) if self.request else None
        if self.grant and (answer_by is None or self.grant.at < answer_by):
            lapses_at = _capped(self.grant, policy.approval_ttl)
        else:
            lapses_at = answer_by or self.opened_at + policy.approval_wait
        return min(lapses_at, self.replaced_at or lapses_at)

    @property
    def remind_at(self) -> datetime:
        """When it is about to expire: with a quarter of its life left, or a day if that is less."""
        life = self.deadline - (self.grant.at if self.grant else self.opened_at)
        return self.deadline - min(life / 4, timedelta(days=1))

    @property
    def holds_now(self) -> bool:
        """Whether today's policy would still accept it, had it not been spent."""
        return self.run.now < self.deadline and not self._untrusted()

    def could_cover(self, attempt: Attempt) -> bool:
        """Whether it would have been `granted` at the attempt's time, were reports trusted."""
        if not self.grant or self.spent_by or self.denial or self.revocation:
            return False
        if self.grant.origin == Origin.CONSOLE and attempt.id in self.grant.get("after", []):
            return False
        return self._is_for(attempt.plan.signature) and not self._tainted() and attempt.at < self.deadline

    def judge(self, plan: Plan) -> Status:
        table = (
            (Status.SPENT, self.spent_by),
            (Status.DENIED, self.denial),
            (Status.REVOKED, self.revocation),
            (Status.WITHDRAWN, self.run.ending),
            (Status.MISMATCHED, not self._is_for(plan.signature)),
            (Status.UNTRUSTED, self._untrusted()),
            (Status.EXPIRED, self.run.now >= self.deadline),
            (Status.GRANTED, self.grant),
        )
        return next((status for status, holds in table if holds), Status.PENDING)

    def _is_for(self, signature: Signature) -> bool:
        return self.covers is None or self.covers.signature == signature

    def _untrusted(self) -> bool:
        reported = self.grant is not None and self.grant.origin != Origin.CONSOLE
        return self._tainted() or (reported and not self.run.policy.trust_reported_approvals)

    def _tainted(self) -> bool:
        """Granted by the run's owner, or at a time that has not come."""
        if not self.grant:
            return False
        by_owner = self.run.is_owner(self.grant["by"], str(self.grant.get("email", "")))
        future = bool(self.grant.epoch) and is_future_dated(self.grant.at, self.run.now)
        return future or (by_owner and self.run.policy.second_person)


def _capped(record: Record, cap: timedelta) -> datetime:
    return earliest(record.time("expires_at"), record.at + cap) or record.at


def latest_approval(approvals: list[Approval]) -> Approval | None:
    renewed = {approval.renews for approval in approvals}
    return next((approval for approval in reversed(approvals) if approval.id not in renewed), None)
