"""Policy: what each workflow may do today, and where its effects can be looked up."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from fnmatch import fnmatchcase

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_duration
from recovery.domain.values import Json, JsonObject

DEFAULT_SETTLE = timedelta(minutes=5)


@dataclass(frozen=True)
class Tool:
    permission: str | None = None
    destination: str | None = None
    approval: bool = False
    read_only: bool = False
    repeatable: bool = False
    disabled: bool = False
    lookup: JsonObject | None = None  # Checked by the destination's kind.

    @property
    def may_repeat(self) -> bool:
        return self.repeatable or self.read_only


@dataclass(frozen=True)
class Destination:
    name: str
    kind: str
    settle: timedelta = DEFAULT_SETTLE
    options: JsonObject = field(default_factory=dict)  # Checked by the destination's kind.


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
    second_person: bool = True
    resume: str = "manual"
    secret_patterns: list[re.Pattern[str]] = field(default_factory=list)
    tools: Mapping[str, Tool] = field(default_factory=dict)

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


_TOOL: f.Shape = {
    "permission?": f.name,
    "destination?": f.name,
    "approval?": f.boolean,
    "read_only?": f.boolean,
    "repeatable?": f.boolean,
    "disabled?": f.boolean,
    "lookup?": f.table,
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
    "second_person?": f.boolean,
    "resume?": f.one_of("manual", "after_approval", "when_ready"),
    "secret_patterns?": f.list_of(_pattern),
    "tools?": f.mapping_of(lambda value: Tool(**f.shaped(_TOOL, closed=True)(value))),
}
_DOCUMENT: f.Shape = {
    "workflows?": f.mapping_of(f.shaped(_WORKFLOW, closed=True)),
    "destinations?": f.mapping_of(f.shaped({"kind": f.name, "settle?": parse_duration})),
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
    destinations = {
        name: Destination(name, given.pop("kind"), given.pop("settle", DEFAULT_SETTLE), given)
        for name, given in tables.get("destinations", {}).items()
    }
    return Policy(workflows, destinations, WorkflowPolicy(second_person=second_person))
