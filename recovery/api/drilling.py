"""The endpoints of a running drill. It reads and decides on its runs through the ordinary routes."""

from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar, cast

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import Endpoint
from recovery.api.orders import Reason
from recovery.domain.drills.report import Report
from recovery.domain.values import JsonObject
from recovery.models import Drill, Token, TrialWorkflow
from recovery.selectors.policy import current_policy, policy_for
from recovery.services import drills

F = TypeVar("F", bound=Callable[..., Any])

Changes = Annotated[JsonObject, Meta(description="To policy, for this trial's runs alone.")]
_CHANGES = {"application/json": {"type": "object", "description": "Merged over the trial's earlier changes."}}


class DrillOrder(Struct, forbid_unknown_fields=True):
    workflow: bodies.Name
    version: bodies.Name


class TrialOrder(Struct, forbid_unknown_fields=True):
    policy: Changes = {}


class AbandonOrder(Struct, forbid_unknown_fields=True):
    reason: Reason


class DrillAddress(Struct):
    id: int
    url: Annotated[str, Meta(description="The path of its page.")]


class OpenedDrill(DrillAddress):
    token: Annotated[str, Meta(description="For all else that this drill sends. It is not shown again.")]


class TrialTool(Struct):
    permission: str | None
    approval: bool
    read_only: bool
    destination: str | None
    lookup: bool


class TrialRules(Struct):
    versions: list[str] | None
    permissions: list[str] | None
    state_schemas: list[str] | None
    tools: dict[str, TrialTool]

    @classmethod
    def of(cls, workflow: str) -> Self:
        rules = policy_for(workflow, current_policy()).rules.workflow(workflow)
        tools = {
            name: TrialTool(tool.permission, tool.approval, tool.read_only, tool.destination, tool.lookup is not None)
            for name, tool in rules.tools.items()
        }
        return cls(rules.versions, rules.permissions, rules.state_schemas, tools)


class TrialPolicy(Struct):
    number: int
    workflow: Annotated[str, Meta(description="The agent's runs go under this name, in place of its own.")]
    policy: TrialRules


class OpenedTrial(TrialPolicy):
    worker_token: Annotated[str, Meta(description="For the agent. It is not shown again.")]


def address_of(drill: Drill) -> tuple[int, str]:
    return drill.pk, reverse("drill", args=[drill.pk])


def _trial(trial: TrialWorkflow) -> tuple[int, str, TrialRules]:
    return trial.number, trial.workflow, TrialRules.of(trial.workflow)


def _operation(id: str, summary: str, request: Any, responses: Any) -> Callable[[F], F]:
    return extend_schema(operation_id=id, summary=summary, tags=["Drills"], request=request, responses=responses)


class DrillEndpoint(Endpoint):
    kinds = [Token.Kind.DRILL]

    @property
    def token(self) -> Token:
        return cast(Token, self.request.auth)


class Trials(DrillEndpoint):
    @_operation("open_trial", "Open a trial", TrialOrder, {201: OpenedTrial})
    def post(self, request: Request, id: int) -> Response:
        """Makes a workflow for it, with the real one's policy. The baseline is a trial too."""
        changes = bodies.read_json(request, TrialOrder).policy
        trial, secret = drills.open_trial(token=self.token, id=id, changes=changes)
        return Response(OpenedTrial(*_trial(trial), secret), status=201)


class Varying(DrillEndpoint):
    @_operation("vary_trial_policy", "Change a trial's policy", _CHANGES, TrialPolicy)
    def post(self, request: Request, id: int, number: int) -> Response:
        changes = bodies.read_json(request, dict[str, Any])
        trial = drills.vary_policy(token=self.token, id=id, number=number, changes=changes)
        return Response(TrialPolicy(*_trial(trial)))


class Reporting(DrillEndpoint):
    @_operation("report_drill", "Report a drill's results", Report, DrillAddress)
    def post(self, request: Request, id: int) -> Response:
        """It ends the drill. The same report again changes nothing."""
        drill = drills.report_drill(token=self.token, id=id, report=bodies.read_json(request, Report))
        return Response(DrillAddress(*address_of(drill)))


class Abandoning(DrillEndpoint):
    @_operation("abandon_drill", "End a drill without a report", AbandonOrder, DrillAddress)
    def post(self, request: Request, id: int) -> Response:
        drill = drills.abandon_drill(token=self.token, id=id, reason=bodies.read_json(request, AbandonOrder).reason)
        return Response(DrillAddress(*address_of(drill)))
