"""Policy as it was written at each version, and what differs between two."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import tomli_w
from django.db.models import QuerySet

from recovery.domain.values import Json, JsonObject
from recovery.models import PolicyVersion
from recovery.readers.policy import written_tables

MOST_CHANGES = 500

Written = dict[tuple[str, str], JsonObject]  # By section and name.
Path = tuple[str, ...]


@dataclass(frozen=True)
class Change:
    key: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Diff:
    tables: list[tuple[str, list[Change]]]
    left_out: int


def versions() -> QuerySet[PolicyVersion]:
    return PolicyVersion.objects.order_by("-id")


def version_at(number: int) -> PolicyVersion:
    """The one that was in force at that number. Before the first, it is an empty one."""
    return versions().filter(pk__lte=number).first() or PolicyVersion()


def sources_of(version: PolicyVersion) -> dict[tuple[str, str], int]:
    """For each table, the version whose text defines it."""
    sections = ("workflows", version.workflows), ("destinations", version.destinations)
    return {(section, name): names[name] for section, names in sections for name in sorted(names)}


def written(version: PolicyVersion) -> Written:
    sources = sources_of(version)
    texts = {each.pk: written_tables(each.text) for each in PolicyVersion.objects.filter(pk__in=set(sources.values()))}
    return {table: texts[source][table] for table, source in sources.items()}


def whole_text(version: PolicyVersion) -> str:
    """All of it as one file. Comments survive only if one text defines it all."""
    sources = set(sources_of(version).values())
    if len(sources) == 1:
        return PolicyVersion.objects.get(pk=sources.pop()).text
    document: JsonObject = {}
    for (section, name), table in written(version).items():
        document.setdefault(section, {})[name] = table
    return tomli_w.dumps(document)


def diff(before: Written, after: Written) -> Diff:
    """Key by key, so that order, layout and comments do not count."""
    old, new = (dict(pair for at, table in each.items() for pair in _leaves(at, table)) for each in (before, after))
    paths = sorted((path for path in old | new if old.get(path) != new.get(path)), key=lambda p: (p[:-1], p[-1]))
    tables = [
        (".".join(table), [Change(path[-1], old.get(path), new.get(path)) for path in within])
        for table, within in groupby(paths[:MOST_CHANGES], lambda path: path[:-1])
    ]
    return Diff(tables, max(len(paths) - MOST_CHANGES, 0))


def _leaves(path: Path, value: Json) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict) and value:
        for key, each in value.items():
            yield from _leaves((*path, key), each)
    else:
        yield path, json.dumps(value, ensure_ascii=False, default=str)
