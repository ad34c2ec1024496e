"""The auditor's pages. Reading changes nothing; an export is logged, so it is ordered by a POST."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header, urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from recovery.domain.errors import BadInput, Refused
from recovery.domain.exporting import Format, View
from recovery.domain.logs.document import log_document
from recovery.models import Export, Role
from recovery.selectors.entries import kinds_of_entry
from recovery.selectors.logs import exports_of, lineage_of, runs_audited_by
from recovery.selectors.sampling import chosen_entries, unacknowledged_duplicates
from recovery.selectors.sealed_log import log_status
from recovery.services.downloads import Download, head_to_keep
from recovery.services.exporting import jobs
from recovery.services.exporting.making import CONTENT_TYPES
from recovery.web.audit_forms import VIEWS, EntryFilter, ExportForm
from recovery.web.http import Context, actor_of, attachment, fragment_wanted, page_of, require_anywhere, status_of

EXPORTS_LISTED = 20


def _page(request: HttpRequest, template: str, tab: str, context: Context, status: int = 200) -> HttpResponse:
    return render(request, template, {"section": "audit", "tab": tab, **context}, status=status)


@require_safe
def entries(request: HttpRequest) -> HttpResponse:
    actor, form = require_anywhere(request, Role.AUDITOR), EntryFilter(request.GET)
    form.offer(kinds_of_entry())
    given = {name: value for name in form.fields if (value := request.GET.get(name))}
    titles = [("", "All entries"), *VIEWS.items()]
    views = [(view, title, urlencode(given | {"view": view})) for view, title in titles]
    context: Context = {"form": form, "views": views, "query": urlencode(given), "view": given.get("view", "")}
    if not form.is_valid():
        return _page(request, "audit.html", "entries", context, status=400)
    order = form.order()
    context["page"] = page_of(chosen_entries(actor, order), request.GET.get("page"))
    if order.view == View.DUPLICATES:
        context["flagged"] = page_of(unacknowledged_duplicates(actor, order), request.GET.get("flagged"))
    return _page(request, "audit.html", "entries", context)


@require_safe
@never_cache
def recovery_log(request: HttpRequest, pk: int) -> HttpResponse:
    actor = require_anywhere(request, Role.AUDITOR)
    run = get_object_or_404(runs_audited_by(actor), pk=pk)
    log = log_document(lineage_of(run), with_arguments=actor.sees_arguments)
    return _page(request, "logs/page.html", "", {"log": log, "run": run})


@require_safe
def status(request: HttpRequest) -> HttpResponse:
    require_anywhere(request, Role.AUDITOR)
    return _page(request, "logs/status.html", "status", {"log": log_status()})


@require_POST
def head(request: HttpRequest) -> HttpResponse:
    try:
        return attachment(head_to_keep(actor=actor_of(request)))
    except Refused as refusal:
        return _page(request, "logs/status.html", "status", {"log": log_status(), "error": refusal}, status_of(refusal))


@require_http_methods(["GET", "HEAD", "POST"])
def exports(request: HttpRequest) -> HttpResponse:
    actor, code = actor_of(request), 200
    form = ExportForm(request.POST) if request.method == "POST" else ExportForm(initial=request.GET.dict())
    if form.is_valid():
        try:
            return redirect("audit_export", jobs.request_export(actor=actor, order=form.order()).pk)
        except (BadInput, Refused) as error:
            code = status_of(error)
            form.add_error(None, str(error))
    elif form.is_bound:
        code = 400
    require_anywhere(request, Role.AUDITOR)
    form.offer(kinds_of_entry())
    return _page(
        request, "logs/exports.html", "exports", {"form": form, "mine": exports_of(actor)[:EXPORTS_LISTED]}, code
    )


def _own(request: HttpRequest, pk: int) -> Export:
    export = get_object_or_404(exports_of(require_anywhere(request, Role.AUDITOR)), pk=pk)
    try:
        jobs.require_still_allowed(actor_of(request), export)
    except Refused as refusal:
        raise PermissionDenied(refusal.reason) from None
    return export


@require_safe
def export(request: HttpRequest, pk: int) -> HttpResponse:
    context = {"export": _own(request, pk)}
    return _page(request, "logs/progress.html" if fragment_wanted(request) else "logs/export.html", "exports", context)


@require_safe
@never_cache
def export_file(request: HttpRequest, pk: int) -> HttpResponseBase:
    found = _own(request, pk)
    if found.status != "ready":
        return redirect("audit_export", pk)
    disposition = content_disposition_header(as_attachment=True, filename=found.order.file_name)
    return StreamingHttpResponse(
        jobs.file_of(actor=actor_of(request), export=found),
        content_type=CONTENT_TYPES[found.order.format],
        headers={"Content-Disposition": disposition, "Content-Length": found.contents.size},
    )


@require_safe
@never_cache
def export_signature(request: HttpRequest, pk: int) -> HttpResponse:
    found = _own(request, pk)
    if not found.signature:
        raise Http404
    signature = jobs.signature_of(actor=actor_of(request), export=found)
    return attachment(Download(found.order.signature_name, CONTENT_TYPES[Format.BUNDLE], signature))


@require_POST
def remove_export(request: HttpRequest, pk: int) -> HttpResponse:
    jobs.remove_export(get_object_or_404(exports_of(require_anywhere(request, Role.AUDITOR)), pk=pk))
    return redirect("audit_exports")


routes = [
    path("audit/", entries, name="audit"),
    path("audit/runs/<int:pk>/", recovery_log, name="recovery_log"),
    path("audit/status/", status, name="audit_status"),
    path("audit/head/", head, name="audit_head"),
    path("audit/exports/", exports, name="audit_exports"),
    path("audit/exports/<int:pk>/", export, name="audit_export"),
    path("audit/exports/<int:pk>/file/", export_file, name="audit_export_file"),
    path("audit/exports/<int:pk>/signature/", export_signature, name="audit_export_signature"),
    path("audit/exports/<int:pk>/remove/", remove_export, name="remove_audit_export"),
]
