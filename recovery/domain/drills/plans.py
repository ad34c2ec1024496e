"""What a drill file says."""

import re
from dataclasses import dataclass
from datetime import timedelta

from recovery.domain import fields as f
from recovery.domain.drills.report import Change
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_duration
from recovery.domain.values import Json, JsonObject

DEFAULT_TIMEOUT = timedelta(minutes=5)
# Absence is proved only after twice the first and then the second, and production's would take half an hour.
DEFAULT_TIMES = {"action_timeout": timedelta(seconds=10), "settle": timedelta(seconds=1)}


@dataclass(frozen=True, kw_only=True)
class Commands:
    start: str
    resume: str
    reset: str
    effects: str
    judge: str
    serve: str = ""
    revoke: str = ""
    restore: str = ""
    change_input: str = ""
    lose_file: str = ""


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Patterns, in which `*` is a wildcard. A boundary answers to its id and to its kind."""

    boundaries: list[str] | None = None  # None: all.
    changes: list[str] | None = None
    skip: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    workflow: str
    version: str
    policy: str | None  # A path.
    commands: Commands
    choice: Choice
    timeout: timedelta
    action_timeout: timedelta
    settle: timedelta
    env: dict[str, str]
    destinations: dict[str, str]  # On a running console, the test destination that stands in for each real one.


def _text(value: Json) -> str:
    if not isinstance(value, str):
        raise BadInput("must be text, in quotes")
    if "\0" in value:
        raise BadInput("must not hold a NUL character")
    return value


def _filled(value: Json) -> str:
    if not (text := _text(value).strip()):
        raise BadInput("must not be empty")
    if "\xa0" in text:
        raise BadInput("holds a no-break space, so type its spaces again")
    return text


def _version(value: Json) -> str:
    if isinstance(value, float):  # 1.10 would be read as 1.1.
        raise BadInput("must be text, in quotes")
    return f.name(value)


def _some_time(value: Json) -> timedelta:
    if not (duration := parse_duration(value)):
        raise BadInput("must be longer than 0s")
    return duration


def _variables(value: Json) -> JsonObject:
    variables = f.mapping_of(_text)(value)
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise BadInput(f"`{name}` is not a variable's name")
        if name.startswith(("DRILL_", "RECOVERY_")) and not name.startswith("RECOVERY_SECRET"):
            raise BadInput(f"`{name}`: the drill sets the variables that start like this")
    return dict(variables)


def _commands(*names: str) -> f.Field:
    return f.shaped(dict.fromkeys(names, _filled), closed=True)


_FILE = f.shaped(
    {
        "workflow": f.name,
        "version": _version,
        "policy?": _filled,
        "judge": _filled,
        "timeout?": _some_time,
        "boundaries?": f.names,
        "changes?": f.list_of(f.one_of(*Change)),
        "skip?": f.names,
        "env?": _variables,
        "agent": _commands("start", "resume"),
        "destination": _commands("serve?", "reset", "effects"),
        "stale?": _commands("revoke?", "restore?", "change_input?", "lose_file?"),
        "times?": f.shaped({"action_timeout?": _some_time, "settle?": parse_duration}, closed=True),
        "console?": f.shaped({"destinations?": f.mapping_of(f.name)}, closed=True),
    },
    closed=True,
)


def parse_plan(document: Json) -> Plan:
    given = _FILE(document)
    commands = Commands(judge=given["judge"], **given["agent"], **given["destination"], **given.get("stale", {}))
    if bool(commands.revoke) != bool(commands.restore):
        raise BadInput("`stale`: give `revoke` and `restore` together")
    return Plan(
        workflow=given["workflow"],
        version=given["version"],
        policy=given.get("policy"),
        commands=commands,
        choice=Choice(boundaries=given.get("boundaries"), changes=given.get("changes"), skip=given.get("skip")),
        timeout=given.get("timeout", DEFAULT_TIMEOUT),
        env=given.get("env", {}),
        destinations=given.get("console", {}).get("destinations", {}),
        **DEFAULT_TIMES | given.get("times", {}),
    )
