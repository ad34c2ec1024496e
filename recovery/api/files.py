"""Files in and out: policy, imports, decision files and recovery logs."""

from datetime import datetime
from typing import Annotated

from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies
from recovery.api.base import PersonEndpoint
from recovery.api.rows import RunName
from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.readers.choices import Choices, parse_prefix, parse_since
from recovery.readers.limits import MAX_UPLOAD_BYTES
from recovery.readers.scratch import scratch_folder
from recovery.readers.text import decode
from recovery.selectors import pages
from recovery.selectors.policy import current_policy
from recovery.services import downloads
from recovery.services.imports import RUNS_NAMED, FileReport, ImportReport, import_paths, require_importer
from recovery.services.policy import apply_policy
from recovery.services.upload_parts import pieces_of, write_files

_UPLOAD = {
    "type": "object",
    "required": ["files"],
    "properties": {
        "files": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}},
        "workflow": {"type": "string", "description": "The workflow of a framework's files."},
        "run": {"type": "string", "description": "The name of the one run in a framework's files."},
        "workflow_key": {"type": "string", "description": "The key in a thread's metadata that names its workflow."},
        "workflow_prefix": {"type": "array", "items": {"type": "string"}, "description": "Each as PREFIX=WORKFLOW."},
        "since": {"type": "string", "description": "A date or time. Runs last active before it are left out."},
    },
}


class PolicyText(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, description="TOML.")]


class PolicySource(Struct):
    version: int
    by: str
    at: datetime
    text: str
    defines: Annotated[list[str], Meta(description="The tables of this text that are still in force.")]


class PolicyInForce(Struct):
    version: int
    sources: list[PolicySource]


class PolicyApplied(Struct):
    version: int
    changed: bool


class ImportedFile(Struct):
    name: str
    run_count: int
    runs: Annotated[list[RunName], Meta(description=f"The first {RUNS_NAMED}.")]
    records: int
    new_records: int
    warnings: list[str]


class Imported(Struct):
    files: list[ImportedFile]
    warnings: list[str]


class Policy(PersonEndpoint):
    @extend_schema(operation_id="get_policy", summary="Today's policy", tags=["Set-up"], responses=PolicyInForce)
    def get(self, request: Request) -> Response:
        self.actor.require(Role.ADMIN)
        sources = [PolicySource(each.pk, each.by, each.at, each.text, names) for each, names in pages.policy_in_force()]
        return Response(PolicyInForce(current_policy().version, sources))

    @extend_schema(
        operation_id="apply_policy",
        summary="Apply policy",
        tags=["Set-up"],
        request={"application/json": PolicyText, "application/toml": {"type": "string"}},
        responses=PolicyApplied,
    )
    def post(self, request: Request) -> Response:
        """Replaces the workflows and destinations that the text names, and keeps the rest."""
        data = bodies.read_bytes(request)
        text = "".join(decode([data]))
        if text.lstrip("\ufeff \t\r\n").startswith("{"):  # No TOML document does.
            text = bodies.decode_json(data, PolicyText).text
        applied = apply_policy(actor=self.actor, text=text)
        return Response(PolicyApplied(applied.pk if applied else current_policy().version, changed=bool(applied)))


class Imports(PersonEndpoint):
    max_body_bytes = MAX_UPLOAD_BYTES

    @extend_schema(
        operation_id="import_files",
        summary="Import files",
        tags=["Runs"],
        request={"multipart/form-data": _UPLOAD},
        responses=Imported,
    )
    def post(self, request: Request) -> Response:
        """Each file is stored whole or not at all. If one is refused the answer is an error, and the rest are kept."""
        require_importer(self.actor)  # Before the files are read.
        if "HTTP_TRANSFER_ENCODING" in request.META:
            raise Refused("length_required", "An import needs a Content-Length header.")
        form = request._request
        files = [file for _, each in form.FILES.lists() for file in each]
        if not files:
            raise BadInput("send at least one file in a multipart form, as `curl -F files=@PATH` does")
        with scratch_folder() as folder:
            paths = write_files(pieces_of(files), folder)
            report = import_paths(actor=self.actor, paths=paths, choices=_choices(form.POST), base=folder)
        _raise_any_error(report)
        return Response(Imported([self._told(file) for file in report.files], report.warnings))

    def _told(self, file: FileReport) -> ImportedFile:
        runs = [RunName.of(run) for run in pages.runs_named(self.actor, file.runs)]
        return ImportedFile(file.name, file.run_count, runs, file.records, file.new_records, file.warnings)


def _choices(form: QueryDict) -> Choices:
    given = {
        name: bodies.name(name, value) for name in ("workflow", "run", "workflow_key") if (value := form.get(name))
    }
    prefixes = dict(map(parse_prefix, form.getlist("workflow_prefix")))
    since = parse_since(text) if (text := form.get("since")) else None
    return Choices(**given, workflow_prefixes=prefixes, since=since)


def _raise_any_error(report: ImportReport) -> None:
    if failed := [file for file in report.files if file.error]:
        others = ["every other file was stored"] if len(failed) < len(report.files) else []
        detail, first = "; ".join([*(file.problem for file in failed), *others]), failed[0].error
        raise Refused(first.code, detail) if isinstance(first, Refused) else BadInput(detail)


class DecisionFile(PersonEndpoint):
    @extend_schema(
        operation_id="get_decision_file",
        summary="The decision file of a claimed grant",
        tags=["Runs"],
        responses={(200, "application/json"): {"type": "object"}, (200, "text/x-python"): {"type": "string"}},
    )
    def get(self, request: Request, grant: str) -> HttpResponse:
        """A script for a framework's run, and JSON for a journal's."""
        claim = get_object_or_404(pages.claims_visible_to(self.actor), grant=grant)
        return _attachment(downloads.decision_file(actor=self.actor, claim=claim))


class RecoveryLog(PersonEndpoint):
    @extend_schema(
        operation_id="export_recovery_log",
        summary="Export a run's recovery log",
        tags=["Audit"],
        request=None,
        responses={200: {"type": "object"}},
    )
    def post(self, request: Request, id: int) -> HttpResponse:
        """A POST, because the export is itself logged."""
        return _attachment(downloads.export_recovery_log(actor=self.actor, run=self.run(id)))


def _attachment(download: downloads.Download) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=download.name)}
    return HttpResponse(download.content, content_type=download.content_type, headers=headers)
