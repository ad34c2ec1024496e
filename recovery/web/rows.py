"""A page of a list, as the few texts that each row shows. Models and template tags cost too much for fifty rows."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from django.utils import timezone

from recovery.models import Actor
from recovery.selectors.compiled import Compiled
from recovery.web import marks
from recovery.web.http import PAGE_SIZE, Page
from recovery.web.queues import Place
from recovery.web.words import label

Values = dict[str, Any]


class Texts(NamedTuple):
    title: str
    line: str
    badges: str
    whose: str = ""


def _run(row: Values, sees_arguments: bool) -> Texts:
    return Texts(row["name"], row["workflow"], marks.run_badges(row["state"], row["stuck"], row["blockers"]))


def _action(row: Values, sees_arguments: bool) -> Texts:
    title, summary = (row["title"], row["summary"]) if sees_arguments else ("", "")
    badges = marks.badge(row["approval"]) if "approval" in row else marks.flag_badges(row["flags"], row["proposed"])
    return Texts(title or row["tool"] or row["key"], summary, badges, f"{row['run__name']} · {row['workflow']}")


def _proposal(row: Values, sees_arguments: bool) -> Texts:
    body = json.loads(row["data"])
    title = "Repair the history" if row["kind"] == "repair" else label(body["disposition"])
    line = (sees_arguments and row["title"]) or body.get("damage") or row["subject"]
    return Texts(title, line, "", f"by {row['maker__username']} · {row['run__name']}")


_ACTION = "since assignee__username title summary tool key run__name workflow"
_KINDS: dict[str, tuple[str, Callable[[Values, bool], Texts]]] = {
    "run": ("since assignee__username name workflow state stuck blockers", _run),
    "action": (f"{_ACTION} flags proposed", _action),
    "approval": (f"{_ACTION} approval", _action),
    "proposal": ("at kind data subject title maker__username run__name", _proposal),
}


def page_at(actor: Actor, place: Place, number: int) -> Page:
    """Like `page_of`. Each row is what parts/list.html unpacks, and begins with the item's id."""
    found = _query(actor, place, number).rows()
    if not found and number > 1:
        return page_at(actor, place, 1)
    texts, now, zone = _KINDS[place.queue.kind][1], timezone.now(), timezone.get_current_timezone()
    rows = [
        (
            str(row["pk"]),
            marks.age(row.get("since") or row["at"], now, zone),
            row.get("assignee__username"),
            *texts(row, actor.sees_arguments),
        )
        for row in found[:PAGE_SIZE]
    ]
    return Page(rows, number, len(found) > PAGE_SIZE)


@lru_cache(maxsize=512)
def _query(actor: Actor, place: Place, number: int) -> Compiled:
    rows = place.rows(actor)[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1]
    return Compiled.of(rows, "pk", *_KINDS[place.queue.kind][0].split())
