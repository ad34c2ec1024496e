"""What a chain of checkpoints shows of its agents' tool calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from recovery.domain.snapshots import Call, Shown
from recovery.domain.values import Json, JsonObject
from recovery.readers.agent_decisions import WITHHELD_TEXT
from recovery.readers.agent_framework.checkpoints import Checkpoint, is_framework_object
from recovery.readers.saved_json import parsed, parsed_arguments, table, tables, text

_REQUEST, _RESPONSE, _CALL, _RESULT = KINDS = (
    "function_approval_request",
    "function_approval_response",
    "function_call",
    "function_result",
)
# The framework writes these as results, with no `exception`.
_NOT_RESULTS = {
    "Error: Tool call invocation was rejected by user.": Shown.REJECTED,
    "Error: Tool call was cancelled.": Shown.REJECTED,
    "Error: Function invocation limit reached before": Shown.NOT_STARTED,
    "Error: Tool execution was aborted": Shown.UNKNOWN,
    WITHHELD_TEXT: Shown.WITHHELD,
}


@dataclass(eq=False)
class _Seen:
    """One occurrence of a call. Some models give the same call id to several."""

    name: str
    call: JsonObject
    executor: str
    first_in: str  # The checkpoint that first held it, which the calls of one turn share.
    gated: bool = False
    approved: bool | None = None
    result: JsonObject | None = None
    asked_at: datetime | None = None
    sent_at: datetime | None = None

    @property
    def turn(self) -> tuple[str, str]:
        return self.executor, self.first_in


def is_about_a_tool(event: JsonObject) -> bool:
    data = table(event.get("data"))
    return is_framework_object(data) and data.get("type") in (_REQUEST, _CALL)


class ToolCalls:
    """Every checkpoint is read: a session can keep its history elsewhere, and old releases drop approvals from it."""

    def __init__(self, chain: Sequence[Checkpoint]) -> None:
        self.seen: list[_Seen] = []
        self._by_occurrence: dict[tuple[str, str], _Seen] = {}
        self._by_call_id: dict[str, list[_Seen]] = {}
        self.pending: set[_Seen] = set()
        self.queued: set[_Seen] = set()
        for checkpoint in chain:
            self._reading = checkpoint.header.id
            self._read(checkpoint)

    def _read(self, checkpoint: Checkpoint) -> None:
        for executor, state in checkpoint.executors.items():
            self._note_all(state, executor)
        self.pending, self.queued = set(), set()
        for event in filter(is_about_a_tool, checkpoint.pending.values()):
            for seen in self._note_all(event["data"], text(event.get("_source_executor_id"))):
                seen.gated, seen.approved, seen.sent_at = True, None, None
                seen.asked_at = seen.asked_at or checkpoint.header.at
                self.pending.add(seen)
        for _, _, message in checkpoint.messages():
            event = table(message.get("original_request_info_event"))
            if is_about_a_tool(event):
                executor = text(event.get("_source_executor_id"))
                for seen in self._note_all([event["data"], message.get("data")], executor):
                    seen.gated, seen.sent_at = True, checkpoint.header.at
                    self.queued.add(seen)

    def _note_all(self, value: Json, executor: str) -> list[_Seen]:
        return [seen for content in _contents(value) if (seen := self._note(content, executor))]

    def _note(self, content: JsonObject, executor: str) -> _Seen | None:
        kind = content["type"]
        call = table(content.get("function_call")) if kind in (_REQUEST, _RESPONSE) else content
        call_id, occurrence = text(call.get("call_id")), text(call.get("id"))
        namesakes = self._by_call_id.get(call_id, [])
        seen = self._by_occurrence.get((call_id, occurrence))
        if not seen and namesakes and (not occurrence or kind == _RESULT):
            seen = namesakes[-1]
        if not seen and call_id and kind != _RESULT:
            seen = _Seen(f"{call_id}#{len(namesakes) + 1}" if namesakes else call_id, call, executor, self._reading)
            self.seen.append(seen)
            self._by_call_id.setdefault(call_id, []).append(seen)
            if occurrence:
                self._by_occurrence[call_id, occurrence] = seen
        if seen and kind == _RESULT:
            seen.result = content
        elif seen and kind == _RESPONSE:
            seen.approved = content.get("approved") is not False
        return seen

    def calls(self) -> list[Call]:
        waiting = {seen.turn for seen in self.pending}
        busy = {seen.turn for seen in self.queued}
        return [self._call(seen, seen.turn in waiting, seen.turn in busy) for seen in self.seen]

    def _call(self, seen: _Seen, batch_waits: bool, batch_is_queued: bool) -> Call:
        shown, error = self._shown(seen, batch_waits)
        # An answer that is only queued or held has not reached the agent, so a resume can still change it.
        is_open = seen in self.pending or seen in self.queued or (not seen.result and (batch_waits or batch_is_queued))
        handle: JsonObject = {"errored": True} if seen.result and shown is Shown.UNKNOWN else {}
        if is_open:
            handle = {"open": True, "kind": "tool", "executor": seen.executor, "gated": seen.gated}
        if handle:
            handle |= {"model_call_id": text(seen.call.get("call_id")), "occurrence": text(seen.call.get("id"))}
        return Call(
            seen.name,
            text(seen.call.get("name")) or "unnamed tool",
            shown,
            parsed_arguments(seen.call.get("arguments")),
            gated=seen.gated or seen.approved is not None,
            result=parsed(seen.result.get("result")) if seen.result and shown is Shown.COMPLETED else None,
            error=error,
            at=seen.sent_at if shown in (Shown.UNKNOWN, Shown.COMPLETED) else seen.asked_at,
            handle=handle,
        )

    def _shown(self, seen: _Seen, batch_waits: bool) -> tuple[Shown, str]:
        if seen in self.pending:
            return Shown.AWAITING_APPROVAL, ""
        if seen.approved is False:
            return Shown.REJECTED, ""
        if seen.result:
            return _reading(seen.result)
        if seen in self.queued or not batch_waits:
            return Shown.UNKNOWN, ""
        # The agent runs nothing of a batch until all of it is answered.
        return Shown.APPROVED if seen.approved else Shown.NOT_STARTED, ""


def _reading(result: JsonObject) -> tuple[Shown, str]:
    words = text(result.get("result"))
    if result.get("exception"):
        return Shown.UNKNOWN, words or "The tool raised an error."
    shown = next((shown for start, shown in _NOT_RESULTS.items() if words.startswith(start)), Shown.COMPLETED)
    return shown, words if shown is Shown.UNKNOWN else ""


def _contents(value: Json) -> Iterator[JsonObject]:
    """Calls, approvals and results, wherever a release keeps them. The session's full history comes first."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, list):
            stack += reversed(item)
        elif isinstance(item, dict) and item.get("type") in KINDS:
            yield item
        elif isinstance(item, dict):
            stack += (item[key] for key in reversed(item) if key != "agent_session")
            stack.append(item.get("agent_session"))


def standing_rules(checkpoint: Checkpoint) -> set[str]:
    """The tools that an agent's session approves without asking."""
    sessions = (table(state.get("agent_session")) for state in checkpoint.executors.values())
    parts = (table(part) for session in sessions for part in table(session.get("state")).values())
    return {text(rule.get("tool_name")) for part in parts for rule in tables(part.get("rules"))} - {""}
