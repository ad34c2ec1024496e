"""The kinds of destination: those built in, and those that installed packages add."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from recovery.destinations.base import Kind
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.policy import Destination

GROUP = "recovery_console.destinations"
BUILT_IN = {
    "http": "recovery.destinations.http:Http",
    "sql": "recovery.destinations.sql:Sql",
    "stripe": "recovery.destinations.stripe:Stripe",
    "s3": "recovery.destinations.s3:S3",
    "imap": "recovery.destinations.imap:Imap",
    "github": "recovery.destinations.github:GitHub",
}


def kind_of(destination: Destination) -> Kind:
    name = destination.kind
    if name not in BUILT_IN:
        name = f.within("`kind`", f.one_of(*BUILT_IN, *added()), name)
    points = [EntryPoint(name, BUILT_IN[name], GROUP)] if name in BUILT_IN else added()[name]
    if len(points) > 1:
        raise BadInput(f"`kind`: several packages add `{name}`: {', '.join(sorted(each.value for each in points))}")
    return _load(points[0])(destination)


def is_kind(name: str) -> bool:
    return name in BUILT_IN or name in added()


@cache
def added() -> dict[str, list[EntryPoint]]:
    """A package cannot replace a built-in kind, so installing one never changes what existing policy means."""
    points: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUP):
        if point.name not in BUILT_IN:
            points.setdefault(point.name, []).append(point)
    return points


def _load(point: EntryPoint) -> type[Kind]:
    try:
        loaded = point.load()
    except Exception as error:
        raise BadInput(f"`kind`: {point.value} could not be loaded ({type(error).__name__}: {error})") from None
    if not (isinstance(loaded, type) and issubclass(loaded, Kind)):
        raise BadInput(f"`kind`: {point.value} is not a subclass of recovery.destinations.base.Kind")
    return loaded
