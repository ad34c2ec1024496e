"""The items of lists. Each is made from its table's row alone, so that a page is one query."""

from datetime import datetime
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, convert

from recovery.domain.actions import Outcome
from recovery.domain.logs.decisions import detail_shown
from recovery.domain.values import JsonObject
from recovery.models import Action, Actor, AuditEntry, Comment, Proposal, Run, StoredRecord
from recovery.selectors.logs import entry_report

HIDDEN = Meta(description="Null without the permission to see arguments.")

Verdict = Literal["ready", "blocked"]


class RunName(Struct):
    id: int
    workflow: str
    name: str

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.pk, run.workflow, run.name)


class RunRow(Struct):
    """As of the last record or sweep. The run's own endpoint judges it afresh."""

    id: int
    workflow: str
    name: str
    state: str
    verdict: Verdict
    blockers: list[str]
    stuck: bool
    since: datetime
    assignee: str | None

    @classmethod
    def of(cls, run: Run, actor: Actor) -> Self:
        verdict: Verdict = "blocked" if run.blockers else "ready"
        standing = run.state, verdict, run.blockers.split(), run.stuck, run.since
        return cls(run.pk, run.workflow, run.name, *standing, run.assignee.username if run.assignee else None)


class ActionRow(Struct):
    id: int
    run: RunName
    action: str
    tool: str
    summary: Annotated[str | None, HIDDEN]
    outcome: Outcome
    flags: list[str]
    approval: Annotated[str | None, Meta(description="The status of the approval that it waits for.")]
    in_doubt: bool
    since: datetime
    assignee: str | None

    @classmethod
    def of(cls, row: Action, actor: Actor) -> Self:
        return cls(
            id=row.pk,
            run=RunName.of(row.run),
            action=row.key,
            tool=row.tool,
            summary=row.summary if actor.sees_arguments else None,
            outcome=Outcome(row.outcome),
            flags=row.flags.split(),
            approval=row.approval or None,
            in_doubt=row.in_doubt,
            since=row.since,
            assignee=row.assignee.username if row.assignee else None,
        )


class CommentRow(Struct):
    id: int
    action: Annotated[str | None, Meta(description="The key of the action that it is about.")]
    by: str
    at: datetime
    text: str
    escalated_to: str | None

    @classmethod
    def of(cls, row: Comment, actor: Actor) -> Self:
        return cls(row.pk, row.action or None, row.author, row.at, row.text, row.escalated_to or None)


class ProposalRow(Struct):
    """A risky decision. It has no effect until an approver seconds it."""

    id: int
    run: RunName
    kind: str
    subject: Annotated[str, Meta(description="The action's key, or the id of the damage.")]
    status: str
    by: str
    at: datetime
    reason: str
    decision: JsonObject

    @classmethod
    def of(cls, row: Proposal, actor: Actor) -> Self:
        hidden = () if actor.sees_arguments else ("receipt", "result")
        body = {name: value for name, value in row.body.items() if value is not None and name not in hidden}
        run, by = RunName.of(row.run), row.maker.username
        return cls(row.pk, run, row.kind, row.subject, row.status, by, row.at, row.reason, body)


class RecordRow(Struct):
    digest: str
    type: str
    at: datetime
    epoch: int | None
    seq: int | None
    origin: str
    action: str | None
    body: Annotated[JsonObject | None, HIDDEN]
    masked: Annotated[list[str], Meta(description="The fields of `body` in which a secret was masked.")]

    @classmethod
    def of(cls, row: StoredRecord, actor: Actor) -> Self:
        record = row.record
        return cls(
            digest=record.digest,
            type=record.type,
            at=record.at,
            epoch=record.epoch or None,
            seq=record.seq or None,
            origin=record.origin,
            action=record.action or None,
            body=record.body if actor.sees_arguments else None,
            masked=list(record.masked),
        )


class AuditRow(Struct):
    entry: int
    at: datetime
    kind: str
    refused: bool
    by: str
    roles: list[str]
    policy_version: int
    workflow: str | None
    run: str | None
    detail: JsonObject

    @classmethod
    def of(cls, entry: AuditEntry, actor: Actor) -> Self:
        detail = detail_shown(entry.detail, actor.sees_arguments)
        return convert(entry_report(entry) | {"workflow": entry.workflow or None, "detail": detail}, cls)
