"""The frame of an item's page and of every decision made on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypedDict, TypeVar

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.cache import add_never_cache_headers, patch_vary_headers

from recovery.domain.errors import BadInput, Refused
from recovery.models import Action, Actor, Proposal, Run
from recovery.selectors import pages
from recovery.selectors.runs import RunView, view_of
from recovery.services.bulk.operations import operations_for
from recovery.web.filtering import filter_form
from recovery.web.http import Context, actor_of, fragment_wanted, number, status_of
from recovery.web.panes.team import moved_since, team
from recovery.web.queues import Place
from recovery.web.rows import page_at

Row = TypeVar("Row", Run, Action, Proposal)
View = Callable[[HttpRequest, int], HttpResponse]


class OnRun(TypedDict):
    actor: Actor
    run: Run
    version: int


@dataclass(frozen=True)
class Post(Generic[Row]):
    actor: Actor
    row: Row
    data: QueryDict

    def __getitem__(self, name: str) -> str:
        return self.data.get(name, "")

    @property
    def version(self) -> int:
        """The one that the page showed."""
        return number(self["version"], -1)

    @property
    def on_run(self) -> OnRun:
        return {"actor": self.actor, "run": run_of(self.row), "version": self.version}


@dataclass(frozen=True)
class Done:
    message: str = ""
    finished: bool = False  # Nothing is left to do on this item, so the next one opens.
    run: Run | None = None  # A run to open instead.


def run_of(row: Run | Action | Proposal) -> Run:
    return row if isinstance(row, Run) else row.run


@dataclass(frozen=True)
class Item(Generic[Row]):
    kind: str
    queue: str  # Shown beside it when the address names none.
    visible_to: Callable[[Actor], QuerySet[Row]]
    pane: Callable[[Actor, Row, RunView, QueryDict], Context]

    def find(self, request: HttpRequest, pk: int) -> Row:
        return get_object_or_404(self.visible_to(actor_of(request)), pk=pk)

    def page(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.find(request, pk)
        if fragment_wanted(request) and request.GET.get("pulse") == _pulse(row):
            return HttpResponse(status=204)
        return self._render(request, row)

    def context(self, request: HttpRequest, row: Row, place: Place) -> Context:
        pulse, newest, view = _pulse(row), pages.newest_record(run_of(row)), view_of(run_of(row))
        return {
            "kind": self.kind,
            "row": row,
            "pulse": pulse,
            "seen": f"{newest}-{view.policy.revision(view.row.workflow)}",
            "view": view,
            "run": view.assessment.run,
            "item_url": place.url(self.kind, row.pk),
            "open": str({"run": run_of(row).pk, self.kind: row.pk}.get(place.queue.kind, "")),
            **moved_since(request.POST.get("seen") or request.GET.get("seen", ""), view),
            **({} if isinstance(row, Proposal) else team(actor_of(request), row)),
            **self.pane(actor_of(request), row, view, request.GET),
        }

    def _render(self, request: HttpRequest, row: Row, error: BadInput | Refused | None = None) -> HttpResponse:
        status, place = status_of(error) if error else 200, Place.of(request, self.queue)
        context = {"place": place, "error": error, "typed": request.POST, **self.context(request, row, place)}
        if fragment_wanted(request):
            return desk(request, f"items/{self.kind}.html", context, status)
        context |= listing(request, place) | filter_form(actor_of(request), place)
        return desk(request, "desk.html", context, status)

    def decision(self, decide: Callable[[Post[Row]], Done | HttpResponse]) -> View:
        """A view that decides. If it is refused, the item is shown afresh with the reason and what was typed."""

        def view(request: HttpRequest, pk: int) -> HttpResponse:
            row, place = self.find(request, pk), Place.of(request, self.queue)
            if request.method == "GET":  # As after signing in again, or reloading a refusal.
                return redirect(place.url(self.kind, pk))
            if request.method != "POST":
                return HttpResponseNotAllowed(["GET", "POST"])
            try:
                done = decide(Post(actor_of(request), row, request.POST))
            except (BadInput, Refused) as error:
                return self._render(request, self.find(request, pk), error)
            return done if isinstance(done, HttpResponse) else self._go_on(request, row, place, done)

        return view

    def _go_on(self, request: HttpRequest, row: Row, place: Place, done: Done) -> HttpResponse:
        queue, its_run = place.queue, place.url("run", (done.run or run_of(row)).pk)
        if done.finished and queue.kind == self.kind and queue.oldest_first:
            messages.success(request, done.message, extra_tags=its_run)
            following = pages.next_in(place.rows(actor_of(request)), row)
            return redirect(place.url(self.kind, following) if following else place.list_url)
        if done.message:
            messages.success(request, done.message)
        return redirect(its_run if done.finished or done.run else place.url(self.kind, row.pk))


def _pulse(row: Run | Action | Proposal) -> str:
    return pages.pulse(run_of(row), row if isinstance(row, Action) else None)


def listing(request: HttpRequest, place: Place) -> Context:
    actor, kind = actor_of(request), place.queue.kind
    return {
        "place": place,
        "section": place.queue.name,
        "page": page_at(actor, place, max(place.page, 1)),
        "operations": operations_for(actor, kind),
    }


def desk(request: HttpRequest, template: str, context: Context, status: int = 200) -> HttpResponse:
    """One address serves a page and its fragments, and none may come from a cache."""
    response = render(request, template, context, status=status)
    patch_vary_headers(response, ["HX-Target"])
    add_never_cache_headers(response)
    return response
