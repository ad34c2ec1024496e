"""The form above a list. The filters themselves are those of the API."""

from recovery.models import Actor
from recovery.selectors.filters import NO_ONE
from recovery.selectors.teamwork import filters_saved_for
from recovery.web.http import Context
from recovery.web.queues import FILTERS, Place
from recovery.web.words import label

_OFFERED = {
    "action": ("workflow", "tool", "flag", "assignee"),
    "approval": ("workflow", "tool", "assignee"),
    "proposal": ("workflow", "kind", "by"),
    "run": ("workflow", "state", "blocker", "assignee"),
}


def filter_form(actor: Actor, place: Place) -> Context:
    """A filter that only the address gave gets a field too, so that applying the form keeps it."""
    kind, given = place.queue.kind, dict(place.filters)
    names = dict.fromkeys([*_OFFERED[kind], *given])
    saved = filters_saved_for(actor, place.queue.name)
    return {
        "filter_fields": [(name, given.get(name, ""), _choices(actor, place, name)) for name in names],
        "saved": saved,
        "saved_as": next((each for each in saved if each.query == place.filter_query), None),
    }


def _choices(actor: Actor, place: Place, name: str) -> list[tuple[str, str]]:
    if name == "assignee":
        other = {value: value for each, value in place.filters if each == name}
        return list((other | {actor.name: "Me", NO_ONE: "No one"}).items())
    choices = FILTERS[place.queue.kind].base_filters[name].extra.get("choices", ())
    return [(value, label(value)) for value, _ in choices]
