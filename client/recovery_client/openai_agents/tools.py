"""Puts a guard in front of every function tool of an agent, and of the agents that it can reach."""

import copy
import json
from collections.abc import Collection, Iterator
from typing import Any

import agents
from agents import Agent, FunctionTool, Handoff, ModelBehaviorError, RunContextWrapper
from agents.tool import _FailureHandlingFunctionToolInvoker
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from recovery_client.agent_loops.calls import Keys, Notice, call_of, make_call, not_made, refusing, tool_for
from recovery_client.calls import Call, Tool
from recovery_client.context import current_run
from recovery_client.errors import UsageError
from recovery_client.tools import tool_of

# These run at the model's provider and change nothing outside it.
_HARMLESS = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.ImageGenerationTool,
    agents.ToolSearchTool,
    agents.WebSearchTool,
)
_GUARD = "_recovery_guard"


class Guard:
    def __init__(self, original: FunctionTool, keys: Keys) -> None:
        self.original = original
        described = tool_for(original.qualified_name, keys, tool_of(getattr(original, "__wrapped__", None)))
        self.tool = refusing(described, self._is_invalid_input)
        invoker = original.on_invoke_tool
        self._handler = invoker if isinstance(invoker, _FailureHandlingFunctionToolInvoker) else None
        # The SDK's wrapper turns exceptions into text, which would pass for a receipt. So the guard goes inside it.
        self.perform = self._handler._invoke_tool_impl if self._handler else invoker

    def guarded(self) -> FunctionTool:
        tool = copy.copy(self.original)
        tool.on_invoke_tool = self._invoke
        if self._handler:
            report = self._handler._on_handled_error
            tool.on_invoke_tool = _FailureHandlingFunctionToolInvoker(self._invoke, report, function_tool=tool)
        # A pause is the only moment at which the SDK gives a state that it can resume.
        tool.needs_approval = True
        setattr(tool, _GUARD, self)
        return tool

    async def wants_approval(self, context: RunContextWrapper[Any], arguments: str, call_id: str) -> bool:
        found = await evaluate_function_tool_approval(self.original, context, arguments, call_id)
        return found.outcome != "invoke"

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        run, call = current_run(), call_from_text(self.tool, arguments, context.tool_call_id)
        if isinstance(call, Call):
            result = await make_call(run, call, lambda: self.perform(context, arguments))
        else:
            result = call
        if isinstance(result, Notice) and self.original.output_json_schema:
            raise ModelBehaviorError(result)  # Text would break the schema, so the tool's failure handling words it.
        return str(result) if isinstance(result, Notice) else result

    def _is_invalid_input(self, error: Exception) -> bool:
        words = str(error).partition(":")[0]
        return isinstance(error, ModelBehaviorError) and words == f"Invalid JSON input for tool {self.original.name}"


def call_from_text(tool: Tool, arguments: str | None, call_id: str | None) -> Call | Notice:
    try:
        given = json.loads(arguments or "{}")
    except (ValueError, RecursionError) as error:
        return not_made(error)
    return call_of(tool, given, call_id) if isinstance(given, dict) else not_made("its arguments are not a JSON object")


def guard_of(tool: object) -> Guard | None:
    return getattr(tool, _GUARD, None)


def is_agent(tool: object) -> bool:
    return isinstance(tool, FunctionTool) and tool._is_agent_tool


def protect(start: Agent[Any], keys: Keys, unprotected: Collection[str]) -> dict[str, Guard]:
    """Changes the agents in place, since handoffs and agent tools hold on to them. Returns the guards by tool name."""
    found = _reachable(start)
    if beyond := sorted({name for agent in found for name in _beyond_reach(agent)}.difference(unprotected)):
        raise UsageError(
            f"{', '.join(beyond)} cannot be sent through permits; use function tools, or name each in `unprotected`"
        )
    names = {getattr(tool, "qualified_name", tool.name) for agent in found for tool in agent.tools}
    if unknown := sorted(keys.keys() - names):
        raise UsageError(f"`keys` names {', '.join(unknown)}, which is no tool of these agents")
    for agent in found:
        agent.tools = [_protected(tool, keys, unprotected) for tool in agent.tools]
    return {guard.tool.name: guard for agent in found for tool in agent.tools if (guard := guard_of(tool))}


def _protected(tool: agents.Tool, keys: Keys, unprotected: Collection[str]) -> agents.Tool:
    tool = guard.original if (guard := guard_of(tool)) else tool
    if not isinstance(tool, FunctionTool) or is_agent(tool) or tool.qualified_name in unprotected:
        return tool
    return Guard(tool, keys).guarded()


def _reachable(start: Agent[Any]) -> list[Agent[Any]]:
    found = [start]
    for agent in found:
        nested = [tool._agent_instance for tool in agent.tools if isinstance(tool, FunctionTool)]
        for other in (*nested, *map(_target, agent.handoffs)):
            if isinstance(other, Agent) and not any(other is known for known in found):
                found.append(other)
    return found


def _target(handoff: Agent[Any] | Handoff[Any, Any]) -> object:
    if isinstance(handoff, Handoff):
        return handoff._agent_ref() if handoff._agent_ref else None
    return handoff


def _beyond_reach(agent: Agent[Any]) -> Iterator[str]:
    yield from (tool.name for tool in agent.tools if not isinstance(tool, (FunctionTool, *_HARMLESS)))
    yield from (server.name for server in agent.mcp_servers)
    yield from (each.tool_name for each in agent.handoffs if isinstance(each, Handoff) and not _target(each))
