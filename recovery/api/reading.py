"""What people and their scripts can read."""

from collections.abc import Callable
from typing import Annotated, Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from msgspec.structs import asdict
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from recovery import models
from recovery.api import paging
from recovery.api.base import PersonEndpoint, RunEndpoint
from recovery.api.details import ActionDetail, RunDetail, Version, action_detail, run_detail
from recovery.api.rows import ActionRow, AuditRow, CommentRow, ProposalRow, RecordRow, RunRow
from recovery.models import Actor, Role
from recovery.selectors import filters, queues
from recovery.selectors.logs import audit_entries_visible_to
from recovery.selectors.proposals import basis_of
from recovery.selectors.runs import runs_visible_to, view_of
from recovery.selectors.teamwork import comments_on

_KINDS = {
    RunRow: (models.Run, filters.RunFilter),
    ActionRow: (models.Action, filters.ActionFilter),
    ProposalRow: (models.Proposal, filters.ProposalFilter),
    RecordRow: (models.StoredRecord, filters.RecordFilter),
    CommentRow: (models.Comment, filters.CommentFilter),
    AuditRow: (models.AuditEntry, filters.AuditFilter),
}


def _listing(id: str, summary: str, tag: str, item: Any, rows: Callable[..., QuerySet[Any]]) -> Any:
    """The view of a list. `rows` is given the actor, and whatever the address names."""
    model, filter_set = _KINDS[item]

    class Listing(PersonEndpoint, ListAPIView[Any]):
        kinds = RunEndpoint.kinds if item in (RunRow, ActionRow, RecordRow) else PersonEndpoint.kinds
        queryset = model._default_manager.none()  # Tells the schema what the filters are about.
        filter_backends = [DjangoFilterBackend]
        filterset_class = filter_set
        pagination_class = paging.Cursors

        @extend_schema(operation_id=id, summary=summary, description="", tags=[tag], responses=item)
        def get(self, request: Request, *args: Any, **named: Any) -> Response:
            paging.check_parameters(request, filter_set)
            page = self.paginate_queryset(self.filter_queryset(rows(self.actor, **named))) or []
            return self.get_paginated_response([item.of(row, self.actor) for row in page])

    return Listing.as_view()


def _newest(rows: Callable[[Actor], QuerySet[Any]]) -> Callable[[Actor], QuerySet[Any]]:
    return lambda actor: rows(actor).order_by("-id")


def _records(actor: Actor, id: int) -> QuerySet[models.StoredRecord]:
    return get_object_or_404(runs_visible_to(actor), pk=id).records.order_by("id")


def _comments(actor: Actor, id: int) -> QuerySet[models.Comment]:
    return comments_on(get_object_or_404(runs_visible_to(actor), pk=id))


def _entries(actor: Actor) -> QuerySet[models.AuditEntry]:
    if not actor.has_anywhere(Role.AUDITOR):
        actor.require(Role.AUDITOR)
    return audit_entries_visible_to(actor)


runs = _listing("list_runs", "Runs, newest first", "Runs", RunRow, _newest(runs_visible_to))
records = _listing("list_records", "A run's records, in the order of their arrival", "Runs", RecordRow, _records)
comments = _listing("list_comments", "Comments on a run and its actions, oldest first", "Runs", CommentRow, _comments)
actions = _listing("list_actions", "Actions, newest first", "Actions", ActionRow, _newest(queues.actions_visible_to))
proposals = _listing(
    "list_proposals", "Proposals, newest first", "Proposals", ProposalRow, _newest(queues.proposals_visible_to)
)
audit = _listing("list_audit_entries", "The audit log, newest first", "Audit", AuditRow, _entries)
unknown_queue = _listing("list_unknown", "Actions in doubt", "Queues", ActionRow, queues.unknown_queue)
approval_queue = _listing("list_approvals", "Actions that need an approver", "Queues", ActionRow, queues.approval_queue)
stuck_queue = _listing("list_stuck_runs", "Runs that are blocked or ready", "Queues", RunRow, queues.stuck_queue)
proposal_queue = _listing(
    "list_open_proposals", "Decisions that need a second person", "Queues", ProposalRow, queues.second_person_queue
)


class HeldRole(Struct):
    role: str
    workflow: Annotated[str | None, Meta(description="Null stands for all.")]


class Person(Struct):
    name: str
    roles: list[HeldRole]
    sees_arguments: bool


class Counts(Struct):
    unknown: int
    approvals: int
    expired: Annotated[int, Meta(description="Of the approvals.")]
    stuck_runs: int
    ready: Annotated[int, Meta(description="Of the stuck runs.")]
    proposals: int


class ProposalDetail(ProposalRow):
    version: Version
    evidence_moved: Annotated[bool, Meta(description="If so, it can only be declined.")]


class Me(PersonEndpoint):
    @extend_schema(operation_id="get_me", summary="Who is asking, with which roles", tags=["Set-up"], responses=Person)
    def get(self, request: Request) -> Response:
        roles = [HeldRole(role, workflow or None) for role, workflow in sorted(self.actor.roles)]
        return Response(Person(self.actor.name, roles, self.actor.sees_arguments))


class QueueCounts(PersonEndpoint):
    @extend_schema(operation_id="count_queues", summary="How long each queue is", tags=["Queues"], responses=Counts)
    def get(self, request: Request) -> Response:
        return Response(queues.queue_counts(self.actor))


class OneRun(RunEndpoint):
    @extend_schema(operation_id="get_run", summary="A run, judged afresh", tags=["Runs"], responses=RunDetail)
    def get(self, request: Request, id: int) -> Response:
        return Response(run_detail(view_of(self.run(id)), self.actor))


class OneAction(RunEndpoint):
    @extend_schema(operation_id="get_action", summary="An action", tags=["Actions"], responses=ActionDetail)
    def get(self, request: Request, id: int) -> Response:
        row = get_object_or_404(queues.actions_visible_to(self.actor), pk=id)
        return Response(action_detail(view_of(row.run), self.actor, row.key))


class OneProposal(PersonEndpoint):
    @extend_schema(operation_id="get_proposal", summary="A proposal", tags=["Proposals"], responses=ProposalDetail)
    def get(self, request: Request, id: int) -> Response:
        row = get_object_or_404(queues.proposals_visible_to(self.actor), pk=id)
        view = view_of(row.run)
        moved = row.basis != basis_of(row, view.assessment, view.records)
        fields = asdict(ProposalRow.of(row, self.actor))
        return Response(ProposalDetail(**fields, version=view.version, evidence_moved=moved))
