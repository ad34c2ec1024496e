"""The parts of the policy page: what is in force, where a text is wrong, and what it would do."""

import dataclasses
import json
from datetime import timedelta

from recovery.domain.errors import BadInput
from recovery.domain.policy import Destination, WorkflowPolicy
from recovery.domain.values import JsonObject
from recovery.models import PolicyVersion
from recovery.readers.policy import written_tables
from recovery.selectors import policy_history
from recovery.selectors.policy import current_policy
from recovery.selectors.policy_preview import preview
from recovery.web.http import Context

LINES_AROUND = 2
MOST_LISTED = 25

_EFFECTS = (
    ("resumed", "warn", "Would resume without a person"),
    ("blocked", "bad", "Would be blocked"),
    ("freed", "good", "Would be ready to resume"),
    ("shifted", "plain", "Would gain or lose a blocker"),
)
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def in_force(newest: PolicyVersion) -> list[Context]:
    """Each table with the version that defines it, and the defaults that fill it in."""
    rules, sources = current_policy().rules, policy_history.sources_of(newest)
    versions = policy_history.versions().defer("text").in_bulk(set(sources.values()))
    return [
        {
            "name": f"{section}.{name}",
            "version": versions[sources[section, name]],
            "diff": policy_history.diff({}, {(section, name): table}),
            "defaults": _defaults(rules.workflow(name) if section == "workflows" else rules.destinations[name], table),
        }
        for (section, name), table in policy_history.written(newest).items()
    ]


def _defaults(rules: WorkflowPolicy | Destination, table: JsonObject) -> list[tuple[str, str]]:
    values = ((each.name, getattr(rules, each.name)) for each in dataclasses.fields(rules))
    return [
        (key, json.dumps(_duration(value) if isinstance(value, timedelta) else value))
        for key, value in values
        if key not in table and key != "name" and value != "" and isinstance(value, timedelta | int | str)
    ]


def _duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return next((f"{seconds / size:g}{unit}" for unit, size in _UNITS if not seconds % size), f"{seconds:g}s")


def excerpt(text: str, error: BadInput) -> list[tuple[int, str]]:
    """The numbered lines around the one that is wrong."""
    if not error.line:
        return []
    first = max(error.line - LINES_AROUND, 1)
    return list(enumerate(text.split("\n")[first - 1 : error.line + LINES_AROUND], first))


def foresight(text: str, newest: PolicyVersion) -> Context:
    found = preview(text)
    today, given = policy_history.written(newest), written_tables(text)
    groups = [(tone, title, found.effects[name]) for name, tone, title in _EFFECTS if name in found.effects]
    return {
        "preview": found,
        "diff": policy_history.diff(today, today | given),
        "kept": [".".join(table) for table in today if table not in given],
        "groups": [(tone, title, len(all), all[:MOST_LISTED], all[MOST_LISTED:]) for tone, title, all in groups],
    }


def between(old: PolicyVersion, new: PolicyVersion) -> Context:
    diff = policy_history.diff(policy_history.written(old), policy_history.written(new))
    return {"version": new, "diff": diff, "second_person": old.second_person != new.second_person}
