"""The queues."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from recovery.models import Action, Proposal, Run
from recovery.selectors.pages import listed_item
from recovery.web.filtering import filter_form
from recovery.web.http import Context, actor_of, fragment_wanted
from recovery.web.items import Item, desk, listing
from recovery.web.queues import QUEUES, Place
from recovery.web.views.actions import ACTION
from recovery.web.views.approvals import APPROVAL, PROPOSAL
from recovery.web.views.runs import RUN

ITEMS: dict[str, Item[Any]] = {"action": ACTION, "approval": APPROVAL, "proposal": PROPOSAL, "run": RUN}
MODELS: dict[str, Any] = {"action": Action, "approval": Action, "proposal": Proposal, "run": Run}


@require_safe
def queue(request: HttpRequest, name: str) -> HttpResponse:
    if name not in QUEUES:
        raise Http404
    place = Place.within(QUEUES[name], request.GET)
    return list_page(request, place, {}, status=400 if place.problems else 200)


def list_page(request: HttpRequest, place: Place, more: Context, status: int) -> HttpResponse:
    context = listing(request, place) | more
    if fragment_wanted(request):
        return desk(request, "parts/list.html", context | {"open": request.GET.get("open")})
    kind, rows = place.queue.kind, context["page"].rows
    if rows and (first := listed_item(MODELS[kind], rows[0]["pk"])):
        context |= ITEMS[kind].context(request, first, place)
    return desk(request, "desk.html", context | filter_form(actor_of(request), place) | {"list_first": True}, status)


@require_safe
def counts(request: HttpRequest) -> HttpResponse:
    return desk(request, "parts/counts.html", {"section": request.GET.get("section")})
