"""Answers a workflow's pending requests: tool approvals and yes-or-no questions as the approvers decide."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import agent_framework as af

from recovery_client.agent_framework.middleware import Permits, as_prepared
from recovery_client.agent_loops.calls import Keys, ask_approvers, aspend_approval, call_of, tool_for
from recovery_client.calls import Call
from recovery_client.errors import RunStopped
from recovery_client.runs import Run
from recovery_client.values import to_json

Request = af.WorkflowEvent[Any]


@dataclass(frozen=True)
class Question:
    request: Request
    call: Call | None  # None if the model's arguments make no key.
    permit_follows: bool

    def response(self, yes: bool) -> object:
        data = self.request.data
        return yes if self.request.response_type is bool else data.to_function_approval_response(yes)


@dataclass(frozen=True)
class Approvers:
    run: Run
    keys: Keys
    permits: Permits
    tools: Mapping[str, af.FunctionTool]
    answer: Callable[[Request], object] | None

    async def responses(self, requests: Sequence[Request]) -> dict[str, object]:
        questions = {request.request_id: self._question(request) for request in requests}
        asked = [(each, each.call) for each in questions.values() if each and each.call]
        responses = {id: each.response(False) for id, each in questions.items() if each}
        denials = await ask_approvers(self.run, [call for _, call in asked])
        for (question, call), denial in zip(asked, denials, strict=True):
            if not denial and (question.permit_follows or not await aspend_approval(self.run, call)):
                responses[question.request.request_id] = question.response(True)
        for request in requests:
            if request.request_id not in responses:
                responses[request.request_id] = await self._applications_answer(request)
        return responses

    def _question(self, request: Request) -> Question | None:
        data = request.data
        if request.response_type is bool:
            tool, payload = tool_for(request.source_executor_id, self.keys), to_json(data, "the request")
            arguments = payload if isinstance(payload, dict) else {"request": payload}
            key = None if tool.key else f"{tool.name}:{request.request_id}"
            return Question(request, tool.call(arguments, key=key, call_id=request.request_id), permit_follows=False)
        asked = data.function_call if getattr(data, "type", None) == "function_approval_request" else None
        # A provider runs a hosted tool itself, where no permit could keep a resume from repeating it.
        if not asked or getattr(asked, "hosted", False) or "server_label" in (asked.additional_properties or {}):
            return None
        function, arguments = self.tools.get(asked.name), asked.parse_arguments() or {}
        tool = self.permits.tool(function) if function else tool_for(asked.name, self.keys)
        call = call_of(tool, as_prepared(function, arguments) if function else arguments, asked.call_id)
        return Question(
            request, call if isinstance(call, Call) else None, not function or self.permits.covers(function)
        )

    async def _applications_answer(self, request: Request) -> object:
        if not self.answer:
            why = f"{request.source_executor_id} asks what an approver cannot answer; give Recovery an `answer`"
            raise RunStopped("needs_answer", why)
        answer = self.answer(request)
        return await answer if inspect.isawaitable(answer) else answer
