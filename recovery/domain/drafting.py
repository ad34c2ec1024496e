"""A draft policy from what some runs did. It lists and counts; which tools only read is for a person to say."""

import glob
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.records import PLANS, Own, Record
from recovery.domain.values import JsonObject

_HEADER = """\
# A draft policy, listing what these runs used. Nothing in it is marked read-only: only you know which tools are.
#
# 1. Under each tool that changes nothing outside the agent, remove the # before `read_only = true`.
#    If in doubt, leave it. An interrupted read-only call is run again without asking, and its result is not stored.
# 2. Remove the versions that must not be resumed.
# 3. Add any tool or step that these runs did not use. A workflow that lists tools may use no others.
# 4. Try it with `recovery-console check PATH --policy FILE`. Load it with `recovery-console policy apply FILE`,
#    which replaces the whole policy of each workflow that is named here."""


@dataclass
class _Call:
    tool: str = ""
    arguments: str = ""
    sent: bool = False
    gated: bool = False
    plain_step: bool = False


@dataclass
class _Use:
    calls: int = 0
    runs: int = 0
    repeating_runs: int = 0
    gated: int = 0
    plain_step: bool = False


@dataclass
class _Workflow:
    runs: int = 0
    versions: Counter[str] = field(default_factory=Counter)
    schemas: set[str] = field(default_factory=set)
    permissions: set[str] = field(default_factory=set)
    tools: dict[str, _Use] = field(default_factory=lambda: defaultdict(_Use))


def draft_policy(runs: Iterable[Iterable[Record]], governed: Container[str] = ()) -> str:
    """TOML, from each run's records. A workflow that is `governed` already is only described, in comments."""
    workflows: dict[str, _Workflow] = defaultdict(_Workflow)
    for records in runs:
        _count_run(records, workflows)
    lines = [_HEADER]
    for name, seen in sorted(workflows.items()):
        table = list(_workflow_lines(name, seen))
        if name in governed:
            note = "# This workflow has a policy already, which this table would replace. Copy what that one lacks."
            table = [note, *(f"# {line}".rstrip() for line in table)]
        lines += ["", "", *table]
    return "\n".join(lines) + "\n"


def _count_run(records: Iterable[Record], workflows: dict[str, _Workflow]) -> None:
    calls: dict[str, _Call] = defaultdict(_Call)
    versions, seen = set(), None
    for record in records:
        seen = workflows[record.workflow]
        if record.type in ("run.started", "run.resumed", "checkpoint", "environment.reported", Own.SNAPSHOT):
            versions.add(record.get("workflow_version"))
        if record.type == Own.SNAPSHOT:
            seen.schemas.add(record.get("schema", ""))
            calls |= {call["call_id"]: _shown_call(call) for call in record.get("calls", [])}
        elif record.type == "checkpoint":
            seen.schemas.add(record.get("state", {}).get("schema", ""))
            for holder in (record.body, *record.get("pending_steps", [])):
                seen.permissions.update(holder.get("permissions", []))
        elif record.type == "approval.requested":
            calls[record.action].gated = True
        elif record.type in PLANS:
            call = calls[record.action]
            call.tool, call.arguments = record.get("tool", call.tool), record.arguments_digest or call.arguments
            call.sent |= record.type == "action.dispatched"
    if seen:
        seen.runs += 1
        seen.versions.update(_names(versions))
        _count_calls(calls.values(), seen)


def _shown_call(call: JsonObject) -> _Call:
    sent = call["shown"] in ("completed", "outcome_unknown")
    gated = call.get("gated", False) or call["shown"] == "awaiting_approval"
    return _Call(call["tool"], call.get("arguments_digest", ""), sent, gated, call.get("plain_step", False))


def _count_calls(calls: Iterable[_Call], seen: _Workflow) -> None:
    by_tool = defaultdict(list)
    for call in calls:
        for tool in _names([call.tool]):
            by_tool[tool].append(call)
    for tool, each in by_tool.items():
        use = seen.tools[tool]
        sent = [call.arguments for call in each if call.sent and call.arguments and not call.plain_step]
        use.calls += len(each)
        use.runs += 1
        use.repeating_runs += len(set(sent)) < len(sent)
        use.gated += sum(call.gated for call in each)
        use.plain_step |= any(call.plain_step for call in each)


def _names(given: Iterable[str | None]) -> Iterator[str]:
    """As policy would read them. A framework's files can hold a name that no policy may."""
    for each in given:
        try:
            yield f.name(each)
        except BadInput:
            continue


def _workflow_lines(name: str, seen: _Workflow) -> Iterator[str]:
    table = f"workflows.{_key(name)}"
    yield f"[{table}]  # {_counted(seen.runs, 'run')}"
    if seen.versions:
        yield "versions = ["
        for version, runs in sorted(seen.versions.items()):
            yield f"    {_quoted(glob.escape(version))},  # {_counted(runs, 'run')}"  # Policy reads it as a pattern.
        yield "]"
    else:
        yield from ("# No run names its version. Once they do, list those that may be resumed.", '# versions = ["1"]')
    if schemas := sorted(_names(seen.schemas)):
        yield f"# state_schemas = {_list(schemas)}"
    if seen.permissions:
        yield "# The runs claim these permissions. List those that the workflow should hold today."
        yield f"# permissions = {_list(sorted(seen.permissions))}"
    else:
        yield "permissions = []  # No run claims any."
    yield '# stale_after = "240s"  # A run that is silent for this long counts as stuck. Allow for its slowest step.'
    for tool, use in sorted(seen.tools.items(), key=lambda item: (-item[1].repeating_runs, item[0])):
        yield from ("", f"[{table}.tools.{_key(tool)}]  # {_counted(use.calls, 'call')} in {_counted(use.runs, 'run')}")
        yield from _tool_lines(use)


def _tool_lines(use: _Use) -> Iterator[str]:
    if use.plain_step:
        yield "# A step of the graph. The files do not show what it does."
    if use.repeating_runs:
        yield f"# Called again with the same arguments in {_counted(use.repeating_runs, 'run')}. Each is queued as a"
        yield "# possible duplicate, unless the tool is read-only, or has an effect that is meant to be repeated."
    yield "# read_only = true"
    if use.repeating_runs:
        yield "# repeatable = true"
    if use.gated:
        yield f"# approval = true  # {use.gated:,} of its calls asked for one. With this, the others are flagged."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _list(names: list[str]) -> str:
    return f"[{', '.join(map(_quoted, names))}]"


def _key(name: str) -> str:
    return name if name.isascii() and name.replace("_", "a").replace("-", "a").isalnum() else _quoted(name)


def _quoted(text: str) -> str:
    """A TOML string on one line, with nothing in it that a terminal would obey or hide."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in escaped) + '"'
