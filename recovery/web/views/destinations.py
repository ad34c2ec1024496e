"""An admin's page of destinations: the health and the backlog of each."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from recovery.domain.errors import Refused
from recovery.models import Role
from recovery.selectors.destinations import overviews
from recovery.services.connections import try_connection
from recovery.web.http import actor_of, require_anywhere, status_of


@never_cache
@require_safe
def destinations(request: HttpRequest) -> HttpResponse:
    return _page(request)


@require_POST
def test(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("name", "")
    try:
        tried = try_connection(actor=actor_of(request), name=name)
    except Refused as error:
        return _page(request, error)
    if tried.ok:
        messages.success(request, f"Connected to {name}.")
    return redirect("destinations")


def _page(request: HttpRequest, error: Refused | None = None) -> HttpResponse:
    status = status_of(error) if error else 200
    require_anywhere(request, Role.ADMIN)
    context = {"section": "destinations", "overviews": overviews(), "error": error}
    return render(request, "admin/destinations.html", context, status=status)
