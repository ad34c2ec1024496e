"""The endpoints of workers and monitors."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar, cast

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import Endpoint
from recovery.api.bodies import Name
from recovery.domain.briefing import Briefing
from recovery.domain.claims import Offer
from recovery.domain.errors import BadInput
from recovery.domain.fields import MAX_POSITION
from recovery.domain.holds import Hold
from recovery.domain.journal_format import OBSERVATIONS, WORKER_RECORDS
from recovery.domain.permits import ApprovalState, Permit
from recovery.domain.records import Record
from recovery.domain.values import JsonObject
from recovery.models import Token
from recovery.readers.journal import parse_body
from recovery.services import claims, live, permits

F = TypeVar("F", bound=Callable[..., Any])

MIN_PROCESS_LENGTH, MAX_PROCESS_LENGTH = 16, 200

Position = Annotated[int, msgspec.Meta(ge=1, le=MAX_POSITION)]


class Heartbeat(msgspec.Struct):
    workflow: Name
    run: Name
    epoch: Position


class ApprovalQuestion(Heartbeat):
    action: Name
    records: Annotated[list[msgspec.Raw], msgspec.Meta(description="Those that were still queued.")] = []


class ClaimReport(msgspec.Struct):
    """What the worker really has. For a resume it must show every artifact, evidence item and verify rule."""

    sandbox: Name
    workflow_version: Name
    permissions: list[str]
    files: Annotated[dict[str, str], msgspec.Meta(description="SHA-256 by path.")] = {}
    facts: JsonObject = {}
    state: Annotated[dict[str, str] | None, msgspec.Meta(description="The framework's: `ref` and `sha256`.")] = None


class PermitAnswer(Permit, frozen=True, kw_only=True):
    hold: Hold


class ApprovalAnswer(ApprovalState, frozen=True, kw_only=True):
    hold: Hold


class WaitingGrants(msgspec.Struct):
    grants: list[Offer]


class ClaimAnswer(Briefing, frozen=True, kw_only=True):
    grant: str
    hold: Hold


_RECORD = {
    "type": "object",
    "description": "A journal record. Its other fields depend on its type.",
    "required": ["workflow", "run", "type", "at"],
    "properties": {
        "workflow": msgspec.json.schema(Name),
        "run": msgspec.json.schema(Name),
        "type": {"anyOf": [{"enum": [*WORKER_RECORDS, *OBSERVATIONS]}, {"type": "string", "pattern": r"^x\..+"}]},
        "at": {"type": "string", "format": "date-time"},
        "epoch": msgspec.json.schema(Position),
        "seq": msgspec.json.schema(Position),
    },
}
_RECORDS = {
    "application/json": {"oneOf": [{"type": "array", "items": _RECORD, "maxItems": bodies.MAX_BATCH_RECORDS}, _RECORD]},
    "application/x-ndjson": {"type": "string", "description": "One record on each line."},
}


def _operation(id: str, summary: str, *, binds: bool = False, **schema: Any) -> Callable[[F], F]:
    process = OpenApiParameter(
        "Recovery-Process",
        {"type": "string", "minLength": MIN_PROCESS_LENGTH, "maxLength": MAX_PROCESS_LENGTH},
        OpenApiParameter.HEADER,
        required=binds,
        description="A random value that the worker's process makes up for one hold of one run.",
    )
    schema.setdefault("parameters", [process])
    return extend_schema(operation_id=id, summary=summary, tags=["Workers"], **schema)


def _sender(request: Request, *, binds: bool = False) -> live.Sender:
    token, process = cast(Token, request.auth), request.META.get("HTTP_RECOVERY_PROCESS", "")
    if (process or binds) and not MIN_PROCESS_LENGTH <= len(process) <= MAX_PROCESS_LENGTH:
        length = f"{MIN_PROCESS_LENGTH} to {MAX_PROCESS_LENGTH} characters"
        raise BadInput(f"the Recovery-Process header must be a random value of {length}")
    return live.Sender(token.name, "worker" if token.kind == Token.Kind.WORKER else "monitor", token.scope, process)


def _place(body: Heartbeat) -> dict[str, Any]:
    return {
        "workflow": bodies.name("workflow", body.workflow),
        "run": bodies.name("run", body.run),
        "epoch": body.epoch,
    }


def _queued(items: list[msgspec.Raw]) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        try:
            yield from (record for _, record in parse_body(bytes(item)))
        except BadInput as error:
            raise BadInput(f"`records`: item {number}: {error.cause}") from None


class WorkerEndpoint(Endpoint):
    kinds = [Token.Kind.WORKER]


class Records(Endpoint):
    kinds = [Token.Kind.WORKER, Token.Kind.MONITOR]

    @_operation("append_records", "Append records", request=_RECORDS, responses=live.Appended)
    def post(self, request: Request) -> Response:
        """A batch is stored whole or not at all, and a repeat changes nothing. A monitor sends observations only."""
        return Response(live.append_live(sender=_sender(request), records=bodies.read_records(request)))


class Heartbeats(WorkerEndpoint):
    @_operation("send_heartbeat", "Say that the worker is alive", request=Heartbeat, responses=Hold)
    def post(self, request: Request) -> Response:
        return Response(live.heartbeat(sender=_sender(request), **_place(bodies.read_json(request, Heartbeat))))


class Permits(WorkerEndpoint):
    @_operation("request_permit", "Ask for leave to act", binds=True, request=_RECORDS, responses=PermitAnswer)
    def post(self, request: Request) -> Response:
        """Records of one run, the last being the `action.dispatched`. Act only if the answer is `go`."""
        permit, hold = permits.request_permit(sender=_sender(request, binds=True), records=bodies.read_records(request))
        return Response(PermitAnswer(**asdict(permit), hold=hold))


class Approvals(WorkerEndpoint):
    @_operation(
        "request_approval",
        "Ask for an approval, or poll",
        binds=True,
        request=ApprovalQuestion,
        responses=ApprovalAnswer,
    )
    def post(self, request: Request) -> Response:
        """Opens a request if none is open. Polling counts as a sign of life."""
        sender, body = _sender(request, binds=True), bodies.read_json(request, ApprovalQuestion)
        key, records = bodies.name("action", body.action), bodies.batch(_queued(body.records))
        state, hold = permits.request_approval(sender=sender, key=key, records=records, **_place(body))
        return Response(ApprovalAnswer(**asdict(state), hold=hold))


class Grants(WorkerEndpoint):
    @_operation(
        "list_grants",
        "Poll for waiting grants",
        parameters=[
            OpenApiParameter("workflow", many=True, description="By default, all of the token's."),
            OpenApiParameter("version", description="Leaves out workflows whose policy does not allow this version."),
        ],
        responses=WaitingGrants,
    )
    def get(self, request: Request) -> Response:
        """Oldest first."""
        workflows, given = request.query_params.getlist("workflow"), request.query_params.get("version")
        version = bodies.name("version", given) if given else None
        offers = claims.waiting_grants(sender=_sender(request), workflows=workflows, version=version)
        return Response(WaitingGrants(offers))


class GrantClaim(WorkerEndpoint):
    @_operation("claim_grant", "Claim a grant", binds=True, request=ClaimReport, responses=ClaimAnswer)
    def post(self, request: Request, grant: str) -> Response:
        """Opens the next epoch. The same process repeating its claim gets the same answer."""
        sender, report = _sender(request, binds=True), bodies.read_json(request, dict[str, Any])
        briefing, hold = claims.claim_grant(sender=sender, grant=grant, report=report)
        return Response(ClaimAnswer(**asdict(briefing), grant=grant, hold=hold))
