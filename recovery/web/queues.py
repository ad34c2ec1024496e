"""The lists in the sidebar, and a person's place in one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict
from django.utils.functional import cached_property
from django.utils.http import urlencode

from recovery.models import Actor, Run
from recovery.selectors import filters, pages, queues
from recovery.web.addresses import address
from recovery.web.http import number


@dataclass(frozen=True)
class Queue:
    name: str  # Also its key in `queue_counts`.
    title: str
    kind: str  # Of its items: the name of their URL and of their templates.
    rows: Callable[[Actor], QuerySet[Any]]
    when_empty: str
    within: str = ""  # The queue of which it is a part.
    oldest_first: bool = True


QUEUES = {
    queue.name: queue
    for queue in (
        Queue("unknown", "Outcome unknown", "action", pages.doubts, "No action is in doubt."),
        Queue("approvals", "Approvals", "approval", queues.approval_queue, "Nothing waits for an approver."),
        Queue("expired", "Expired", "approval", queues.expired_queue, "No approval has lapsed.", "approvals"),
        Queue("stuck_runs", "Stuck runs", "run", queues.stuck_queue, "No run is stuck."),
        Queue("ready", "Ready", "run", queues.ready_queue, "No run is ready to resume.", "stuck_runs"),
        Queue("proposals", "Second person", "proposal", pages.titled_proposals, "No decision waits to be seconded."),
        Queue("runs", "All runs", "run", pages.newest_runs, "No run has been imported.", oldest_first=False),
    )
}


FILTERS = {
    "run": filters.RunFilter,
    "action": filters.ActionFilter,
    "approval": filters.ActionFilter,
    "proposal": filters.ProposalFilter,
}


@dataclass(frozen=True)
class Place:
    """The list beside an item. Links carry it, so that the list stays while a person looks around."""

    queue: Queue
    page: int = 1
    filters: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, request: HttpRequest, default: str) -> "Place":
        return cls.within(QUEUES.get(request.GET.get("queue", ""), QUEUES[default]), request.GET)

    @classmethod
    def within(cls, queue: Queue, query: QueryDict) -> "Place":
        given = ((name, query.get(name, "").strip()) for name in FILTERS[queue.kind].base_filters)
        return cls(queue, number(query.get("page"), 1), tuple((name, value) for name, value in given if value))

    def rows(self, actor: Actor) -> QuerySet[Any]:
        """The whole filtered list. A filter that cannot be read matches nothing, since all of it may be acted on."""
        rows = self.queue.rows(actor)
        if self.problems:
            return rows.none()
        return FILTERS[self.queue.kind](dict(self.filters), rows).qs if self.filters else rows

    @property
    def problems(self) -> list[str]:
        no_rows = Run.objects.none()  # Only the values are judged.
        errors = FILTERS[self.queue.kind](dict(self.filters), no_rows).errors if self.filters else {}
        return [f"The filter `{name}` cannot be read: {' '.join(causes)}" for name, causes in errors.items()]

    @property
    def filter_query(self) -> str:
        return urlencode(self.filters)

    @cached_property
    def query(self) -> str:
        return "?" + urlencode([("queue", self.queue.name), *self._within_the_queue])

    @property
    def list_url(self) -> str:
        return f"{address('queue', self.queue.name)}?{urlencode(self._within_the_queue)}".removesuffix("?")

    @property
    def pages_url(self) -> str:
        """Ends where one more parameter can be added."""
        return f"{address('queue', self.queue.name)}?{self.filter_query}{'&' if self.filters else ''}"

    @property
    def _within_the_queue(self) -> list[tuple[str, str]]:
        return [*self.filters, *([("page", str(self.page))] if self.page > 1 else [])]

    def url(self, name: str, pk: int) -> str:
        return address(name, pk) + self.query
