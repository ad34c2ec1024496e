"""The first page, the queues and the audit log."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from recovery.models import Role
from recovery.selectors.logs import audit_entries_visible_to
from recovery.selectors.queues import queue_counts
from recovery.selectors.runs import runs_visible_to
from recovery.web.http import actor_of, fragment_wanted, number, page_of, require_anywhere
from recovery.web.items import Item, desk, listing
from recovery.web.queues import QUEUES, Place
from recovery.web.views.actions import ACTION
from recovery.web.views.approvals import APPROVAL, PROPOSAL
from recovery.web.views.runs import RUN

ITEMS: dict[str, Item[Any]] = {"action": ACTION, "approval": APPROVAL, "proposal": PROPOSAL, "run": RUN}

_WORK = {Role.OPERATOR: ("unknown", "stuck_runs"), Role.APPROVER: ("approvals", "proposals")}


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    """The first queue that holds work for this person."""
    actor = actor_of(request)
    if not runs_visible_to(actor).exists():
        can = {"imports": actor.has_anywhere(Role.OPERATOR), "administers": actor.has(Role.ADMIN)}
        return render(request, "welcome.html", can)
    counts = queue_counts(actor)
    theirs = (name for role, names in _WORK.items() if actor.has_anywhere(role) for name in names)
    return redirect("queue", next((name for name in theirs if counts[name]), "runs"))


@require_safe
def queue(request: HttpRequest, name: str) -> HttpResponse:
    if name not in QUEUES:
        raise Http404
    place = Place.within(QUEUES[name], request.GET)
    context = listing(request, place)
    if fragment_wanted(request):
        return desk(request, "parts/list.html", context | {"open": number(request.GET.get("open"), 0)})
    if rows := context["page"].rows:
        context |= ITEMS[place.queue.kind].context(request, rows[0], place)
    return desk(request, "desk.html", context | {"list_first": True})


@require_safe
def counts(request: HttpRequest) -> HttpResponse:
    return desk(request, "parts/counts.html", {"section": request.GET.get("section")})


@require_safe
def audit_log(request: HttpRequest) -> HttpResponse:
    entries = audit_entries_visible_to(require_anywhere(request, Role.AUDITOR))
    return render(request, "audit.html", {"section": "audit", "page": page_of(entries, request.GET.get("page"))})
