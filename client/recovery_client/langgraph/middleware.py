"""Sends an agent's tool calls through permits."""

import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command
from pydantic import BaseModel, ValidationError

from recovery_client.agent_loops.calls import Keys, Notice, call_of, doubt_stops, not_made, tool_for
from recovery_client.calls import Call, Tool
from recovery_client.console import Console
from recovery_client.context import current_run
from recovery_client.errors import NotPermitted
from recovery_client.langgraph import outcomes
from recovery_client.results import did_nothing
from recovery_client.values import describe

Reply = ToolMessage | Command[Any]


class ErrorReply(Exception):
    """LangChain caught the tool's exception and left a message, which does not prove that nothing happened."""

    def __init__(self, reply: Reply, message: ToolMessage) -> None:
        super().__init__(message.text)
        self.reply = reply


class RecoveryMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, console: Console, keys: Keys, pass_through: Collection[str]) -> None:
        super().__init__()
        self.pass_through = frozenset(pass_through)
        self._console, self._keys = console, dict(keys)

    def tool(self, name: str) -> Tool:
        return tool_for(name, self._keys, self._console.tool_named(name))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        run = current_run()
        if not request.tool or request.tool.name in self.pass_through:
            return handler(request)
        call = _invalid(request.tool, request.tool_call) or self._call(request.tool_call)
        if isinstance(call, Notice):
            return _error(request.tool_call, call)

        def perform() -> Reply:
            run.usage(tool_calls=1)
            with doubt_stops(run, call):
                return _succeeded(handler(request), request.tool_call)

        try:
            return run.call(call, perform)
        except Exception as error:
            return _told(error, call, request.tool_call)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        run = current_run()
        if not request.tool or request.tool.name in self.pass_through:
            return await handler(request)
        call = _invalid(request.tool, request.tool_call) or self._call(request.tool_call)
        if isinstance(call, Notice):
            return _error(request.tool_call, call)

        async def perform() -> Reply:
            run.usage(tool_calls=1)
            with doubt_stops(run, call):
                return _succeeded(await handler(request), request.tool_call)

        try:
            return await run.acall(call, perform)
        except Exception as error:
            return _told(error, call, request.tool_call)

    def _call(self, request: ToolCall) -> Call | Notice:
        return call_of(_for_replies(self.tool(request["name"]), request), request["args"], request["id"])


def _for_replies(tool: Tool, request: ToolCall) -> Tool:
    """The application's hooks deal in what its function returns, and the middleware in messages."""

    def reading(hook: Callable[[Any], object] | None) -> Callable[[Any], object] | None:
        return (lambda reply: hook(outcomes.returned_by_tool(reply, request))) if hook else None

    def replying(hook: Callable[[Any], object] | None) -> Callable[[Any], Reply]:
        return lambda kept: outcomes.restore_reply(hook(kept) if hook else kept, request)

    return replace(
        tool,
        receipt=reading(tool.receipt),
        store=reading(tool.store) or (lambda reply: outcomes.keep_reply(reply, request)),
        restore=replying(tool.restore),
        from_receipt=replying(tool.from_receipt or _done_earlier),
    )


def _done_earlier(receipt: object) -> str:
    return f"This call succeeded and must not be made again. Its receipt: {json.dumps(receipt, ensure_ascii=False)}"


def _invalid(tool: BaseTool, request: ToolCall) -> Notice | None:
    """Checked here, since LangChain words a ValidationError from deep inside a tool just like one of its arguments."""
    schema = tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return None
    try:
        schema.model_validate(request["args"])
    except ValidationError as error:
        injected = {(name,) for name in schema.model_fields.keys() - tool.args.keys()}
        faults = [each for each in error.errors() if each["loc"][:1] not in injected]
        if told := "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in faults):
            return not_made(f"its arguments are not valid. {told}")
    return None


def _succeeded(reply: Reply, request: ToolCall) -> Reply:
    if (message := outcomes.own_message(reply, request)) and message.status == "error":
        raise ErrorReply(reply, message)
    return reply


def _told(error: Exception, call: Call, request: ToolCall) -> Reply:
    """What the model reads. Only a read-only tool gets here with an error that leaves any doubt."""
    if isinstance(error, ErrorReply):
        return error.reply
    if isinstance(error, NotPermitted):
        return _error(request, not_made(f"{error.reason} ({error.code}). Do not ask for it again."))
    if did_nothing(call, error):
        return _error(request, f"This call had no effect. {describe(error)}")
    raise error


def _error(request: ToolCall, text: str) -> ToolMessage:
    return outcomes.tool_message(request, str(text), status="error")
