"""One saved `RunState`, of any schema, as plain data."""

import re
from collections.abc import Iterator
from functools import cached_property

from recovery.domain.errors import BadInput
from recovery.domain.values import Json, JsonObject
from recovery.readers.openai_agents import items
from recovery.readers.saved_json import parsed, rows, table, tables, text

# 1.23 and 1.24 belong to an alpha line that later releases do not accept.
KNOWN_SCHEMAS = {(1, minor) for minor in range(28)} - {(1, 23), (1, 24)}
# A decision file keeps its marks under this name among the approvals, which the SDK carries from save to save.
MARKS = "recovery-console:decisions"
_MAX_NESTED_AGENTS = 16
_REQUIRED: dict[str, type | tuple[type, ...]] = {
    "context": dict,
    "generated_items": list,
    "model_responses": list,
    "current_step": (dict, type(None)),
}


class State:
    def __init__(self, saved: JsonObject, depth: int = 0) -> None:
        if depth > _MAX_NESTED_AGENTS:
            raise BadInput(f"agents are nested deeper than the limit of {_MAX_NESTED_AGENTS}")
        self.saved = saved
        self.schema = text(saved.get("$schemaVersion"))[:40]
        if not self.schema:
            raise BadInput("`$schemaVersion` is missing or is not text; save what `to_json()` gives as the whole file")
        match = re.fullmatch(r"([0-9]+)\.([0-9]+)", self.schema)
        self.version = (int(match[1]), int(match[2])) if match else (0, 0)
        self.context = table(saved.get("context"))
        self.step = table(saved.get("current_step"))
        self.nested: dict[str, State] = {}  # By the id of the call that runs an agent as a tool.
        if self.version in KNOWN_SCHEMAS:
            self._check()
            for entry in tables(table(saved.get("last_processed_response")).get("functions")):
                if inner := table(entry.get("agent_run_state")):
                    self.nested[items.call_id(table(entry.get("tool_call")))] = State(inner, depth + 1)

    def _check(self) -> None:
        for name, expected in _REQUIRED.items():
            if name not in self.saved or not isinstance(self.saved[name], expected):
                raise BadInput(f"`{name}` is missing or is not what the SDK writes there")
        if not all(map(items.call_id, self.interruptions)):
            raise BadInput("`current_step` waits on a call that has no id, or is of an unknown kind")

    def with_nested(self) -> Iterator["State"]:
        yield self
        for inner in self.nested.values():
            yield from inner.with_nested()

    @cached_property
    def responses(self) -> list[list[JsonObject]]:
        outputs = (response.get("output") for response in tables(self.saved.get("model_responses")))
        return [[items.unwrapped(item) for item in tables(output)] for output in outputs]

    @cached_property
    def entries(self) -> list[JsonObject]:
        """A handoff's filter can shorten `generated_items`, so `session_items` comes first."""
        return [*tables(self.saved.get("session_items")), *tables(self.saved.get("generated_items"))]

    @cached_property
    def history(self) -> list[JsonObject]:
        """This run's own items, each once, in the order in which they came about."""
        responses = [item for output in self.responses for item in output]
        return items.unique([*map(_raw, self.entries), *responses, *self.unwritten])

    @cached_property
    def task(self) -> list[JsonObject]:
        given = self.saved.get("original_input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else tables(given)

    @property
    def pending_write(self) -> JsonObject:
        return table(self.saved.get("pending_session_write"))

    @property
    def unwritten(self) -> list[JsonObject]:
        return tables(self.pending_write.get("items"))

    @cached_property
    def interruptions(self) -> list[JsonObject]:
        """Those of nested agents too. A call stays here after it is decided, until the run is resumed."""
        return [_raw(entry) for entry in tables(table(self.step.get("data")).get("interruptions"))]

    @cached_property
    def paused_for(self) -> set[str]:
        paused = [_raw(entry) for entry in self.entries if entry.get("type") == "tool_approval_item"]
        return set(map(items.call_id, [*paused, *self.interruptions]))

    @cached_property
    def held_back(self) -> set[str]:
        """Calls that need no approval themselves but go ahead only after those of their turn, such as a handoff."""
        handoffs = {items.call_id(_raw(entry)) for entry in self.entries if entry.get("type") == "handoff_call_item"}
        turn = map(items.call_id, self.responses[-1] if self.responses and self.interruptions else ())
        unstarted = {call_id for call_id in turn if call_id in handoffs or self.flags(call_id).get("executed") is False}
        return unstarted - self.paused_for

    @cached_property
    def decisions(self) -> list[tuple[str, JsonObject]]:
        """Each tool's name and the decisions on it, from the three places where schemas keep them."""
        found = [(name, table(decision)) for name, decision in table(self.context.get("approvals")).items()]
        for entry in tables(self.context.get("function_tool_approvals")):
            found.append((text(entry.get("tool_key")), table(entry.get("decision"))))
        for entry in tables(self.context.get("hosted_mcp_approvals")):
            found.append((text(table(entry.get("identity")).get("tool_name")), table(entry.get("decision"))))
        return [(text(name), decision) for name, decision in found if name != MARKS]

    @cached_property
    def verdicts(self) -> dict[str, bool]:
        """By call id. A rejection overrides an approval."""
        return {
            text(call_id): side == "approved"
            for side in ("approved", "rejected")
            for _, decision in self.decisions
            for call_id in rows(decision.get(side))
        }

    @cached_property
    def standing(self) -> dict[str, bool]:
        """By tool: `always_approve` or `always_reject`. Where agents differ, the approval is what matters."""
        return {
            name: verdict
            for verdict, side in ((False, "rejected"), (True, "approved"))
            for name, decision in self.decisions
            if decision.get("default_decision") is verdict or decision.get(side) is True
        }

    def standing_for(self, call: JsonObject) -> bool | None:
        name = items.tool_name(call)
        return self.standing.get(f"{text(call.get('namespace'))}.{name}", self.standing.get(name))

    @cached_property
    def rejection_texts(self) -> set[str]:
        return {text(decision.get("sticky_rejection_message")) for _, decision in self.decisions} - {""}

    def flags(self, call_id: str) -> JsonObject:
        return table(table(self.context.get("tool_invocations")).get(call_id))

    @cached_property
    def applications(self) -> list[JsonObject]:
        """One for each decision file that was applied, oldest first."""
        entries = rows(table(table(self.context.get("approvals")).get(MARKS)).get("rejected"))
        return [table(parsed(entry)) for entry in entries]

    @property
    def is_finished(self) -> bool:
        if self.step or self.pending_write or not self.responses:
            return False
        # Before 1.15 a run that was to call the model again was saved with no step either.
        return self.version >= (1, 15) or not any(map(items.is_call, self.responses[-1]))

    @property
    def first_agent(self) -> str:
        agents: list[Json] = [*(entry.get("agent") for entry in self.entries), self.saved.get("current_agent")]
        return text(table(agents[0]).get("name"))


def _raw(entry: JsonObject) -> JsonObject:
    return items.unwrapped(table(entry.get("raw_item")))
