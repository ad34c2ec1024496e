"""Uploading files, and watching a worker import them."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_safe
from django.views.decorators.vary import vary_on_headers

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.readers import limits
from recovery.selectors.imports import runs_of, uploads_of
from recovery.services import upload_queue
from recovery.services.downloads import Download
from recovery.web.http import Context, actor_of, attachment, fragment_wanted, require_anywhere, status_of
from recovery.web.import_forms import UploadForm

RECENT_UPLOADS = 10


@csrf_exempt  # The check reads the whole body, so it comes after the size, in `_receive`.
@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return _form_page(request, {"form": UploadForm()})
    length = request.headers.get("Content-Length", "")
    try:
        upload_queue.check_size(int(length) if length.isdecimal() else 0)
    except BadInput as error:
        return _form_page(request, {"form": UploadForm(), "error": error}, 413)
    return _receive(request)


@csrf_protect
def _receive(request: HttpRequest) -> HttpResponse:
    form = UploadForm(request.POST)
    if not form.is_valid():
        return _form_page(request, {"form": form}, 400)
    files, only_draft = request.FILES.getlist("files"), "only_draft" in request.GET
    try:
        queued = upload_queue.queue_upload(
            actor=actor_of(request), files=files, only_draft=only_draft, **form.arguments()
        )
    except (BadInput, Refused) as error:
        return _form_page(request, {"form": form, "error": error}, status_of(error))
    return redirect("upload", queued.pk)


def _form_page(request: HttpRequest, context: Context, status: int = 200) -> HttpResponse:
    recent = uploads_of(require_anywhere(request, Role.OPERATOR)).defer("draft", "report")[:RECENT_UPLOADS]
    most = {"bytes": limits.MAX_UPLOAD_BYTES, "files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    context |= {"section": "import", "recent": recent, "most": most}
    return render(request, "import.html", context, status=status)


@require_safe
@vary_on_headers("HX-Target")
def report(request: HttpRequest, pk: int) -> HttpResponse:
    actor = require_anywhere(request, Role.OPERATOR)
    found = get_object_or_404(uploads_of(actor), pk=pk)
    context = {"section": "import", "upload": found, "summary": found.summary, "runs": runs_of(found, actor)}
    return render(request, "imports/report.html" if fragment_wanted(request) else "imports/upload.html", context)


@require_safe
def draft(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(uploads_of(require_anywhere(request, Role.OPERATOR)).exclude(draft=""), pk=pk)
    return attachment(Download(name="policy.toml", content_type="application/toml", content=found.draft.encode()))
