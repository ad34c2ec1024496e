"""Answers a state's interruptions: the guards' own at once, and the application's as its approvers decide."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agents import RunResult, RunState, ToolApprovalItem

from recovery_client.agent_loops.calls import (
    Keys,
    Notice,
    ask_approvers,
    aspend_approval,
    make_call,
    not_made,
    tool_for,
)
from recovery_client.calls import Call
from recovery_client.openai_agents.tools import call_from_text, guard_of, is_agent
from recovery_client.runs import Run
from recovery_client.values import Json, to_json

Leg = Callable[[], Awaitable[RunResult]]


@dataclass(frozen=True)
class Pause:
    item: ToolApprovalItem
    call: Call
    tool: object  # None if the agent does not list it, as with a sandbox's or an MCP server's.


async def answer_and_run(run: Run, state: RunState[Any], keys: Keys, leg: Leg) -> RunResult:
    """`leg` runs the state up to its next pause, and saves it."""
    asked = [pause for item in state.get_interruptions() if (pause := await _sort(state, item, keys))]
    unguarded: list[Pause] = []
    for pause, denial in zip(asked, await ask_approvers(run, [each.call for each in asked]), strict=True):
        if denial or guard_of(pause.tool):
            _decide(state, pause.item, denial)
        elif is_agent(pause.tool):
            _decide(state, pause.item, await aspend_approval(run, pause.call))
        elif any(each.call.key == pause.call.key for each in unguarded):
            _decide(state, pause.item, not_made("it repeats another call of this batch"))
        else:
            unguarded.append(pause)
    return await _under_permits(run, state, unguarded, leg)


async def _sort(state: RunState[Any], item: ToolApprovalItem, keys: Keys) -> Pause | None:
    """Decides it now, unless that is for an approver."""
    name = item.qualified_name or item.name or "tool"
    tool = next((each for each in item.agent.tools if getattr(each, "qualified_name", None) == name), None)
    guard, arguments = guard_of(tool), _arguments(item)
    call = call_from_text(guard.tool if guard else tool_for(name, keys), arguments, item.call_id)
    if isinstance(call, Notice):
        _decide(state, item, call)
    elif guard and state._context and not await guard.wants_approval(state._context, arguments, item.call_id or ""):
        _decide(state, item, None)
    else:
        return Pause(item, call, tool)
    return None


def _arguments(item: ToolApprovalItem) -> str:
    raw = to_json(item.raw_item)
    if isinstance(raw.get("arguments"), str):
        return str(raw["arguments"])
    return json.dumps(_without_nulls({name: raw.get(name) for name in ("action", "operation", "operations", "input")}))


def _without_nulls(value: Json) -> Json:
    """A saved call lacks the unset fields that it had when it was made, and must still have the same key."""
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _decide(state: RunState[Any], item: ToolApprovalItem, refusal: Notice | None) -> None:
    if refusal:
        state.reject(item, rejection_message=str(refusal))
    else:
        state.approve(item)


async def _under_permits(run: Run, state: RunState[Any], pauses: Sequence[Pause], leg: Leg) -> RunResult:
    """No guard sees these tools run, so each one's attempt stays open until the state after it is saved."""
    if not pauses:
        return await leg()
    pause, results = pauses[0], []

    async def perform() -> dict[str, object]:
        state.approve(pause.item)
        results.append(await _under_permits(run, state, pauses[1:], leg))
        return {"ran": pause.call.call_id}

    answer = await make_call(run, pause.call, perform)
    if results:
        return results[0]
    done = Notice("This was already done and must not be repeated.")
    _decide(state, pause.item, answer if isinstance(answer, Notice) else done)
    return await _under_permits(run, state, pauses[1:], leg)
