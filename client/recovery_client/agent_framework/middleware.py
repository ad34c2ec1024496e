"""Sends an agent's tool calls through permits, and counts what its model uses."""

import json
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import agent_framework as af
from agent_framework._tools import _FunctionArgumentValidationError

from recovery_client.agent_loops.calls import Keys, Notice, call_of, make_call, refusing, tool_for
from recovery_client.calls import Call, Tool
from recovery_client.context import current_run
from recovery_client.tools import tool_of
from recovery_client.values import Json

Next = Callable[[], Awaitable[None]]

_CONTENTS = "agent_framework_contents"


class Permits(af.FunctionMiddleware):
    def __init__(self, keys: Keys, unprotected: Collection[str]) -> None:
        self._keys, self._unprotected = keys, unprotected

    def covers(self, function: af.FunctionTool) -> bool:
        """An agent that serves as a tool is no action itself: its own calls are."""
        return function.name not in self._unprotected and _nested_agent(function) is None

    def tool(self, function: af.FunctionTool) -> Tool:
        def is_invalid(error: Exception) -> bool:
            return isinstance(error, _FunctionArgumentValidationError) and f"'{function.name}'" in str(error)

        return refusing(tool_for(function.name, self._keys, tool_of(function.func)), is_invalid)

    async def process(self, context: af.FunctionInvocationContext, call_next: Next) -> None:
        if not self.covers(context.function):
            await call_next()
            return
        run, performed = current_run(), []
        call = call_of(self.tool(context.function), context.arguments, context.metadata.get("call_id"))

        async def perform() -> Any:
            await call_next()
            performed.append(True)
            return returned(context.result)

        result = await make_call(run, call, perform) if isinstance(call, Call) else call
        if not performed:
            context.result = _contents(result)


class Usage(af.ChatMiddleware):
    async def process(self, context: af.ChatContext, call_next: Next) -> None:
        run = current_run()
        run.check()

        def count(response: af.ChatResponse[Any]) -> None:
            used = response.usage_details or {}
            parts = (used.get("input_token_count") or 0) + (used.get("output_token_count") or 0)
            run.usage(turns=1, tokens=used.get("total_token_count") or parts)

        if context.stream:
            context.stream_result_hooks.append(count)
        await call_next()
        if isinstance(context.result, af.ChatResponse):
            count(context.result)


def as_prepared(function: af.FunctionTool, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """As the middleware will get them, so that an approval covers the very arguments of the permit."""
    try:
        return function._prepare_arguments(arguments)
    except _FunctionArgumentValidationError:
        return arguments


def returned(result: object) -> object:
    """The framework has turned the tool's value into contents by now."""
    if not (isinstance(result, list) and result and all(isinstance(each, af.Content) for each in result)):
        return result
    if len(result) > 1 or result[0].type != "text":
        return {_CONTENTS: [each.to_dict() for each in result]}
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(result[0].text), dict | list):
            return value
    return result[0].text


def _contents(kept: Json) -> list[af.Content]:
    if isinstance(kept, dict) and _CONTENTS in kept:
        return [af.Content.from_dict(each) for each in kept[_CONTENTS]]
    return af.FunctionTool.parse_result(str(kept) if isinstance(kept, Notice) else kept)


def agents_in(workflow: af.Workflow) -> list[Any]:
    """Those of its executors and sub-workflows, and those that serve them as tools."""
    found = list(_executors_agents(workflow))
    for agent in found:
        nested = filter(None, map(_nested_agent, tools_of(agent)))
        found += [each for each in nested if not any(each is known for known in found)]
    return found


def _executors_agents(workflow: af.Workflow) -> Iterator[Any]:
    for executor in workflow.executors.values():
        if isinstance(executor, af.AgentExecutor):
            yield executor.agent
        elif isinstance(executor, af.WorkflowExecutor):
            yield from _executors_agents(executor.workflow)


def tools_of(agent: object) -> list[af.FunctionTool]:
    tools = getattr(agent, "default_options", {}).get("tools") or []
    served = [function for server in getattr(agent, "mcp_tools", []) for function in server.functions]
    return [tool for tool in (*tools, *served) if isinstance(tool, af.FunctionTool)]


def _nested_agent(function: af.FunctionTool) -> Any:
    return getattr(function, "_wrapped_agent", None)
