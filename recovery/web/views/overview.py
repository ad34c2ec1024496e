"""The first page, the stuck runs by blocker, and search."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from recovery.models import Actor, Role
from recovery.selectors import overview
from recovery.selectors.queues import MOST_COUNTED, assigned_counts, queue_counts
from recovery.selectors.runs import runs_visible_to
from recovery.selectors.search import search as find
from recovery.selectors.teamwork import saved_filters
from recovery.web import charts
from recovery.web.http import Context, actor_of, fragment_wanted, page_of
from recovery.web.items import desk
from recovery.web.queues import QUEUES, Place
from recovery.web.words import BLOCKERS

MOST_GROUPS = 4

_WORK = {"unknown": Role.OPERATOR, "approvals": Role.APPROVER, "stuck_runs": Role.OPERATOR, "proposals": Role.APPROVER}


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    if fragment_wanted(request):
        return desk(request, "overview/now.html", _now(actor))
    if not runs_visible_to(actor).exists():
        can = {"imports": actor.has_anywhere(Role.OPERATOR), "administers": actor.has(Role.ADMIN)}
        return render(request, "welcome.html", can | {"section": "home", "address": request.build_absolute_uri("/")})
    days, total = overview.recent_days(actor)
    history = {
        "days": days,
        "total": total,
        "interruptions": charts.interruptions(days),
        "time_to_settle": charts.time_to_settle(days),
        "ways": charts.ways(total),
    }
    return desk(request, "overview/page.html", {"section": "home", **_now(actor), **history})


def _now(actor: Actor) -> Context:
    counts, mine = queue_counts(actor, capped=True), assigned_counts(actor)
    work: list[Context] = [_queue(actor, name, counts) | {"mine": mine.get(name)} for name in _WORK]
    sampled = counts["stuck_runs"] > MOST_COUNTED
    groups = overview.blocker_groups(actor).filter(overview.oldest_stuck(actor) if sampled else Q())
    # Whoever decides nothing is shown the oldest of all.
    theirs = [each for each in work if each["theirs"]] or work
    waiting = [each for each in theirs if each["oldest"]]
    return {
        "counts": counts,
        "work": work,
        "waiting": sum(each["count"] for each in theirs),
        "decides": any(each["theirs"] for each in work),
        "first": min(waiting, key=lambda each: each["since"], default=None),
        "groups": [_group(each) for each in groups[:MOST_GROUPS]],
        "sample": sampled and MOST_COUNTED + 1,
        "saved": saved_filters(actor),
    }


def _queue(actor: Actor, name: str, counts: dict[str, int]) -> Context:
    queue = QUEUES[name]
    oldest = queue.rows(actor).first()
    mine = Place(queue, filters=(("assignee", actor.name),))
    return {
        "queue": queue,
        "count": counts[name],
        "parts": [(each, counts[each.name]) for each in QUEUES.values() if each.within == name],
        "theirs": actor.has_anywhere(_WORK[name]),
        "oldest": oldest,
        "since": oldest and (oldest.at if queue.kind == "proposal" else oldest.since),
        "url": oldest and Place(queue).url(queue.kind, oldest.pk),
        "mine_url": mine.list_url,
    }


def _group(group: dict[str, Any]) -> Context:
    place = Place(QUEUES["stuck_runs"], filters=(("workflow", group["workflow"]), ("blockers", group["blockers"])))
    return group | {"url": place.list_url, "checks": [(name, BLOCKERS[name]) for name in group["blockers"].split()]}


@require_safe
def blockers(request: HttpRequest) -> HttpResponse:
    page = page_of(overview.blocker_groups(actor_of(request)), request.GET.get("page"))
    context = {"section": "blockers", "page": page, "groups": [_group(each) for each in page.rows]}
    return desk(request, "overview/blockers.html", context)


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    return desk(request, "search.html", {"section": "search", "text": text, "found": find(actor_of(request), text)})
