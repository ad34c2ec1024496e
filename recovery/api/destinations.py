"""Destinations' health, and the reads that a person can ask for. None of them names or moves a version."""

from datetime import datetime
from typing import Annotated, Self

from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import PersonEndpoint, RunEndpoint
from recovery.api.details import RunDetail, run_detail
from recovery.models import Role
from recovery.selectors.destinations import Overview, overviews
from recovery.selectors.runs import view_of
from recovery.services import connections, probes


class DestinationName(Struct, forbid_unknown_fields=True):
    name: bodies.Name


class ConnectionTest(Struct):
    at: datetime
    passed: bool
    account: Annotated[str, Meta(description="What the credential sees, even if that is the wrong account.")]
    detail: str


class DestinationHealth(Struct):
    name: str
    condition: Annotated[str, Meta(description="`healthy`, `failing`, `paused` or `not_asked_yet`.")]
    problem: str
    paused_until: datetime | None
    lookups_due: int
    probes_due: int
    last_test: ConnectionTest | None

    @classmethod
    def of(cls, overview: Overview) -> Self:
        state = overview.state
        at = state.tested_at
        return cls(
            name=overview.destination.name,
            condition=overview.condition,
            problem=state.problem,
            paused_until=state.paused_until,
            lookups_due=overview.due,
            probes_due=overview.probes_due,
            last_test=ConnectionTest(at, state.test_passed, state.test_account, state.test_detail) if at else None,
        )


class DestinationList(Struct):
    destinations: list[DestinationHealth]


class Destinations(PersonEndpoint):
    @extend_schema(
        operation_id="list_destinations", summary="Destinations' health", tags=["Set-up"], responses=DestinationList
    )
    def get(self, request: Request) -> Response:
        self.actor.require(Role.ADMIN)
        return Response(DestinationList([DestinationHealth.of(each) for each in overviews()]))


class TryConnection(PersonEndpoint):
    @extend_schema(
        operation_id="test_destination",
        summary="Test a destination's connection",
        tags=["Set-up"],
        request=DestinationName,
        responses=DestinationHealth,
    )
    def post(self, request: Request) -> Response:
        """Makes the control read now. A failed test is an answer, not an error."""
        name = bodies.read_json(request, DestinationName).name
        connections.try_connection(actor=self.actor, name=name)
        # As it was stored, which is masked.
        return Response(next(DestinationHealth.of(each) for each in overviews() if each.destination.name == name))


class CheckAgain(RunEndpoint):
    @extend_schema(
        operation_id="check_again", summary="Read a run's facts again", tags=["Runs"], request=None, responses=RunDetail
    )
    def post(self, request: Request, id: int) -> Response:
        """The probes are only queued. What they read shows later, in the run's checks and records."""
        run = self.run(id)
        probes.check_again(actor=self.actor, run=run)
        return Response(run_detail(view_of(run), self.actor))
