"""The Responses API's items, which both a state and a session are made of."""

import re
from collections.abc import Iterable

from recovery.domain.snapshots import Shown
from recovery.domain.values import Json, JsonObject
from recovery.readers.agent_decisions import WITHHELD_TEXT
from recovery.readers.saved_json import content_hash, parsed, parsed_arguments, table, tables, text

# The tool's name where the item has none, and the field with its arguments.
_CALLS = {
    "function_call": ("", "arguments"),
    "custom_tool_call": ("", "input"),
    "mcp_approval_request": ("", "arguments"),
    "mcp_call": ("", "arguments"),
    "shell_call": ("shell", "action"),
    "local_shell_call": ("local_shell", "action"),
    "apply_patch_call": ("apply_patch", "operation"),
    "computer_call": ("computer", "action"),
}
_REJECTION = "Tool execution was not approved."
_BAD_ARGUMENTS = "An error occurred while parsing tool arguments."
_TOOL_ERROR = re.compile(r"An error occurred while running the tool\.|Tool '.*' timed out after [\d.e+-]+ seconds\.\Z")
_COMMAND_TIMEOUT = re.compile(r"^Command timed out after [\d.]+ seconds\.\Z", re.MULTILINE)


def unwrapped(item: JsonObject) -> JsonObject:
    """A hosted call can come wrapped, with its real item under `provider_data`."""
    inner = table(item.get("provider_data"))
    return item | inner if kind(item) == "hosted_tool_call" and kind(inner) in _CALLS else item


def kind(item: JsonObject) -> str:
    return text(item.get("type"))


def call_id(item: JsonObject) -> str:
    """The call that the item is, or answers. A hosted MCP call goes by the id of its approval request."""
    if not (is_call(item) or is_result(item) or kind(item) == "mcp_approval_response"):
        return ""
    return text(item.get("approval_request_id")) or text(item.get("call_id")) or text(item.get("id"))


def is_call(item: JsonObject) -> bool:
    return kind(item) in _CALLS


def is_result(item: JsonObject) -> bool:
    if kind(item) == "mcp_call":
        return item.get("output") is not None or bool(item.get("error"))
    return kind(item).endswith("_output") and kind(item).removesuffix("_output") in _CALLS


def is_answer(item: JsonObject) -> bool:
    return item.get("role") == "assistant"


def tool_name(call: JsonObject) -> str:
    return _CALLS[kind(call)][0] or text(call.get("name")) or kind(call)


def arguments(call: JsonObject) -> Json:
    given = call.get(_CALLS[kind(call)][1], call.get("actions"))
    # Which of the API's unset fields are written out differs between releases, and between a state and its session.
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if value is not None}
    return parsed_arguments(given)


def identity(item: JsonObject) -> str:
    """The same for one item in a state and in a session. It gives away nothing of a message's text."""
    if found := call_id(item):
        return f"{kind(item)} {found}"
    content = item.get("content")
    words = content if isinstance(content, str) else "".join(text(part.get("text")) for part in tables(content))
    return content_hash([item.get("role") or kind(item), words])


def unique(found: Iterable[JsonObject]) -> list[JsonObject]:
    first: dict[str, JsonObject] = {}
    for item in found:
        first.setdefault(identity(item), item)
    return list(first.values())


def output_text(result: JsonObject) -> str:
    output = result.get("output")
    if isinstance(output, str):
        return text(output)
    parts = tables(output) or [table(output)]
    return "".join(text(part.get(name)) for part in parts for name in ("text", "stdout", "stderr"))


def value(result: JsonObject) -> Json:
    output = result.get("output")
    if kind(result) == "computer_call_output":
        return "screenshot taken"
    parts = tables(output)
    return parsed(output_text(result) if len(parts) == 1 and _is_only_text(parts[0]) else output)


def _is_only_text(part: JsonObject) -> bool:
    succeeded = table(part.get("outcome")).get("exit_code") == 0 and not part.get("stderr")
    return "text" in part or (succeeded and bool(part.get("stdout")))


def reading(result: JsonObject) -> tuple[Shown, str]:
    """What a result proves, and its error. The SDK writes errors and refusals in the same way as a success."""
    words = output_text(result)
    words = text(table(parsed(words)).get("error")) or words  # Wrapped so when a program made the call.
    if words == _REJECTION:
        return Shown.REJECTED, ""
    if words.startswith(WITHHELD_TEXT):
        return Shown.WITHHELD, ""
    if words.startswith(_BAD_ARGUMENTS):
        return Shown.FAILED, words
    if _TOOL_ERROR.match(words) or _COMMAND_TIMEOUT.search(words):
        return Shown.UNKNOWN, words
    if any(table(part.get("outcome")).get("type") == "timeout" for part in tables(result.get("output"))):
        return Shown.UNKNOWN, "The command timed out."
    if result.get("error") or result.get("status") in ("failed", "incomplete"):
        return Shown.UNKNOWN, text(result.get("error")) or words or "The call reported a failure."
    return Shown.COMPLETED, ""
