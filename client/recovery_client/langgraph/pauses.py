"""Puts HumanInTheLoopMiddleware's pauses before the console's approvers, and words their answers for it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from langgraph.types import Interrupt

from recovery_client.agent_loops.calls import Notice, call_of, denial, spend_approval
from recovery_client.calls import Call, Tool
from recovery_client.errors import UsageError
from recovery_client.langgraph.middleware import RecoveryMiddleware
from recovery_client.runs import Run
from recovery_client.values import JsonObject
from recovery_client.waiting import Check

_DECISIONS = ("approve", "reject", "respond")


@dataclass(frozen=True)
class Question:
    tool: str
    arguments: JsonObject
    call_id: str | None  # A batch names none. The approval is of the key and the arguments, and the permit adds the id.
    allowed: Collection[str]


def questions_in(pause: Interrupt) -> list[Question]:
    """None, if the pause is the application's own or cannot be answered with a yes."""
    value = pause.value if isinstance(pause.value, dict) else {}
    found = []
    if value.get("type") == "tool_approval":
        schema = json.dumps(getattr(pause, "response_schema", None) or _DECISIONS)
        allowed = [decision for decision in _DECISIONS if f'"{decision}"' in schema]
        found = [Question(value["name"], value["args"], value["tool_call_id"], allowed)]
    elif value.keys() >= {"action_requests", "review_configs"}:
        pairs = zip(value["action_requests"], value["review_configs"], strict=True)
        found = [Question(asked["name"], asked["args"], None, how["allowed_decisions"]) for asked, how in pairs]
    return found if all("approve" in question.allowed for question in found) else []


class Approvers:
    def __init__(self, run: Run, middleware: RecoveryMiddleware) -> None:
        self._run, self._gate, self._middleware = run, run.lifetime.gate, middleware

    def answers(self, pauses: Sequence[Interrupt], check: Check) -> dict[str, object]:
        """By interrupt id. Every request is in the queue before the first is waited for."""
        asked = [(pause, questions) for pause in pauses if (questions := questions_in(pause))]
        for call in (self._call(question) for _, questions in asked for question in questions):
            if isinstance(call, Call):
                self._gate.request_approval(call, check)
        answers: dict[str, object] = {}
        for pause, questions in asked:
            decisions = [self._decision(question, check) for question in questions]
            answers[pause.id] = decisions[0] if questions[0].call_id else {"decisions": decisions}
        return answers

    def _call(self, question: Question) -> Call | Notice:
        passes = question.tool in self._middleware.pass_through
        tool = Tool(question.tool) if passes else self._middleware.tool(question.tool)
        return call_of(tool, question.arguments, question.call_id)

    def _decision(self, question: Question, check: Check) -> JsonObject:
        call = self._call(question)
        if isinstance(call, Notice):
            return _no(question, call)
        refusal = denial(self._gate.await_approval(call, None, check))
        if not refusal and question.tool in self._middleware.pass_through:
            refusal = spend_approval(self._run, call)
        return _no(question, refusal) if refusal else {"type": "approve"}


def _no(question: Question, refusal: Notice) -> JsonObject:
    for decision in ("reject", "respond"):
        if decision in question.allowed:
            return {"type": decision, "message": str(refusal)}
    raise UsageError(f'the allowed_decisions of {question.tool} lack "reject", so it cannot be told: {refusal}')
