"""Asking a destination, read-only, whether an action's effect is there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from recovery.destinations.base import Kind
from recovery.destinations.credentials import scrub
from recovery.destinations.errors import Unaskable, Unreadable
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Evidence, Finding, Question, judge
from recovery.domain.policy import Destination, Policy, Tool
from recovery.domain.values import did_you_mean

KINDS = {
    "http": "recovery.destinations.http:Http",
    "sql": "recovery.destinations.sql:Sql",
}


def check_policy(policy: Policy) -> None:
    """Raise BadInput for any destination or look-up that is written wrongly. Reads no credential, calls nobody."""
    kinds = {}
    for name, destination in policy.destinations.items():
        with _table(f"destinations.{name}"):
            kinds[name] = _kind(destination)
    for workflow_name, workflow in policy.workflows.items():
        for tool_name, tool in workflow.tools.items():
            if tool.lookup is None:
                continue
            with _table(f"workflows.{workflow_name}.tools.{tool_name}.lookup"):
                if tool.destination is None:
                    raise BadInput("the tool names no `destination` to ask")
                if tool.destination not in kinds:
                    hint = did_you_mean(tool.destination, kinds)
                    raise BadInput(f"there is no [destinations.{tool.destination}] table{hint}")
                kinds[tool.destination].plan(tool.lookup)


def can_look_up(destination: Destination | None, tool: Tool) -> bool:
    return destination is not None and destination.kind in KINDS and tool.lookup is not None


def look_up(destination: Destination, tool: Tool, question: Question, held: Callable[[str], bool]) -> Evidence:
    """Read the destination and judge what it shows. Never raises: whatever goes wrong is UNKNOWN."""
    secrets: list[str] = []
    try:
        kind = _kind(destination)
        plan = kind.plan(tool.lookup or {})
        if not plan.by_stamp(question) and not plan.business_fields:
            raise Unaskable("the action has no stamp, and policy names no business fields")
        secret = kind.credential.read()
        secrets = kind.forms_of(secret) if secret else []
        evidence = judge(question, kind.read(plan, question, secret), held)
    except Unaskable as error:
        evidence = Evidence(Finding.UNKNOWN, f"not asked: {error}", final=True)
    except Unreadable as error:
        evidence = Evidence(Finding.UNKNOWN, f"could not be read: {error}", error=True, retry_after=error.retry_after)
    except BadInput as error:
        evidence = Evidence(Finding.UNKNOWN, f"could not be read: {error}", error=True)
    except Exception as error:
        # Only the type: the text of an error that nobody foresaw may hold anything.
        evidence = Evidence(Finding.UNKNOWN, f"could not be read: unexpected {type(error).__name__}", error=True)
    return scrub(evidence, secrets)


def _kind(destination: Destination) -> Kind:
    module, _, name = KINDS[f.within("`kind`", f.one_of(*KINDS), destination.kind)].partition(":")
    kind: Kind = getattr(import_module(module), name)(destination)
    return kind


@contextmanager
def _table(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"[{name}]: {error.cause}") from None
