"""Agents on the real OpenAI Agents SDK, with a scripted model. A run's input is its order's number."""

import json
from dataclasses import dataclass

import agents
from agents.run_config import SandboxRunConfig
from agents.sandbox import LocalSnapshotSpec, Manifest, SandboxAgent
from agents.sandbox.capabilities import Shell
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from openai.types import responses

from recovery_client.openai_agents import Recovery
from tests.live.agent_loops.shop import BaseShop

agents.set_trace_processors([])
agents.set_tracing_disabled(True)


class Model(agents.Model):
    def __init__(self, shop, turns=None):
        self.shop, self.turns = shop, turns

    async def get_response(self, system_instructions, input, *args, **kwargs):
        heard = {item["call_id"]: item["output"] for item in input if "output" in item}
        order = [item for item in input if item.get("role") == "user"][-1]["content"]
        text = responses.ResponseOutputText(type="output_text", text="All settled.", annotations=[])
        closing = responses.ResponseOutputMessage(
            type="message", id="closing", role="assistant", status="completed", content=[text]
        )
        output = [self.item(*call) for call in self.shop.next_turn(order, heard, self.turns)] or [closing]
        return agents.ModelResponse(output, agents.Usage(requests=1, total_tokens=100), None)

    def item(self, call_id, tool, arguments):
        if tool == "shell":
            return responses.ResponseFunctionShellToolCall.model_construct(
                type="shell_call", id="sh", call_id=call_id, status="completed", action={"commands": ["pay"]}
            )
        if tool == "cashier":
            arguments = {"input": arguments["order_id"]}
        return responses.ResponseFunctionToolCall(
            type="function_call", call_id=call_id, name=tool, arguments=json.dumps(arguments)
        )

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


@dataclass
class Shop(BaseShop):
    unprotected_tools: tuple = ("shell",)
    example = "examples.openai_agent"

    def agent(self):
        async def needs_approval(context, arguments, call_id):
            return self.gated

        @agents.function_tool(needs_approval=self.gated and needs_approval)
        def issue_refund(context: agents.RunContextWrapper, order_id: str, amount_cents: int) -> dict:
            print(f"paying with {context.context}")
            return self.pay(order_id, amount_cents)

        cashier = agents.Agent(name="cashier", model=Model(self), tools=[issue_refund])
        if self.shape == "nested":
            model = Model(self, [[("ask-1", "cashier", {})]])
            return agents.Agent(name="clerk", model=model, tools=[cashier.as_tool("cashier", "Pays.")])
        if self.shape == "handoff":
            model = Model(self, [[("pass-1", "transfer_to_cashier", {})]])
            return agents.Agent(name="clerk", model=model, handoffs=[agents.handoff(cashier)])
        if self.shape == "sandbox":
            manifest = Manifest(root=str(self.folder / f"sandbox-{self.order}"))
            return SandboxAgent(
                name="clerk", model=Model(self), tools=[issue_refund], capabilities=[Shell()], default_manifest=manifest
            )
        if self.shape == "shell":
            shell = agents.ShellTool(executor=lambda request: self.pay(self.order, 4900)["id"], needs_approval=True)
            cashier.tools.append(shell)
        return cashier

    def session(self, name):
        shop = self

        class Session(agents.SQLiteSession):
            async def add_items(self, items):
                await super().add_items(items)
                shop.reach("session-written")

        return Session(name, self.folder / f"{name}.db")

    def options(self, run):
        options = {"context": {"key": f"secret-of-epoch-{run.epoch}"}}
        if self.shape == "sandbox":
            client = UnixLocalSandboxClient(inherit_host_environment=False)
            sandbox = SandboxRunConfig(client=client, snapshot=LocalSnapshotSpec(base_path=self.folder / "snapshots"))
            options["run_config"] = agents.RunConfig(sandbox=sandbox)
        return options

    def recovery(self, workflow, **options):
        options |= {"folder": self.folder / "states", "session": self.session, "options": self.options}
        return Recovery(self.console, workflow, self.agent(), unprotected=self.unprotected_tools, **options)

    async def unprotected(self):
        await agents.Runner.run(self.agent(), self.order, session=self.session("plain"))

    def meddle(self, recovery):
        (path,) = (self.folder / "states").rglob("state.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"current_turn": 2}))
