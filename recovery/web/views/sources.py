"""An admin's page of sources."""

from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from django.views.decorators.vary import vary_on_headers

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role, Source
from recovery.selectors import imports
from recovery.services.sources import add_source, import_now, remove_source, set_paused
from recovery.web.http import Context, actor_of, fragment_wanted, require_anywhere, status_of
from recovery.web.import_forms import SourceForm

_CHANGES: dict[str, tuple[Callable[..., None], str]] = {
    "import": (import_now, "A worker will import {} now."),
    "pause": (partial(set_paused, paused=True), "Paused {}."),
    "resume": (partial(set_paused, paused=False), "Resumed {}."),
    "remove": (remove_source, "Removed {}. Its runs stay."),
}


@require_http_methods(["GET", "POST"])
@vary_on_headers("HX-Target")
def sources(request: HttpRequest) -> HttpResponse:
    form = SourceForm(request.POST or None)
    if form.is_valid():
        try:
            source = add_source(actor=actor_of(request), **form.arguments())
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Added {source.name}.")
            return redirect("sources")
    return _page(request, {"form": form}, 400 if form.errors else 200)


@require_POST
def change(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)
    if (verb := request.GET.get("do", "")) not in _CHANGES:
        raise Http404
    service, done = _CHANGES[verb]
    try:
        service(actor=actor_of(request), source=source)
    except Refused as error:
        return _page(request, {"form": SourceForm(), "error": error}, status_of(error))
    messages.success(request, done.format(source.name))
    return redirect("sources")


def _page(request: HttpRequest, context: Context, status: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    context |= {"section": "sources", "sources": imports.sources(), "roots": settings.RECOVERY_SOURCE_ROOTS}
    template = "imports/standings.html" if fragment_wanted(request) else "admin/sources.html"
    return render(request, template, context, status=status)
