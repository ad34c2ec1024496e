"""Reading drills and their release decisions. No endpoint signs one: a person does that on the page."""

from datetime import datetime
from typing import Annotated, Any, Self

from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from msgspec.structs import asdict
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies, paging
from recovery.api.base import PersonEndpoint, RunEndpoint
from recovery.api.drilling import DrillOrder, OpenedDrill, address_of
from recovery.domain.drills.report import Report
from recovery.domain.errors import Refused
from recovery.domain.releases import Statement, Summary
from recovery.models import Drill, Token
from recovery.selectors.drills import drills_visible_to, later_failure, statement_for
from recovery.selectors.filters import DrillFilter
from recovery.services.drills import open_drill


class Signature(Struct):
    by: str
    at: datetime
    remark: str


class DrillRow(Struct):
    id: int
    workflow: str
    version: str
    status: Annotated[str, Meta(description="`running`, `reported` or `abandoned`.")]
    opened_by: str
    opened_at: datetime
    ended_at: datetime | None
    summary: Summary | None
    signature: Signature | None

    @classmethod
    def of(cls, drill: Drill) -> Self:
        signed = drill.signed
        signature = Signature(signed.signed_by, signed.signed_at, signed.remark) if signed else None
        times = drill.opened_at, drill.ended_at
        named = drill.pk, drill.workflow, drill.version, drill.status, drill.opened_by
        return cls(*named, *times, drill.summary, signature)


class DrillDetail(DrillRow):
    reason: Annotated[str, Meta(description="Why it was abandoned.")]
    statement: Annotated[Statement | None, Meta(description="As it was signed, or else as it would be.")]
    later_failure: Annotated[int | None, Meta(description="A newer drill of the same version that failed.")]
    report: Annotated[Report | None, Meta(description="Null for a caller who may not see arguments.")]


class Drills(RunEndpoint, ListAPIView[Any]):
    queryset = Drill.objects.none()  # Tells the schema what the filters are about.
    filter_backends = [DjangoFilterBackend]
    filterset_class = DrillFilter
    pagination_class = paging.Cursors

    @extend_schema(operation_id="list_drills", summary="Drills, newest first", tags=["Drills"], responses=DrillRow)
    def get(self, request: Request, *args: Any, **named: Any) -> Response:
        paging.check_parameters(request, DrillFilter)
        page = self.paginate_queryset(self.filter_queryset(drills_visible_to(self.actor))) or []
        return self.get_paginated_response([DrillRow.of(drill) for drill in page])

    @extend_schema(
        operation_id="open_drill",
        summary="Open a drill",
        tags=["Drills"],
        request=DrillOrder,
        responses={201: OpenedDrill},
    )
    def post(self, request: Request) -> Response:
        token = request.auth
        if not isinstance(token, Token) or token.kind != Token.Kind.DRILL:
            raise Refused("forbidden", "This needs a drill token, not a user token.")
        order = bodies.read_json(request, DrillOrder)
        workflow, version = bodies.name("workflow", order.workflow), bodies.name("version", order.version)
        drill, secret = open_drill(token=token, workflow=workflow, version=version)
        return Response(OpenedDrill(*address_of(drill), secret), status=201)


class OneDrill(PersonEndpoint):
    @extend_schema(operation_id="get_drill", summary="A drill and its release", tags=["Drills"], responses=DrillDetail)
    def get(self, request: Request, id: int) -> Response:
        drill = get_object_or_404(drills_visible_to(self.actor), pk=id)
        detail = DrillDetail(
            **asdict(DrillRow.of(drill)),
            reason=drill.reason if self.actor.sees_arguments else "",
            statement=statement_for(drill),
            later_failure=later_failure(drill),
            report=drill.report if self.actor.sees_arguments else None,
        )
        return Response(detail)
