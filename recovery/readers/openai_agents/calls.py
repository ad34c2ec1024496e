"""What a state and its session, taken together, show of each call."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from recovery.domain.snapshots import Call, Shown
from recovery.domain.values import JsonObject
from recovery.readers.agent_decisions import Marks
from recovery.readers.openai_agents import items
from recovery.readers.openai_agents.state import State
from recovery.readers.saved_json import tables


class Evidence:
    """`stored` is what the session holds, and `moved` says that it has gone past the state."""

    def __init__(self, state: State | None, stored: Sequence[JsonObject], *, moved: bool) -> None:
        self.state = state
        self.moved = moved
        self.states = list(state.with_nested()) if state else []
        self.stored = stored
        everything = [*stored, *(item for each in self.states for item in each.history)]
        self.results = {items.call_id(item): item for item in everything if items.is_result(item)}
        self.verdicts = {
            items.call_id(item): item.get("approve") is not False
            for item in everything
            if items.kind(item) == "mcp_approval_response"
        }
        # Older releases keep a nested agent's decisions in the outer state.
        self.verdicts |= {call_id: verdict for each in self.states for call_id, verdict in each.verdicts.items()}
        self.paused_for = {call_id for each in self.states for call_id in each.paused_for}
        self.waiting = {items.call_id(item) for each in self.states for item in each.interruptions}
        applications = state.applications if state else []
        self.marks = Marks(step for application in applications for step in tables(application.get("steps")))

    def calls(self) -> list[Call]:
        found: dict[str, Call] = {}
        for call in self._in_state(self.state) if self.state else ():
            found.setdefault(call.call_id, call)
        order = list(found)
        stored = [item for item in self.stored if items.is_call(item) and items.call_id(item)]
        for item in stored:
            if items.call_id(item) not in found:
                found[items.call_id(item)] = self._call(item, None)
        # Calls of earlier runs on the same session come before this run's.
        ids = list(map(items.call_id, stored))
        own = set(order)
        earlier = ids[: next((index for index, call_id in enumerate(ids) if call_id in own), 0)]
        gone = [self._gone(call_id) for call_id in self.marks.by_call if call_id not in found]
        return [*gone, *(found[call_id] for call_id in dict.fromkeys([*earlier, *found]))]

    def verdict(self, call: JsonObject, state: State | None) -> bool | None:
        exact = self.verdicts.get(items.call_id(call))
        return state.standing_for(call) if exact is None and state else exact

    def _in_state(self, state: State) -> Iterator[Call]:
        own = [item for item in state.history if items.is_call(item) and items.call_id(item)]
        known = {items.call_id(item) for each in state.with_nested() for item in each.history}
        # The first releases saved no nested state, only the call that it waits on.
        strays = [self._call(item, state) for item in state.interruptions if items.call_id(item) not in known]
        for item in own:
            call = self._call(item, state)
            inner = list(self._in_state(state.nested[call.call_id])) if call.call_id in state.nested else []
            is_loose = call.call_id not in self.results and not call.handle
            yield self._holding(call, inner or strays) if is_loose and (inner or strays) else call
            yield from inner
        yield from (replace(call, handle={**call.handle, "stray": True}) for call in strays)

    def _holding(self, call: Call, inner: list[Call]) -> Call:
        """An agent used as a tool has begun, but it goes no further while one of its own calls waits."""
        waits = any(each.shown is Shown.AWAITING_APPROVAL for each in inner)
        return replace(call, shown=Shown.AWAITING_APPROVAL if waits else Shown.UNKNOWN, handle={"carried": True})

    def _call(self, item: JsonObject, state: State | None) -> Call:
        call_id = items.call_id(item)
        result = self.results.get(call_id)
        shown, error = self._answered(item, result, state) if result else (self._unanswered(item, state), "")
        call = Call(
            call_id,
            items.tool_name(item),
            shown,
            items.arguments(item),
            gated=call_id in self.paused_for or call_id in self.verdicts or items.kind(item) == "mcp_approval_request",
            result=items.value(result) if result and shown is Shown.COMPLETED else None,
            error=error,
            handle=self._handle(item, shown),
        )
        approved_since = self.verdicts.get(call_id) and shown is Shown.UNKNOWN and "errored" not in call.handle
        return call if approved_since else self.marks.over(call)

    def _answered(self, item: JsonObject, result: JsonObject, state: State | None) -> tuple[Shown, str]:
        exact = self.verdicts.get(items.call_id(item))
        if exact is False and not _was_cut_off(item, state):
            return Shown.REJECTED, ""
        shown, error = items.reading(result)
        if shown is Shown.COMPLETED and state and exact is None and state.standing_for(item) is False:
            if items.output_text(result) in state.rejection_texts:
                return Shown.REJECTED, ""
            if state.version >= (1, 26):  # Earlier schemas forget approvals once a tool is always rejected.
                return Shown.UNKNOWN, "The tool is always rejected, so this text may be a refusal and not its result."
        return shown, error

    def _unanswered(self, item: JsonObject, state: State | None) -> Shown:
        call_id, verdict = items.call_id(item), self.verdict(item, state)
        if verdict is False and not _was_cut_off(item, state):
            return Shown.REJECTED
        if not state or self.moved or verdict or state.flags(call_id).get("executed"):
            return Shown.UNKNOWN
        if call_id in self.waiting:
            return Shown.AWAITING_APPROVAL
        may_have_resumed = all(waiting in self.verdicts for waiting in self.waiting)
        return Shown.NOT_STARTED if call_id in state.held_back and not may_have_resumed else Shown.UNKNOWN

    def _handle(self, item: JsonObject, shown: Shown) -> JsonObject:
        call_id = items.call_id(item)
        if call_id in self.results:
            return {"errored": True} if shown is Shown.UNKNOWN else {}
        if call_id in self.waiting:
            return {"open": True, "kind": items.kind(item)}
        return {"carried": True} if any(call_id in state.held_back for state in self.states) else {}

    def _gone(self, call_id: str) -> Call:
        """A nested agent's calls leave the state when it finishes. The decision file noted what they returned."""
        call, mark = self.marks.call_of(call_id), self.marks.by_call[call_id]
        if "returned" in mark:
            result = {"output": mark["returned"]}
            shown, error = items.reading(result)
            call = replace(call, shown=shown, error=error, result=None if error else items.value(result))
        return self.marks.over(call)


def _was_cut_off(item: JsonObject, state: State | None) -> bool:
    flags = state.flags(items.call_id(item)) if state else {}
    return bool(flags.get("executed")) and not flags.get("completed")
