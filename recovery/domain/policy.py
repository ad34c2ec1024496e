"""Policy: what each workflow may do today, and where its effects can be looked up."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_duration
from recovery.domain.titles import Title, parse_title
from recovery.domain.values import Json, JsonObject, digest

DEFAULT_SETTLE = timedelta(minutes=5)
DEFAULT_CONCURRENCY = 8
MAX_CONCURRENCY = 256
WIDEST_SPACING = timedelta(seconds=10)
ORCHESTRATOR_PRESETS: dict[str, JsonObject] = {
    "aws-sample": {
        "path": "/v1/tasks/{task}",
        "value": "data.status",
        "statuses": {
            **dict.fromkeys(("PENDING_UPLOADS", "QUEUED", "AWAITING_APPROVAL"), "waiting"),
            **dict.fromkeys(("SUBMITTED", "HYDRATING", "RUNNING", "FINALIZING"), "running"),
            **dict.fromkeys(("FAILED", "TIMED_OUT"), "stopped"),
            "COMPLETED": "completed",
            "CANCELLED": "cancelled",
        },
        # Longer than the 45s between its heartbeats, which pause during a wait for approval.
        "reread_after": timedelta(seconds=60),
    }
}


@dataclass(frozen=True)
class Tool:
    permission: str | None = None
    destination: str | None = None
    approval: bool = False
    read_only: bool = False
    repeatable: bool = False
    disabled: bool = False
    lookup: JsonObject | None = None  # Checked by the destination's kind.
    title: Title = field(default_factory=Title)

    @property
    def may_repeat(self) -> bool:
        return self.repeatable or self.read_only


@dataclass(frozen=True)
class Destination:
    name: str
    kind: str
    settle: timedelta = DEFAULT_SETTLE
    options: JsonObject = field(default_factory=dict)  # Checked by the destination's kind.
    rate: str = ""  # Like "10/s". Empty for no limit.
    concurrency: int = DEFAULT_CONCURRENCY

    @property
    def spacing(self) -> timedelta:
        """The least time between two requests."""
        return _spacing(self.rate) if self.rate else timedelta()

    @cached_property
    def digest(self) -> str:
        """Of what decides whether it can be reached."""
        return digest([self.kind, repr(self.options)])


@dataclass(frozen=True)
class Probe:
    destination: str
    read: JsonObject  # Checked by the destination's kind.


@dataclass(frozen=True)
class Orchestrator:
    destination: str
    read: JsonObject
    statuses: Mapping[str, str]
    reread_after: timedelta = timedelta(seconds=30)


@dataclass(frozen=True)
class WorkflowPolicy:
    versions: list[str] | None = None
    permissions: list[str] | None = None
    state_schemas: list[str] | None = None
    objective: str | None = None
    checkpoint_ttl: timedelta | None = None
    retired: bool = False
    approval_ttl: timedelta = timedelta(hours=1)
    approval_wait: timedelta = timedelta(hours=1)
    grant_ttl: timedelta = timedelta(hours=1)
    trust_reported_approvals: bool = False
    stale_after: timedelta = timedelta(seconds=240)
    startup_grace: timedelta = timedelta(seconds=120)
    action_timeout: timedelta = timedelta(minutes=10)
    observation_max_age: timedelta = timedelta(minutes=15)
    overdue_after: timedelta | None = None
    retain_for: timedelta | None = None
    second_person: bool = True
    resume: str = "manual"
    secret_patterns: list[re.Pattern[str]] = field(default_factory=list)
    tools: Mapping[str, Tool] = field(default_factory=dict)
    probes: Mapping[str, Probe] = field(default_factory=dict)
    orchestrator: Orchestrator | None = None

    def probe(self, name: str) -> tuple[Probe, str] | None:
        """The probe of a fact, and what its * stands for. The name itself wins, and then the longest pattern."""
        if name in self.probes and "*" not in name:
            return self.probes[name], ""
        for pattern in sorted(self.probes, key=len, reverse=True):
            before, star, after = pattern.partition("*")
            if star and len(name) >= len(pattern) and name.startswith(before) and name.endswith(after):
                return self.probes[pattern], name[len(before) : len(name) - len(after)]
        return None

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or (_UNLISTED if self.tools else _ANY)

    def allows_version(self, version: str) -> bool:
        return any(version == listed or fnmatchcase(version, listed) for listed in self.versions or ())


_ANY, _UNLISTED = Tool(), Tool(disabled=True)


@dataclass(frozen=True)
class Policy:
    workflows: Mapping[str, WorkflowPolicy] = field(default_factory=dict)
    destinations: Mapping[str, Destination] = field(default_factory=dict)
    default: WorkflowPolicy = field(default_factory=WorkflowPolicy)

    def workflow(self, name: str) -> WorkflowPolicy:
        return self.workflows.get(name, self.default)

    def destination_of(self, workflow: str, tool: str) -> Destination | None:
        return self.destinations.get(self.workflow(workflow).tool(tool).destination or "")


def _pattern(value: Json) -> re.Pattern[str]:
    try:
        return re.compile(f.exact_name(value))
    except re.error as error:
        raise BadInput(f"is not a regular expression: {error}") from None


def _spacing(rate: str) -> timedelta:
    if not (given := re.fullmatch(r"([1-9][0-9]{0,8}) ?/ ?([smh])", rate)):
        raise BadInput('must be requests per second, minute or hour, written like "10/s", "600/m" or "5000/h"')
    return parse_duration(f"1{given[2]}") / int(given[1])


def _rate(value: Json) -> str:
    if _spacing(rate := f.name(value)) > WIDEST_SPACING:
        raise BadInput(f"must allow a request at least every {WIDEST_SPACING.seconds}s")
    return rate


def _concurrency(value: Json) -> int:
    if (number := f.position(value)) > MAX_CONCURRENCY:
        raise BadInput(f"must be at most {MAX_CONCURRENCY}")
    return number


def _probes(value: Json) -> dict[str, Probe]:
    tables = f.mapping_of(f.shaped({"destination": f.name}))(value)
    if crowded := [name for name in tables if name.count("*") > 1]:
        raise BadInput(f"`{crowded[0]}`: a name may hold only one *")
    return {name: Probe(table.pop("destination"), table) for name, table in tables.items()}


def _orchestrator(value: Json) -> Orchestrator:
    given = f.shaped(_ORCHESTRATOR, closed=True)(value)
    preset = ORCHESTRATOR_PRESETS.get(given.pop("preset", ""), {})
    table = preset | given | {"statuses": preset.get("statuses", {}) | given.get("statuses", {})}
    if lacking := [key for key in ("path", "value", "statuses") if not table.get(key)]:
        raise BadInput(f"`{lacking[0]}` is missing; give it, or a `preset`")
    if table.get("reread_after") == timedelta():
        raise BadInput("`reread_after`: must be more than 0s")
    return Orchestrator(read={key: table.pop(key) for key in ("path", "value")}, **table)


_ORCHESTRATOR: f.Shape = {
    "destination": f.name,
    "preset?": f.one_of(*ORCHESTRATOR_PRESETS),
    "path?": f.name,
    "value?": f.name,
    "statuses?": f.mapping_of(f.one_of("running", "waiting", "stopped", "completed", "cancelled")),
    "reread_after?": parse_duration,
}
_DESTINATION: f.Shape = {"kind": f.name, "settle?": parse_duration, "rate?": _rate, "concurrency?": _concurrency}
_TOOL: f.Shape = {
    "permission?": f.name,
    "destination?": f.name,
    "approval?": f.boolean,
    "read_only?": f.boolean,
    "repeatable?": f.boolean,
    "disabled?": f.boolean,
    "lookup?": f.table,
    "title?": parse_title,
}
_WORKFLOW: f.Shape = {
    "versions?": f.names,
    "permissions?": f.names,
    "state_schemas?": f.names,
    "objective?": f.text,
    "checkpoint_ttl?": parse_duration,
    "retired?": f.boolean,
    "approval_ttl?": parse_duration,
    "approval_wait?": parse_duration,
    "grant_ttl?": parse_duration,
    "trust_reported_approvals?": f.boolean,
    "stale_after?": parse_duration,
    "startup_grace?": parse_duration,
    "action_timeout?": parse_duration,
    "observation_max_age?": parse_duration,
    "overdue_after?": parse_duration,
    "retain_for?": parse_duration,
    "second_person?": f.boolean,
    "resume?": f.one_of("manual", "after_approval", "when_ready"),
    "secret_patterns?": f.list_of(_pattern),
    "probes?": _probes,
    "orchestrator?": _orchestrator,
    "tools?": f.mapping_of(lambda value: Tool(**f.shaped(_TOOL, closed=True)(value))),
}
_DOCUMENT: f.Shape = {
    "workflows?": f.mapping_of(f.shaped(_WORKFLOW, closed=True)),
    "destinations?": f.mapping_of(f.shaped(_DESTINATION)),
}


def parse_policy(document: JsonObject, *, second_person: bool = True) -> Policy:
    """Policy from a parsed TOML document. `second_person` is the default for workflows that do not set it."""
    tables = f.shaped(_DOCUMENT, closed=True)(document)
    workflows = {}
    for name, given in tables.get("workflows", {}).items():
        defaults = {"second_person": second_person}
        if "approval_ttl" in given:
            defaults["approval_wait"] = given["approval_ttl"]
        workflows[f.within("a workflow's name", f.name, name)] = WorkflowPolicy(**(defaults | given))
    destinations = {}
    for name, given in tables.get("destinations", {}).items():
        common = {key: given.pop(key) for key in ("kind", "settle", "rate", "concurrency") if key in given}
        destinations[name] = Destination(name, options=given, **common)
    return Policy(workflows, destinations, WorkflowPolicy(second_person=second_person))
