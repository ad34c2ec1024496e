"""What is kept of a tool's reply or a node's update, and how it is handed back."""

import json
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.types import Command

from recovery_client.errors import UsageError
from recovery_client.values import Json, to_json

_KIND = "langgraph_type"


def keep_value(value: object) -> Json:
    """Only what comes back from JSON as it was. That leaves out messages, which may hold the conversation."""
    if isinstance(value, Command):
        fields = {"update": value.update, "goto": value.goto or [], "graph": value.graph}
        return {_KIND: "command", **keep_value(fields)}
    if (kept := to_json(value)) != value:
        raise UsageError("it is not plain JSON; give `store` and `restore`, or `from_receipt`")
    return kept


def restore_value(kept: Json) -> Any:
    if _kind(kept) == "command":
        return Command(update=kept["update"], goto=kept["goto"], graph=kept["graph"])
    return kept


def own_message(reply: object, request: ToolCall) -> ToolMessage | None:
    """The answer to this call, wherever in the tool's reply it is."""
    if isinstance(reply, ToolMessage):
        return reply if reply.tool_call_id == request["id"] else None
    if isinstance(reply, Command):
        reply = reply.update.get("messages") if isinstance(reply.update, dict) else reply.update
    parts = reply if isinstance(reply, list) else []
    return next(filter(None, (own_message(part, request) for part in parts)), None)


def returned_by_tool(reply: object, request: ToolCall) -> Json:
    """LangChain has turned the tool's value into text by now."""
    message = own_message(reply, request)
    if not message or not isinstance(message.content, str):
        return message.content if message else None
    try:
        value = json.loads(message.content)
    except ValueError:
        return message.content
    return value if isinstance(value, dict | list) and _as_text(value) == message.content else message.content


def keep_reply(reply: object, request: ToolCall) -> Json:
    message = own_message(reply, request)
    if reply is message and message and isinstance(message.content, str) and message.artifact is None:
        return returned_by_tool(reply, request)
    kept = {_KIND: "reply", "content": message.content if message else "", "artifact": message and message.artifact}
    if isinstance(reply, Command) and isinstance(reply.update, dict) and reply.update.get("messages") == [message]:
        update = {name: value for name, value in reply.update.items() if name != "messages"}
        command = keep_value(Command(update=update, goto=reply.goto, graph=reply.graph))
        kept |= {"command": command, "call_id": request["id"]}
    return keep_value(kept)


def restore_reply(kept: Json, request: ToolCall) -> ToolMessage | Command[Any]:
    if _kind(kept) != "reply":
        return tool_message(request, _as_text(kept))
    message = tool_message(request, kept["content"], artifact=kept["artifact"])
    if kept.get("call_id") != request["id"]:  # The call that was made has already had its say in the state.
        return message
    command = kept["command"]
    return Command(update=command["update"] | {"messages": [message]}, goto=command["goto"], graph=command["graph"])


def tool_message(request: ToolCall, content: Any, **fields: Any) -> ToolMessage:
    return ToolMessage(content, tool_call_id=request["id"], name=request["name"], **fields)


def _kind(kept: Json) -> Json:
    return kept.get(_KIND) if isinstance(kept, dict) else None


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
