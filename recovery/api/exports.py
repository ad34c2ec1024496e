"""What auditors and their tools take away. Whatever is logged or seals the log is a POST."""

from datetime import datetime
from typing import Annotated, Literal, Self

from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.http import content_disposition_header
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct, convert
from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import PersonEndpoint
from recovery.domain.exporting import MAX_REFERENCES, Format, Order, View
from recovery.domain.values import JsonObject
from recovery.models import Export, Role
from recovery.models.exports import Contents
from recovery.readers.choices import parse_since
from recovery.selectors.logs import exports_of
from recovery.selectors.sealed_log import log_status
from recovery.services.exporting import feeding, jobs
from recovery.services.exporting.making import CONTENT_TYPES

MAX_FEED_PAGE = 10_000

Index = Annotated[int, Meta(ge=0, lt=2**53)]
Moment = Annotated[str, Meta(description="A time with its zone, or a date, which starts at midnight UTC.")]
_TEXT = {"type": "string"}


class ExportOrder(Struct, forbid_unknown_fields=True):
    format: Annotated[Format | None, Meta(description="By default `bundle`, or `csv` for effects.")] = None
    workflow: bodies.Name | None = None
    run: Annotated[bodies.Name | None, Meta(description="Its name. Its whole lineage is exported.")] = None
    since: Moment | None = None
    until: Moment | None = None
    by: bodies.Name | None = None
    kind: bodies.Name | None = None
    view: View | None = None
    tool: bodies.Name | None = None
    references: Annotated[list[bodies.Name], Meta(min_length=1, max_length=MAX_REFERENCES)] | None = None
    effects: Annotated[bool, Meta(description="The population of effects, with a signed count.")] = False
    without_arguments: bool = False
    cursor: Index = 0
    since_head: Annotated[Index | None, Meta(description="The size of a head that the reader holds.")] = None

    def order(self) -> Order:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        names = {
            name: bodies.name(name, given[name]) for name in given.keys() & {"workflow", "run", "by", "kind", "tool"}
        }
        times = {name: parse_since(given[name]) for name in given.keys() & {"since", "until"}}
        listed = [bodies.name("references", each) for each in self.references or []]
        usual = Format.CSV if self.effects else Format.BUNDLE
        return convert({"format": usual} | given | names | times | {"references": listed}, Order)


class ExportProgress(Struct):
    id: int
    status: Literal["waiting", "running", "ready", "failed"]
    format: Format
    selection: JsonObject
    stage: Annotated[str | None, Meta(description="What `done` and `total` count: `runs` or `entries`.")]
    done: int
    total: int
    error: str | None
    contents: Contents | None
    file_name: str
    expires_at: datetime | None

    @classmethod
    def of(cls, export: Export) -> Self:
        order = export.order
        progress = export.stage or None, export.done, export.total, export.error or None
        made = export.contents if export.status == "ready" else None, order.file_name, export.kept_until
        return cls(export.pk, export.status, order.format, order.selection, *progress, *made)


class FeedQuery(Struct, forbid_unknown_fields=True):
    cursor: Annotated[Index, Meta(description="The `Next-Cursor` header of the last answer.")] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_FEED_PAGE)] = 1000
    workflow: bodies.Name | None = None


class SealedLog(Struct):
    origin: str
    size: int
    head: Annotated[str | None, Meta(description="The last signed head, as a C2SP note.")]
    keys: Annotated[list[str], Meta(description="Public, the current one first.")]
    unsealed: int
    lag_seconds: float
    fork: Annotated[str | None, Meta(description="Why the console refuses to sign, if it does.")]


class Exports(PersonEndpoint):
    @extend_schema(
        operation_id="order_export",
        summary="Export logs, entries or effects",
        tags=["Audit"],
        request=ExportOrder,
        responses=ExportProgress,
    )
    def post(self, request: Request) -> Response:
        """A small export is `ready` at once. Otherwise ask for its progress until it is."""
        order = bodies.read_json(request, ExportOrder).order()
        return Response(ExportProgress.of(jobs.request_export(actor=self.actor, order=order)))


class _OfAnExport(PersonEndpoint):
    def export(self, id: int) -> Export:
        export = get_object_or_404(exports_of(self.actor), pk=id)
        jobs.require_still_allowed(self.actor, export)
        return export


class OneExport(_OfAnExport):
    @extend_schema(operation_id="get_export", summary="An export's progress", tags=["Audit"], responses=ExportProgress)
    def get(self, request: Request, id: int) -> Response:
        return Response(ExportProgress.of(self.export(id)))


class ExportFile(_OfAnExport):
    @extend_schema(
        operation_id="get_export_file",
        summary="A finished export's file",
        tags=["Audit"],
        responses={(200, kind.partition(";")[0]): _TEXT for kind in CONTENT_TYPES.values()},
    )
    def get(self, request: Request, id: int) -> HttpResponseBase:
        export = self.export(id)
        headers = {"Content-Length": str(export.contents.size), **_named(export.order.file_name)}
        chunks = jobs.file_of(actor=self.actor, export=export)
        return StreamingHttpResponse(chunks, content_type=CONTENT_TYPES[export.order.format], headers=headers)


class ExportSignature(_OfAnExport):
    @extend_schema(
        operation_id="get_export_signature",
        summary="The signed count of a population",
        tags=["Audit"],
        responses={(200, CONTENT_TYPES[Format.BUNDLE]): _TEXT},
    )
    def get(self, request: Request, id: int) -> HttpResponse:
        export = self.export(id)
        signature, name = jobs.signature_of(actor=self.actor, export=export), export.order.signature_name
        return HttpResponse(signature, content_type=CONTENT_TYPES[Format.BUNDLE], headers=_named(name))


def _named(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name) or ""}


class Feed(PersonEndpoint):
    @extend_schema(
        operation_id="read_feed",
        summary="The sealed entries from a cursor on",
        tags=["Audit"],
        request=FeedQuery,
        responses={(200, CONTENT_TYPES[Format.JSONL]): _TEXT},
    )
    def post(self, request: Request) -> HttpResponseBase:
        """The header `Next-Cursor` gives the next request's cursor, and `More` says whether to ask again at once."""
        query = bodies.read_json(request, FeedQuery)
        workflow = bodies.name("workflow", query.workflow) if query.workflow else ""
        page = feeding.read_feed(actor=self.actor, cursor=query.cursor, limit=query.limit, workflow=workflow)
        headers = {"Next-Cursor": str(page.next_cursor), "More": str(page.more).lower()}
        # Whole, so that a failure cannot leave a poller with a cursor beyond what it received.
        return HttpResponse(b"".join(page.lines), content_type=CONTENT_TYPES[Format.JSONL], headers=headers)


class Status(PersonEndpoint):
    @extend_schema(operation_id="get_log_status", summary="The sealed log's state", tags=["Audit"], responses=SealedLog)
    def get(self, request: Request) -> Response:
        if not self.actor.has_anywhere(Role.AUDITOR):
            self.actor.require(Role.AUDITOR)
        log = log_status()
        head, lag = log.head.note if log.head else None, log.lag.total_seconds()
        return Response(SealedLog(log.origin, log.size, head, log.keys, log.unsealed, lag, log.fork or None))


routes = [
    path("audit/feed", Feed.as_view()),
    path("audit/status", Status.as_view()),
    path("exports", Exports.as_view()),
    path("exports/<int:id>", OneExport.as_view()),
    path("exports/<int:id>/file", ExportFile.as_view()),
    path("exports/<int:id>/signature", ExportSignature.as_view()),
]
