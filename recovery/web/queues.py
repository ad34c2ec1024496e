"""The lists in the sidebar, and a person's place in one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode

from recovery.models import Actor
from recovery.selectors import pages, queues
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
        Queue("expired", "Expired", "approval", pages.expired_queue, "No approval has lapsed.", "approvals"),
        Queue("stuck_runs", "Stuck runs", "run", queues.stuck_queue, "No run is stuck."),
        Queue("ready", "Ready", "run", pages.ready_queue, "No run is ready to resume.", "stuck_runs"),
        Queue("proposals", "Second person", "proposal", queues.second_person_queue, "No decision waits for one."),
        Queue("runs", "All runs", "run", pages.newest_runs, "No run has been imported.", oldest_first=False),
    )
}


@dataclass(frozen=True)
class Place:
    """The list beside an item. Links carry it, so that the list stays while a person looks around."""

    queue: Queue
    page: int = 1

    @classmethod
    def of(cls, request: HttpRequest, default: str) -> "Place":
        return cls(QUEUES.get(request.GET.get("queue", ""), QUEUES[default]), number(request.GET.get("page"), 1))

    @property
    def query(self) -> str:
        return "?" + urlencode({"queue": self.queue.name} | ({"page": self.page} if self.page > 1 else {}))

    @property
    def list_url(self) -> str:
        return reverse("queue", args=[self.queue.name]) + (f"?page={self.page}" if self.page > 1 else "")

    def url(self, name: str, pk: int) -> str:
        return reverse(name, args=[pk]) + self.query
