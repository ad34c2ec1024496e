"""The rows of a list. With models and a template, fifty of them took half of a page's time."""

import json
from collections.abc import Callable
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.safestring import SafeString

from recovery.models import Actor
from recovery.selectors.compiled import Compiled
from recovery.web import marks
from recovery.web.addresses import address
from recovery.web.http import PAGE_SIZE, Page
from recovery.web.queues import Place
from recovery.web.words import label

Values = dict[str, Any]

_TICK = (
    '<label class="tick"><input id="tick-{id}" type="checkbox" name="selected" value="{id}" form="bulk"'
    ' aria-label="Select" aria-describedby="row-{id}"></label>'
)
_HOLDER = (
    ' <span class="line holder"><span class="unseen">assigned to </span><span aria-hidden="true">@</span>{}</span>'
)


class Texts(NamedTuple):
    title: str
    line: str
    badges: SafeString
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
    return Texts(title, line, SafeString(), f"by {row['maker__username']} · {row['run__name']}")


_ACTION = "since assignee__username title summary tool key run__name workflow"
_KINDS: dict[str, tuple[str, Callable[[Values, bool], Texts]]] = {
    "run": ("since assignee__username name workflow state stuck blockers", _run),
    "action": (f"{_ACTION} flags proposed", _action),
    "approval": (f"{_ACTION} approval", _action),
    "proposal": ("at kind data subject title maker__username run__name", _proposal),
}


def page_at(actor: Actor, place: Place, number: int) -> Page:
    """Like `page_of`, with only the columns that the rows show."""
    found = _query(actor, place, number).rows()
    if not found and number > 1:
        return page_at(actor, place, 1)
    return Page(found[:PAGE_SIZE], number, len(found) > PAGE_SIZE)


def draw(page: Page, actor: Actor, place: Place, *, open: str, ticks: bool) -> SafeString:
    """Every text is escaped here."""
    kind, now, zone = place.queue.kind, timezone.now(), timezone.get_current_timezone()
    path, query, drawn = escape(address(kind, 0).removesuffix("0/")), escape(place.query), []
    for row in page.rows:
        id, (title, line, badges, whose) = int(row["pk"]), _KINDS[kind][1](row, actor.sees_arguments)
        tick, current = _TICK.format(id=id) if ticks else "", ' aria-current="true"' if str(id) == open else ""
        holder = _HOLDER.format(escape(name)) if (name := row.get("assignee__username")) else ""
        drawn.append(
            f'<li>{tick}<a id="row-{id}" href="{path}{id}/{query}"{current}>'
            f"<strong>{escape(title)}</strong> {marks.age(row.get('since') or row['at'], now, zone)}"
            f'{_line(line)} <span class="tags">{badges}{_line(whose)}{holder}</span></a></li>'
        )
    return SafeString("\n".join(drawn))


def _line(text: str) -> str:
    return f' <span class="line">{escape(text)}</span>' if text else ""


@lru_cache(maxsize=512)
def _query(actor: Actor, place: Place, number: int) -> Compiled:
    rows = place.rows(actor)[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1]
    return Compiled.of(rows, "pk", *_KINDS[place.queue.kind][0].split())
