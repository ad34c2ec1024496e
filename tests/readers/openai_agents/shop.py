"""A small shop run by the real OpenAI Agents SDK, with a scripted model and a ledger of what really happened."""

import asyncio
import json
import multiprocessing
import signal

import agents
from openai.types import responses

from tests.readers.premises import Premises

agents.set_trace_processors([])
agents.set_tracing_disabled(True)


def asks(tool, call_id, **arguments):
    return responses.ResponseFunctionToolCall(
        type="function_call", id=f"fc_{call_id}", call_id=call_id, name=tool, arguments=json.dumps(arguments)
    )


LOOK = asks("look", "look-1", order="7")
PAY = asks("pay", "pay-1", order="7", cents=500)
PAY_MORE = asks("pay", "pay-2", order="8", cents=900)
MAIL = asks("mail", "mail-1", to="kim@example.com")
DELEGATE = asks("cashier", "cashier-1", input="Settle order 7")
SHELL = responses.ResponseFunctionShellToolCall.model_construct(
    type="shell_call", id="sh_1", call_id="shell-1", status="completed", action={"commands": ["make ship"]}
)
PATCH = responses.ResponseApplyPatchToolCall.model_validate(
    {
        "type": "apply_patch_call",
        "id": "ap_1",
        "call_id": "patch-1",
        "status": "completed",
        "operation": {"type": "delete_file", "path": "old.txt"},
    }
)
HOSTED = responses.response_output_item.McpApprovalRequest(
    type="mcp_approval_request", id="mcpr-1", name="close_ticket", arguments='{"ticket": 3}', server_label="desk"
)
HOSTED_DONE = responses.response_output_item.McpCall(
    type="mcp_call",
    id="mcp-1",
    name="close_ticket",
    arguments='{"ticket": 3}',
    server_label="desk",
    approval_request_id="mcpr-1",
    output="closed",
)


class Model(agents.Model):
    """Plays its turns in order, leaving out those that the conversation already holds."""

    def __init__(self, shop, turns):
        self.shop, self.turns = shop, turns

    async def get_response(self, system_instructions, input, *args, **kwargs):
        self.shop.heard = input
        held = {item.get("call_id") or item.get("id") for item in input}
        left = [turn for turn in self.turns if getattr(turn[0], "call_id", turn[0].id) not in held]
        if not left:
            self.shop.trip("closing")
        text = responses.ResponseOutputText(type="output_text", text="All settled, goodbye.", annotations=[])
        closing = responses.ResponseOutputMessage(
            type="message", id=f"msg_{len(input)}", role="assistant", status="completed", content=[text]
        )
        output = left[0] if left else [closing]
        usage = agents.Usage(requests=1, input_tokens=90, output_tokens=10, total_tokens=100)
        return agents.ModelResponse(output=list(output), usage=usage, response_id=f"resp_{output[0].id}")

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


class Editor:
    def __init__(self, shop):
        self.shop = shop

    def delete_file(self, operation):
        return self.shop.effect("patch")


class Shop(Premises):
    def __init__(self, root, *turns, inner=(), session_id="chat-1", **tool_options):
        super().__init__(root)
        self.state_file = self.folder / "state.json"
        self.session_id = session_id
        self.agent = agents.Agent(name="clerk", model=Model(self, turns), tools=self._tools(tool_options))
        if inner:
            cashier = agents.Agent(name="cashier", model=Model(self, inner), tools=self._tools(tool_options))
            self.agent.tools.append(cashier.as_tool("cashier", "Settles an order."))

    def _tools(self, options):
        async def look(order: str) -> str:
            return self.effect("look")

        async def pay(order: str, cents: int) -> str:
            return self.effect(f"pay {order}")

        async def mail(to: str) -> str:
            return self.effect("mail")

        desk = {"type": "mcp", "server_label": "desk", "server_url": "https://desk.invalid"}
        return [
            agents.function_tool(look),
            agents.function_tool(pay, needs_approval=True, **options),
            agents.function_tool(mail, needs_approval=True),
            agents.ShellTool(executor=lambda request: self.effect("shell"), needs_approval=True),
            agents.ApplyPatchTool(editor=Editor(self), needs_approval=True),
            agents.HostedMCPTool(tool_config={**desk, "require_approval": "always"}),
        ]

    def with_session(self, work):
        async def main():
            session = agents.SQLiteSession(self.session_id, self.folder / "session.db")
            try:
                return await work(session)
            finally:
                session.close()

        return asyncio.run(main())

    def save(self, state):
        self.state_file.write_text(json.dumps(state.to_json()))

    def start(self, task="Please settle my order, thanks.", **options):
        result = self.with_session(lambda session: agents.Runner.run(self.agent, task, session=session, **options))
        self.save(result.to_state())
        return self

    def resume(self, approve=(), reject=(), *, always=False, save=True, run=True):
        async def work(session):
            state = await agents.RunState.from_json(self.agent, json.loads(self.state_file.read_text()))
            for item in state.get_interruptions():
                raw = item.raw_item if isinstance(item.raw_item, dict) else vars(item.raw_item)
                if any(raw["id"] == call.id for call in approve):
                    state.approve(item, always)
                if any(raw["id"] == call.id for call in reject):
                    state.reject(item, always)
            try:
                if save:
                    self.save(state)
                if run:
                    state = (await agents.Runner.run(self.agent, state, session=session)).to_state()
            finally:
                if save:
                    self.save(state)

        self.with_session(work)
        return self

    def killed(self, point, work):
        def doomed():
            self.kill_at = point
            work()

        child = multiprocessing.get_context("fork").Process(target=doomed)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        return self

    def apply(self, script, **options):
        module = {"__name__": "decision"}
        exec(script, module)
        return self.with_session(
            lambda session: module["apply"](self.agent, self.state_file, session=session, **options)
        )
