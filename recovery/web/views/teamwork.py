"""Assigning, commenting, being seen on an item, and saving a filter."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from recovery.domain.errors import BadInput
from recovery.services import teamwork
from recovery.web.http import actor_of, number
from recovery.web.items import Done, Item, Post, desk
from recovery.web.panes.team import company
from recovery.web.queues import Place
from recovery.web.views.lists import ITEMS, list_page


def _assign(post: Post[Any]) -> Done:
    if post["from"] and post.row.assignee and post.row.assignee.username != post["from"]:
        return Done(f"It has gone to {post.row.assignee.username} meanwhile, and stays with them.")
    teamwork.assign(actor=post.actor, item=post.row, to=post["to"], comment=post["text"])
    if not post.row.assignee:
        return Done("It is assigned to no one.")
    return Done(f"{'Escalated' if post['text'].strip() else 'Assigned'} to {post.row.assignee.username}.")


def _comment(post: Post[Any]) -> Done:
    teamwork.comment(actor=post.actor, item=post.row, text=post["text"])
    return Done("Your comment is added.")


def _routes(item: Item[Any]) -> list[URLPattern]:
    @require_POST
    def here(request: HttpRequest, pk: int) -> HttpResponse:
        actor, row = actor_of(request), item.find(request, pk)
        teamwork.be_present(actor=actor, item=row)
        return desk(request, "team/update.html", {"row": row, "kind": item.kind, **company(actor, row)})

    views = {"assign": item.decision(_assign), "comment": item.decision(_comment), "here": here}
    return [path(f"team/{item.kind}s/<int:pk>/{name}/", views[name], name=f"{item.kind}_{name}") for name in views]


routes = [route for kind in ("action", "approval", "run") for route in _routes(ITEMS[kind])]


@require_POST
def save_filter(request: HttpRequest) -> HttpResponse:
    place, name = Place.of(request, "runs"), request.POST.get("title", "")
    try:
        if place.problems:
            raise BadInput("correct the filter before you save it")
        teamwork.save_filter(actor=actor_of(request), name=name, queue=place.queue.name, query=place.filter_query)
    except BadInput as error:
        return list_page(request, place, {"filter_error": error, "typed": request.POST}, status=400)
    messages.success(request, f"Saved the filter “{name.strip()}”.")
    return redirect(place.list_url)


@require_POST
def forget_filter(request: HttpRequest) -> HttpResponse:
    teamwork.forget_filter(actor=actor_of(request), id=number(request.POST.get("id"), 0))
    messages.success(request, "The saved filter is removed.")
    return redirect(Place.of(request, "runs").list_url)
