"""What a chain of checkpoints shows of plain executors: their queued messages, and their requests for an answer."""

from collections.abc import Sequence

from msgspec.structs import replace

from recovery.domain.snapshots import Call, Shown
from recovery.domain.values import Json, JsonObject
from recovery.readers.agent_framework.checkpoints import INTERNAL, Checkpoint, is_framework_object
from recovery.readers.agent_framework.pickles import CLASS
from recovery.readers.agent_framework.tool_calls import is_about_a_tool
from recovery.readers.saved_json import content_hash, storable, table, text

_NAMED_RECEIVERS = 5


class Steps:
    def __init__(self, chain: Sequence[Checkpoint]) -> None:
        self.found: dict[str, Call] = {}
        self._open: dict[str, Call] = {}
        self._queued: dict[str, str] = {}  # Call ids, by each message's place and content.
        self._have_run: set[str] = set()
        previous = None
        for checkpoint in chain:
            self._read(checkpoint, previous)
            previous = checkpoint

    def calls(self) -> list[Call]:
        return list(self.found.values())

    def _read(self, checkpoint: Checkpoint, previous: Checkpoint | None) -> None:
        # Answers and decision files are saved with no superstep in between, so the messages are still the same ones.
        stood_still = previous is not None and previous.header.iteration == checkpoint.header.iteration
        earlier, self._queued = self._queued if stood_still else {}, {}
        was_open, self._open = self._open, {}
        for request_id, event in checkpoint.pending.items():
            if not is_about_a_tool(event):
                asked_at = self.found[request_id].at if request_id in self.found else checkpoint.header.at
                self._open[request_id] = replace(_request(request_id, event, Shown.AWAITING_APPROVAL), at=asked_at)
        self._have_run |= {source.removeprefix(INTERNAL) for source, _, _ in checkpoint.messages()}
        for source, index, message in checkpoint.messages():
            if call := self._message(checkpoint, source, index, message, earlier):
                self._open[call.call_id] = call
        for call_id, call in was_open.items():
            if call_id not in self._open:
                self.found[call_id] = _closed(call, checkpoint, dropped=bool(checkpoint.marks))
        self.found |= self._open

    def _message(
        self, checkpoint: Checkpoint, source: str, index: int, message: JsonObject, earlier: dict[str, str]
    ) -> Call | None:
        event = table(message.get("original_request_info_event"))
        if is_about_a_tool(event):
            return None
        if request_id := text(event.get("_request_id")):
            shown = Shown.REJECTED if message.get("data") is False else Shown.UNKNOWN
            return replace(_request(request_id, event, shown), at=checkpoint.header.at)
        same = content_hash([source, message])
        while same in self._queued:
            same += "+"
        call_id = self._queued[same] = earlier.get(same, f"{checkpoint.header.id}/{source}/{index}")
        tool = self.found[call_id].tool if call_id in self.found else self._receiver(checkpoint, source, message)
        handle = {"open": True, "kind": "message", "source": source, "index": index}
        arguments = _payload(message.get("data"))
        return Call(call_id, tool, Shown.UNKNOWN, arguments, plain_step=True, at=checkpoint.header.at, handle=handle)

    def _receiver(self, checkpoint: Checkpoint, source: str, message: JsonObject) -> str:
        """The files hold no edges. Unless the sender named one, it can be any executor, most likely one yet to run."""
        if target := text(message.get("target_id")):
            return target
        others = sorted(set(checkpoint.executors) - {source})
        likely = [executor for executor in others if executor not in self._have_run] or others
        return " or ".join(likely) if 0 < len(likely) <= _NAMED_RECEIVERS else f"after {source}"


def _request(request_id: str, event: JsonObject, shown: Shown) -> Call:
    executor = text(event.get("_source_executor_id")) or "unnamed executor"
    arguments = _payload(event.get("data"))
    handle = {"open": True, "kind": "request", "executor": executor}
    return Call(request_id, executor, shown, arguments, plain_step=not arguments, gated=True, handle=handle)


def _closed(call: Call, checkpoint: Checkpoint, *, dropped: bool) -> Call:
    """The next superstep's checkpoint proves that a receiver returned. One that a decision file wrote does not."""
    if call.shown is Shown.REJECTED or dropped:
        return replace(call, handle={})
    return replace(call, shown=Shown.COMPLETED, result={"checkpoint": checkpoint.header.id}, handle={})


def _payload(data: Json) -> Json:
    """An application's own fields. Bare text and the framework's messages are conversation, and are left out."""
    return storable(_fields(data)) if isinstance(data, dict) and not _is_conversation(data) else {}


def _fields(value: Json) -> Json:
    if isinstance(value, list):
        return [_fields(item) for item in value if not _is_conversation(item)]
    if isinstance(value, dict):
        return {key: _fields(item) for key, item in value.items() if key != CLASS and not _is_conversation(item)}
    return value


def _is_conversation(value: Json) -> bool:
    is_chat_message = "role" in table(value) and ("content" in value or "contents" in value)
    return is_chat_message or is_framework_object(value)
