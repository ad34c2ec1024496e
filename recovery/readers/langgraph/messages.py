"""Tool calls and their results, as LangChain's messages hold them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec

from recovery.domain.snapshots import Shown
from recovery.domain.values import Json, JsonObject, as_text, digest
from recovery.readers.langgraph.decoding import as_json, fields, items, text

_MODEL = ("ai", "assistant", "AIMessageChunk")
_PERSON = ("human", "user")
_NEVER_RAN = re.compile(r"Error invoking tool|Error: \S+ is not a valid tool, try one of \[")
_EDIT_NOTICE = "Executed instead: "
_AFTER_EDIT_NOTICE = "\n\nTool response:"


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json

    @property
    def request(self) -> str:
        """Equal for two calls that ask for the same thing."""
        return digest([self.name, self.arguments])

    def edited(self, action: Json) -> "ToolCall":
        """The call after a reviewer's `{name, args}`, if there is one."""
        if "args" not in fields(action):
            return self
        return replace(self, name=text(action.get("name")) or self.name, arguments=as_json(action["args"]))


def messages_in(value: Json) -> list[JsonObject]:
    """The messages in a channel's value or in one write to it."""
    if isinstance(value, dict):  # It may be wrapped in an Overwrite.
        value = value.get("__overwrite__") or (value["value"] if value.keys() - {"type"} == {"value"} else [value])
    return [one for one in items(value) if isinstance(one, dict) and (answers(one) or _role(one) in _MODEL + _PERSON)]


def answers(message: JsonObject) -> str:
    """The id of the call that this message is the result of, or nothing."""
    return text(message.get("tool_call_id")) if "content" in message else ""


def calls_in(message: JsonObject) -> Iterator[ToolCall]:
    for call in items(message.get("tool_calls")):
        if found := _tool_call(fields(call)):
            yield found


def calls_sent(argument: Json) -> list[ToolCall]:
    """The calls that a Send hands to a tool node."""
    candidates = map(fields, items(argument) or [fields(argument).get("tool_call", argument)])
    return [call for one in candidates if one.get("type") == "tool_call" and (call := _tool_call(one))]


def still_open(before: dict[str, ToolCall], messages: Iterable[JsonObject]) -> dict[str, ToolCall]:
    """The calls of the model's latest turn that have no result after these messages, by id."""
    answered = set()
    for message in reversed(list(messages)):
        if call_id := answers(message):
            answered.add(call_id)
        else:
            before = {call.id: call for call in calls_in(message)}
            break
    return {call_id: call for call_id, call in before.items() if call_id not in answered}


def content_of(message: JsonObject) -> str:
    return as_text(as_json(message.get("content")))


def shown_by(message: JsonObject) -> Shown:
    """What a tool message proves. An error does not prove that nothing happened, unless the tool was never entered."""
    decision = fields(fields(message.get("additional_kwargs")).get("lc_data")).get("decision")
    content = content_of(message)
    if decision in ("reject", "respond"):
        return Shown.REJECTED
    if message.get("status") == "error":
        return Shown.FAILED if _NEVER_RAN.match(content) else Shown.UNKNOWN
    caught = content.startswith("Error: ") and content.endswith("Please fix your mistakes.")  # Early 0.2: no status.
    return Shown.UNKNOWN if caught else Shown.COMPLETED


def result_of(message: JsonObject, *, edited: bool) -> Json:
    """What the tool returned, without the notice that the approval middleware puts before an edited call's result."""
    content: Json = message.get("content")
    if edited and isinstance(content, str) and _EDIT_NOTICE in content:
        content = content.partition(_AFTER_EDIT_NOTICE)[2].removeprefix("\n")
    elif edited and items(content) and _EDIT_NOTICE in as_text(as_json(content[0])):
        content = content[1:]
    return _parsed(content)


def _role(message: JsonObject) -> Json:
    return message.get("type") or message.get("role")


def _tool_call(call: JsonObject) -> ToolCall | None:
    if function := fields(call.get("function")):  # OpenAI's own form, which input may be written in.
        name, arguments = function.get("name"), _parsed(function.get("arguments"))
    else:
        name, arguments = call.get("name"), as_json(call.get("args", {}))
    return ToolCall(text(call["id"]), text(name), arguments) if text(call.get("id")) and text(name) else None


def _parsed(content: Json) -> Json:
    try:
        return as_json(msgspec.json.decode(content) if isinstance(content, str) else content)
    except (ValueError, RecursionError):
        return as_json(content)
